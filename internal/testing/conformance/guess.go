package conformance

import (
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

// In each of these the calls look like a cycle or a deadlock, but some rank is free to go on. None may warn or fail.
var guessCases = []Case{
	{Name: "a listener is no cycle", Ranks: 2, Reach: Idle, Run: func(r *Rank) { listenedTo(r, func() { time.Sleep(patience) }) }},
	{Name: "a listener beside a timer's channel is no cycle", Ranks: 2, Reach: Idle, Run: func(r *Rank) { listenedTo(r, func() { <-time.After(patience) }) }},
	{Name: "a sender's other goroutine is no cycle", Ranks: 2, Reach: Idle, Run: senderReleasesReceiver},
	{Name: "a collective in the background is no cycle", Ranks: 3, Reach: Idle, Settings: []string{"SLUICE_ALGORITHMS=bcast=pipeline"}, Run: collectiveReleasesReceiver},
	{Name: "pollers copy no large message", Ranks: 4, Reach: Idle, Run: pollersWithLargeMessages},
	{Name: "a guess waits at the maximum", Ranks: 2, Reach: Idle, Settings: lowMaximum, Run: guessAtMaximum},
	{Name: "a stall of pollers stretches", Ranks: 2, Reach: Idle, Settings: smallBudget, Run: stallOfPollers},
	{Name: "small messages head to head beside a free goroutine", Ranks: 2, Reach: Defaults, Settings: smallBudget, Run: func(r *Rank) {
		inParallel(1, func(int) { r.sendAllThenReceive(r.floodLength(), floodSize) }) // unsafe
		r.expectStretched()
	}},
	{Name: "listeners on all ranks are no deadlock", Ranks: 3, Reach: Idle, Run: listenersEverywhere},
}

const (
	// stallLimit is how long ranks may poll in vain before a guess, and be blocked before a warning.
	stallLimit = 5 * time.Second
	stopTag    = 1
)

// listening runs work while another goroutine waits for a message from the source.
func (r *Rank) listening(source int, work func()) {
	var listener sync.WaitGroup
	listener.Go(func() { r.recvInt(source, stopTag) })
	work()
	listener.Wait()
}

func listenedTo(r *Rank, compute func()) {
	if r.Rank() == 0 {
		must(mpi.Send(r.Comm, pattern(0, long), 1, 0))
		r.sendInt(0, 1, stopTag)
	} else {
		r.listening(0, func() {
			compute()
			r.recvPattern(0, 0, 0, long)
		})
	}
	r.expectBounded()
}

func senderReleasesReceiver(r *Rank) {
	if r.Rank() == 0 {
		var sender sync.WaitGroup
		sender.Go(func() { must(mpi.Send(r.Comm, pattern(0, long), 1, 0)) })
		time.Sleep(patience)
		r.sendInt(0, 1, stopTag)
		sender.Wait()
	} else {
		r.recvInt(0, stopTag)
		r.recvPattern(0, 0, 0, long)
	}
	r.expectBounded()
}

// Rank 0 passes on to rank 1 what the root has yet to send, though it is blocked in a send to rank 1.
func collectiveReleasesReceiver(r *Rank) {
	if r.Rank() == 2 {
		time.Sleep(patience)
	}
	broadcast := mpi.Ibcast(r.Comm, make([]byte, 8), 2)
	if r.Rank() == 0 {
		must(mpi.Send(r.Comm, pattern(0, long), 1, 0))
	}
	got(broadcast.Wait())
	if r.Rank() == 1 {
		r.recvPattern(0, 0, 0, long)
	}
	r.expectBounded()
}

func (r *Rank) probed(source, tag int) bool {
	_, found, err := mpi.Iprobe[int](r.Comm, source, tag)
	return got(found, err)
}

// Ranks 1 and 3 poll for something else. Rank 0 blocks in its send, and rank 2 polls its own.
func pollersWithLargeMessages(r *Rank) {
	switch r.Rank() {
	case 0:
		must(mpi.Send(r.Comm, pattern(0, long), 1, 0))
	case 2:
		send := mpi.Isend(r.Comm, pattern(0, long), 3, 0)
		until(func() bool { time.Sleep(time.Millisecond); return !pending(send) })
	default:
		for end := time.Now().Add(stallLimit + time.Second + patience); time.Now().Before(end); time.Sleep(time.Millisecond) {
			r.probed(r.left(), stopTag)
		}
		r.recvPattern(r.left(), 0, 0, long)
	}
	r.expectBounded()
}

func guessAtMaximum(r *Rank) {
	most := int64(r.Settings.BudgetMax - r.Settings.Budget)
	messages := 4 * r.Settings.BudgetMax / floodSize
	if r.Rank() == 1 {
		r.listening(0, func() {
			r.awaitSignal()
			time.Sleep(stallLimit + patience)
			for i := range messages {
				r.recvPattern(0, 0, i, floodSize)
			}
		})
		return
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		until(func() bool { return r.Stats().Stretched > most/2 })
		r.signal(1)
	})
	for i := range messages {
		must(mpi.Send(r.Comm, pattern(i, floodSize), 1, 0))
	}
	r.sendInt(0, 1, stopTag)
	watcher.Wait()
	expect(r.Stats().PeakStretched <= most, "the budget stretched by %d bytes", r.Stats().PeakStretched)
}

// Rank 0 polls its sends, and rank 1 polls for the message that would follow them. That is unsafe.
func stallOfPollers(r *Rank) {
	if r.Rank() == 0 {
		for i := range r.floodLength() {
			send := mpi.Isend(r.Comm, pattern(i, floodSize), 1, floodTag)
			until(func() bool { return !pending(send) })
		}
		r.sendInt(0, 1, stopTag)
	} else {
		until(func() bool { return r.probed(0, stopTag) })
		r.drain(0)
		r.recvInt(0, stopTag)
	}
	r.expectStretched()
}

// In the end only a sleeping goroutine of each rank is outside MPI, or else a timer that the library cannot see.
func listenersEverywhere(r *Rank) {
	stop := func() { r.sendInt(0, r.right(), stopTag) }
	if r.Rank() == 0 {
		time.AfterFunc(stallLimit+time.Second, func() { r.sendInt(0, 0, stopTag+1) })
		r.listening(r.left(), func() {
			r.recvInt(0, stopTag+1)
			stop()
		})
		return
	}
	r.listening(r.left(), func() {
		time.Sleep(stallLimit + time.Second)
		stop()
	})
}
