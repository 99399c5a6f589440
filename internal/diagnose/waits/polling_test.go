package waits

import (
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A rank's polls are shown to its tracker by the test, at times of the test's choosing.
type rank struct {
	*engine.Engine
	world   *engine.Context
	tracker *Tracker
	now     time.Duration
}

func pair(t *testing.T) (sender, receiver *rank) {
	s := params.Default()
	segment := shm.Heap(shm.Config{Ranks: 2, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 1})
	start := func(i int) *rank {
		e := engine.New(engine.Config{Rank: i, Size: 2, Hosts: []int{0, 0}, Settings: s, Crowding: 1, InProcess: true})
		e.Connect(router.New(segment.Open(i, shm.Options{Grew: e.Core().Grew})))
		tracker := Start(Config{Engine: e})
		tracker.Close() // so that no alarm rings
		t.Cleanup(e.Close)
		return &rank{e, &engine.Context{Rank: int32(i), Peers: []int32{0, 1}}, tracker, tracker.started}
	}
	return start(0), start(1)
}

// after lets time pass, and then acts under the engine's lock.
func (r *rank) after(pause time.Duration, act func() bool) bool {
	r.now += pause
	r.Core().Lock()
	defer r.Core().Unlock()
	return act()
}

// stalledAtTest reports whether the tracker has a stalled send, after a test that follows a pause.
func (r *rank) stalledAtTest(q request.Handle, pause time.Duration) bool {
	return r.after(pause, func() bool {
		// The sampling alarm would ring at about these times.
		if r.Core().SampleTests || (r.now-pause)/pollSampling != r.now/pollSampling {
			r.Core().SampleTests = true
			r.tracker.noteTest(q, r.now)
		}
		return r.tracker.stalled(r.tracker.tested, r.now)
	})
}

var large = datatype.Bytes(make([]byte, 100_000))

func (r *rank) sendLarge() (request.Handle, error) {
	return r.Isend(r.world, large, 1, 0, engine.Standard)
}

func TestAReceiverThatPollsIsStalledOnlyIfItReceivesNothing(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 10 * time.Second} {
		sender, r := pair(t)
		onlyPolls := func() bool { return r.tracker.onlyPolls(0, r.now) }
		step := func(receives bool) bool {
			if receives {
				_ = sender.Send(sender.world, datatype.Buffer{}, 1, 0, engine.Standard)
				_, _ = r.Recv(r.world, datatype.Buffer{}, 0, 0)
			}
			r.after(pause, func() bool { r.tracker.notePoll(r.now); return true })
			return r.after(pause/10, onlyPolls)
		}
		for range 8 {
			if step(true) {
				t.Fatalf("pause %v: a receiver that is merely slow counts as stalled", pause)
			}
		}
		for range 4 {
			step(false)
		}
		if !step(false) {
			t.Errorf("pause %v: a receiver that only polls does not count as stalled", pause)
		}
		if r.after(time.Minute, onlyPolls) {
			t.Errorf("pause %v: a receiver that computes counts as polling", pause)
		}
	}
}

func TestEachStartOfAPersistentSendBeginsItsOwnStall(t *testing.T) {
	r, receiver := pair(t)
	q, _ := r.Persistent(r.sendLarge)
	for range 3 {
		_ = r.Start(q)
		if r.stalledAtTest(q, pollingStall*2/3) {
			t.Error("a send that has just started counts as stalled")
		}
		_, _ = receiver.Recv(receiver.world, datatype.Bytes(make([]byte, large.Len)), 0, 0)
		_, _ = r.Wait(q)
	}
}

func TestSendsThatAreTestedInTurnStall(t *testing.T) {
	for _, pause := range []time.Duration{100 * time.Microsecond, 30 * time.Millisecond, time.Second, 3 * time.Second} {
		r, _ := pair(t)
		sends := make([]request.Handle, 100)
		for i := range sends {
			sends[i], _ = r.sendLarge()
		}
		for i := 0; ; i++ {
			elapsed := time.Duration(i) * pause
			if stalled := r.stalledAtTest(sends[i%len(sends)], pause); stalled != (elapsed >= pollingStall) {
				t.Fatalf("pause %v: after %v of tests, stalled is %t", pause, elapsed, stalled)
			} else if stalled {
				break
			}
		}
		if late, _ := r.sendLarge(); r.stalledAtTest(late, pollingLately) {
			t.Errorf("pause %v: a send that has just started continues the stall of the others", pause)
		}
	}
}
