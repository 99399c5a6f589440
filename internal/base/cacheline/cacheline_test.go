package cacheline_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

func TestCopiesMoveJustTheirBytesAndLeaveTheSource(t *testing.T) {
	original := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	src := slices.Clone(original)
	copies := map[string]func(dst, src []byte){
		"Copy": cacheline.Copy, "Take": cacheline.Take, "Relay": cacheline.Relay, "Stream": cacheline.Stream,
		"Own": func(dst, src []byte) { cacheline.Own(src); copy(dst, src) },
	}
	for name, move := range copies {
		for _, n := range []int{0, 1, 63, 64, 65, 127, 128, 129, 255, 256, 257, 319, 385, 2047, 2048, 4099, 1 << 20, 2<<20 + 1} {
			for _, shift := range []int{0, 1, 16, 64, 4095} {
				got, want := make([]byte, shift+n+1), make([]byte, shift+n+1)
				move(got[shift:][:n], src[shift/2:][:n])
				if copy(want[shift:], original[shift/2:][:n]); !bytes.Equal(got, want) {
					t.Errorf("%s: %d bytes at offset %d differ", name, n, shift)
				}
			}
		}
		if !bytes.Equal(src, original) {
			t.Fatalf("%s changed its source", name)
		}
	}
}
