package engine

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// onOneCore returns ranks that take themselves for processes on a host with one core.
// While others are absent no yield is timed, so the load of the machine changes no count.
func onOneCore(t *testing.T, n, absent int, spin time.Duration) (ranks []rank) {
	s, peers := params.Default(), make([]int32, n)
	s.Spin = spin
	segment := shm.Heap(shm.Config{Ranks: n + absent, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 2})
	segment.AddCores([]int{0})
	for i := range n {
		e := New(Config{Rank: i, Size: n, Hosts: make([]int, n), Settings: s, Crowding: float64(n)})
		e.Connect(router.New(segment.Open(i, shm.Options{Grew: e.core.Grew})))
		t.Cleanup(e.Close)
		peers[i], ranks = int32(i), append(ranks, rank{e, &Context{Rank: int32(i), Peers: peers}})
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
	r := onOneCore(t, 2, 0, time.Hour)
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
	r := onOneCore(t, 2, 1, time.Hour)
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
	if yields != 4 || sleeps != 1 {
		t.Errorf("it has yielded %d times and slept %d times", yields, sleeps)
	}
	if err := r[1].Send(r[1].world, datatype.Bytes(nil), 0, 0, Standard); err != nil {
		t.Fatal(err)
	}
	receiver.Wait()
}

func TestAMessageMakesAnIdleRankWorthYieldingTo(t *testing.T) {
	r := onOneCore(t, 2, 0, time.Hour)
	r[0].pollsToYield(t)
	if err := r[1].Send(r[1].world, datatype.Bytes(nil), 0, 0, Standard); err != nil {
		t.Fatal(err)
	}
	// It would otherwise keep the core for a time, and not for a number of polls.
	if polls := r[1].pollsToYield(t); polls > 6 {
		t.Errorf("the sender yielded after %d polls", polls)
	}
}

// shift sends to the rank at a distance and receives from the opposite one, in one of three ways.
func (r rank) shift(out, in []byte, distance, tag, way int) error {
	from := (r.Rank() + r.Size() - distance) % r.Size()
	send, err := r.Isend(r.world, datatype.Bytes(out), (r.Rank()+distance)%r.Size(), tag, Standard)
	if err != nil {
		return err
	}
	var receive Request
	if way == 0 {
		_, err = r.Recv(r.world, datatype.Bytes(in), from, tag)
	} else {
		receive, err = r.Irecv(r.world, datatype.Bytes(in), from, tag)
	}
	for done := false; way == 1 && !done && err == nil; runtime.Gosched() {
		_, done, err = r.Test(receive)
	}
	if way == 2 && err == nil {
		_, err = r.Wait(receive)
	}
	_, sendErr := r.Wait(send)
	return errors.Join(err, sendErr)
}

func TestThreadsOfCrowdedRanksGetTheirMessagesInOrderHoweverTheyWait(t *testing.T) {
	var threads sync.WaitGroup
	for _, r := range onOneCore(t, 4, 0, 20*time.Microsecond) {
		for tag := range 2 {
			threads.Go(func() {
				common, own := rand.New(rand.NewPCG(1, uint64(tag))), rand.New(rand.NewPCG(2, uint64(r.Rank())))
				for step := range 400 {
					out := bytes.Repeat([]byte{byte(step)}, []int{1, 1, 300, 9000, 40_000}[common.IntN(5)])
					in := make([]byte, len(out))
					if err := r.shift(out, in, 1+common.IntN(3), tag, own.IntN(3)); err != nil || !bytes.Equal(in, out) {
						t.Errorf("rank %d got the wrong bytes in step %d, or the error %v", r.Rank(), step, err)
					}
				}
			})
		}
	}
	threads.Wait()
}

// Another thread can fail the rank while a receive yields, and then nothing may be left that writes to its buffer.
func TestAReceiveIsNotPostedAfterAFailureInItsFirstTurn(t *testing.T) {
	r, failure := onOneCore(t, 2, 0, time.Hour)[0], errors.New("failed")
	r.Fail(failure)
	r.core.Lock()
	defer r.core.Unlock()
	if _, err := r.receive(r.world.pattern(1, 0), datatype.Bytes(make([]byte, 1))); !errors.Is(err, failure) || r.core.Requests.Pending != 0 {
		t.Errorf("got %v, with %d requests pending", err, r.core.Requests.Pending)
	}
}

func TestSendrecvFinishesItsSendAfterItsReceiveHasFailed(t *testing.T) {
	r, out, in := pair(t, params.Default(), nil), bytes.Repeat([]byte("abc"), 100_000), make([]byte, 300_000)
	var other sync.WaitGroup
	other.Go(func() {
		if _, err := r[1].Sendrecv(r[1].world, datatype.Bytes(out[:2]), 0, 0, datatype.Bytes(in), 0, 0); err != nil {
			t.Error(err)
		}
	})
	_, err := r[0].Sendrecv(r[0].world, datatype.Bytes(out), 1, 0, datatype.Bytes(make([]byte, 1)), 1, 0)
	if other.Wait(); !errors.Is(err, fault.Truncate) || !bytes.Equal(in, out) {
		t.Errorf("got %v; the bytes are right: %t", err, bytes.Equal(in, out))
	}
}
