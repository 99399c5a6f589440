package params_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
)

func TestAlgorithmsAreRead(t *testing.T) {
	got, err := params.ParseAlgorithms("bcast=shared, Alltoall = bruck,bcast=binomial,")
	if want := map[string]string{"alltoall": "bruck", "bcast": "binomial"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestBadAlgorithmsAreRefusedWithTheNames(t *testing.T) {
	for text, want := range map[string]string{
		"bcast=bruck":    "binomial, host-binomial, host-chain, host-pipeline, pipeline, shared",
		"bcast":          "binomial, host-binomial, host-chain, host-pipeline, pipeline, shared",
		"broadcast=ring": "allgather, allreduce, alltoall, barrier, bcast",
	} {
		_, err := params.FromEnviron([]string{"SLUICE_ALGORITHMS=" + text})
		if !errors.Is(err, fault.Setting) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want a refusal that lists %s", text, err, want)
		}
	}
}
