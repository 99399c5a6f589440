package eager_test

import (
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

func TestOnACrowdedHostOnlyAVeryLongMessageThatIsStoredEndsAnInvitation(t *testing.T) {
	s := params.Default()
	ranks := lockstep.Crowded(2, s)
	for i := range 44 {
		deliver(t, ranks, i%2, 8+i/40*long, true)
	}
	for i, size := range []int{2 * s.EagerLimit, 4 * s.EagerLimit, 4*s.EagerLimit + 1} {
		if !deliver(t, ranks, 0, size, false) {
			t.Errorf("message %d waited for its receiver", i)
		}
	}
	if deliver(t, ranks, 0, 2*s.EagerLimit, false) {
		t.Error("the sender is still invited")
	}
	expectNothingLeft(t, ranks)
}
