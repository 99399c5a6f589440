package cacheline_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

func TestSwapAndBypassMoveJustTheirBytes(t *testing.T) {
	original := make([]byte, 60000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	for _, n := range []int{0, 1, 63, 64, 65, 128, 4095, 4096, 9001} {
		for _, shift := range []int{0, 1, 16} {
			parts := func(of []byte) (a, b, c []byte) { return of[shift:][:n], of[20000:][:n], of[40000+2*shift:][:n] }
			got, want := slices.Clone(original), slices.Clone(original)
			dst, shared, src := parts(want)
			copy(dst, shared)
			copy(shared, src)
			if cacheline.Swap(parts(got)); !bytes.Equal(got, want) {
				t.Errorf("Swap of %d bytes at offset %d differs", n, shift)
			}
			copy(dst, src)
			dst, _, src = parts(got)
			if cacheline.Bypass(dst, src); !bytes.Equal(got, want) {
				t.Errorf("Bypass of %d bytes at offset %d differs", n, shift)
			}
		}
	}
}
