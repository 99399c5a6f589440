package engine

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// onOneCore returns two ranks that take themselves for processes on a host with one core, and never sleep for time alone.
func onOneCore(t *testing.T) (ranks [2]rank) {
	s := params.Default()
	s.Spin = time.Hour
	segment := shm.Heap(shm.Config{Ranks: 2, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 1})
	segment.AddCores([]int{0})
	for i := range ranks {
		e := New(Config{Rank: i, Size: 2, Hosts: []int{0, 0}, Settings: s, Crowding: 2})
		e.Connect(router.New(segment.Open(i, shm.Options{Grew: e.core.Grew})))
		t.Cleanup(e.Close)
		ranks[i] = rank{e, &Context{Rank: int32(i), Peers: []int32{0, 1}}}
	}
	return ranks
}

func (r rank) turns() (yields, sleeps int64) {
	r.core.Lock()
	defer r.core.Unlock()
	return r.core.Yields, r.core.Sleeps
}

// pollsToYield returns how many probes in vain it takes until the rank yields.
func (r rank) pollsToYield(t *testing.T) (polls int) {
	before, _ := r.turns()
	for now := before; now == before; now, _ = r.turns() {
		if _, found, err := r.Iprobe(r.world, AnySource, 99); found || err != nil || polls > 1000 {
			t.Fatalf("after %d polls, found is %t and the error is %v", polls, found, err)
		}
		polls++
	}
	return polls
}

func TestPollsYieldRarelyWhileThatBringsNothingAndSoonWhileItDoes(t *testing.T) {
	r := onOneCore(t)
	if polls := r[0].pollsToYield(t); polls < 2 || polls > 4 {
		t.Errorf("the first yield took %d polls", polls)
	}
	for range 10 {
		r[0].pollsToYield(t)
	}
	if polls := r[0].pollsToYield(t); polls != 64 {
		t.Errorf("with yields in vain, the next took %d polls", polls)
	}
	var polls int
	for range 5 {
		if err := r[1].Send(r[1].world, datatype.Bytes(nil), 0, 0, Standard); err != nil {
			t.Fatal(err)
		}
		polls = r[0].pollsToYield(t)
	}
	if polls > 8 {
		t.Errorf("with a message after each yield, the next took %d polls", polls)
	}
}

func TestAWaitThatIsInTheWaySleepsAfterAFewTurns(t *testing.T) {
	r := onOneCore(t)
	var receiver sync.WaitGroup
	receiver.Go(func() {
		if _, err := r[0].Recv(r[0].world, datatype.Bytes(nil), 1, 0); err != nil {
			t.Error(err)
		}
	})
	yields, sleeps := r[0].turns()
	for ; sleeps == 0 && yields < 100; yields, sleeps = r[0].turns() {
		runtime.Gosched()
	}
	if yields != 3 || sleeps != 1 {
		t.Errorf("it has yielded %d times and slept %d times", yields, sleeps)
	}
	if err := r[1].Send(r[1].world, datatype.Bytes(nil), 0, 0, Standard); err != nil {
		t.Fatal(err)
	}
	receiver.Wait()
}

func TestAMessageMakesAnIdleRankWorthYieldingTo(t *testing.T) {
	r := onOneCore(t)
	r[0].pollsToYield(t)
	if err := r[1].Send(r[1].world, datatype.Bytes(nil), 0, 0, Standard); err != nil {
		t.Fatal(err)
	}
	// It would otherwise keep the core for a time, and not for a number of polls.
	if polls := r[1].pollsToYield(t); polls > 6 {
		t.Errorf("the sender yielded after %d polls", polls)
	}
}
