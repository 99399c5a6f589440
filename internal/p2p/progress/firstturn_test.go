package progress_test

import (
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

// send sends a byte to rank 0.
func send(t *testing.T, from *progress.Core, value byte) {
	t.Helper()
	if from.Eager.Send(lockstep.To(0, 0), datatype.Bytes([]byte{value}), 0) != 0 {
		t.Fatal("a send has to wait")
	}
}

func receive(t *testing.T, c *progress.Core, from int, want byte) {
	t.Helper()
	got := make([]byte, 1)
	q, r := c.Eager.Receive(lockstep.From(from, 0), datatype.Bytes(got))
	if err := c.Block(&progress.Goal{Requests: []request.Handle{q}}); err != nil || got[0] != want {
		t.Fatalf("rank %d sent %d, not %d, and the error is %v", from, got[0], want, err)
	}
	c.Requests.Release(q.Index(), r)
}

// withLanes returns three ranks, of which the others have lanes to rank 0.
func withLanes(t *testing.T) lockstep.Ranks {
	ranks := lockstep.Crowded(3, params.Default())
	for i := range 80 {
		send(t, ranks[1+i%2], 0)
		receive(t, ranks[0], 1+i%2, 0)
		ranks.Settle()
	}
	if host := ranks[0].Router.Host; !host.Dedicated(1) || !host.Dedicated(2) {
		t.Fatal("there are no lanes")
	}
	return ranks
}

func TestACrowdedWaitLeavesTheMessagesOfOtherPeersInTheirLanes(t *testing.T) {
	ranks := withLanes(t)
	for i := range byte(20) {
		send(t, ranks[1], i)
		send(t, ranks[2], i)
		receive(t, ranks[0], 1, i)
		if held, _ := ranks[0].Eager.Flow.Held(); held != 0 {
			t.Fatalf("a message was stored in step %d", i)
		}
		receive(t, ranks[0], 2, i)
	}
}

func TestACrowdedWaitThatKeepsFindingItsMessageStillReadsTheOthers(t *testing.T) {
	ranks := withLanes(t)
	other, _ := ranks[0].Eager.Receive(lockstep.From(2, 0), datatype.Bytes(make([]byte, 1)))
	send(t, ranks[1], 0)
	receive(t, ranks[0], 1, 0)
	send(t, ranks[2], 0)
	for i := 0; ; i++ {
		send(t, ranks[1], byte(i))
		receive(t, ranks[0], 1, byte(i))
		ranks[1].Step()
		if _, _, state := ranks[0].Requests.Resolve(other); state == request.Done {
			return
		} else if i > 10_000 {
			t.Fatal("the other peer starves")
		}
	}
}

func TestAFirstTurnIsOneYieldAndOnlyForWhatIsMissing(t *testing.T) {
	ranks := lockstep.Crowded(3, params.Default())
	c, word := ranks[1], new(atomic.Uint64)
	if c.TurnForWord(word, 1) || c.Yields != 1 {
		t.Errorf("a word that never came took %d yields", c.Yields)
	}
	if word.Store(1); !c.TurnForWord(word, 1) || c.Yields != 1 {
		t.Error("the rank yielded for a word that was there")
	}
	if c.TurnForFrame(1) != nil || c.Yields != 2 {
		t.Errorf("with a frame that never came, there were %d yields", c.Yields)
	}
	if ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Bytes(nil), 0); c.TurnForFrame(1) != nil || c.Yields != 2 {
		t.Error("the rank yielded for a frame that was there")
	}
}
