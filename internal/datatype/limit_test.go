package datatype

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

func TestTheLimitOfBytesIsExact(t *testing.T) {
	const ints = MaxBytes / 4
	for name, with := range map[string]func(more int) error{
		"a message":     func(more int) error { return second(intType.Bytes(ints + more)) },
		"a size":        func(more int) error { return second(Hvector(ints+more, 1, 0, intType)) },
		"an extent":     func(more int) error { return second(Resized(intType, 0, MaxBytes+more)) },
		"a lower bound": func(more int) error { return second(Resized(intType, -MaxBytes-more, 4)) },
	} {
		if err := with(0); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if err := with(1); !errors.Is(err, fault.Count) || !strings.Contains(err.Error(), "2^60") {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}

func TestEachDimensionOfAnArrayIsALevel(t *testing.T) {
	for name, array := range map[string]func(ones, zeros []int) (*Type, error){
		"subarray": func(ones, zeros []int) (*Type, error) { return Subarray(ones, ones, zeros, OrderC, intType) },
		"darray":   func(ones, zeros []int) (*Type, error) { return Darray(1, 0, ones, zeros, ones, ones, OrderC, intType) },
	} {
		deepest, err := array(slices.Repeat([]int{1}, MaxDepth), make([]int, MaxDepth))
		if err != nil {
			t.Fatalf("%s at the limit: %v", name, err)
		}
		if _, err := Dup(deepest); !errors.Is(err, fault.Type) || !strings.Contains(err.Error(), "4096") {
			t.Errorf("a level around such a %s: %v", name, err)
		}
		if _, err := array(slices.Repeat([]int{1}, MaxDepth+1), make([]int, MaxDepth+1)); !errors.Is(err, fault.Argument) || !strings.Contains(err.Error(), "4096") {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}
