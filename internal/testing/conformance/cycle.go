package conformance

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

var cycleCases = []Case{
	{Name: "head to head", Ranks: 2, Settings: smallBudget, Warns: true, Run: sendThenReceive},
	{Name: "a ring of blocked sends", Ranks: 5, Settings: smallBudget, Warns: true, Run: sendThenReceive},
	{Name: "a ring of 64 blocked sends", Ranks: 64, Settings: smallBudget, Reach: Defaults, Warns: true, Run: func(r *Rank) {
		r.sendAllThenReceive(2, r.overflow())
		r.expectStretched()
	}},
	{Name: "everyone sends to everyone first", Ranks: 6, Settings: smallBudget, Warns: true, Run: everyoneSendsFirst},
	{Name: "a blocked send to itself", Ranks: 1, Settings: smallBudget, Warns: true, Run: sendThenReceive},
	{Name: "head to head, far past the default budget", Ranks: 2, Reach: Defaults, Warns: true, Run: func(r *Rank) {
		r.sendAllThenReceive(3, 12<<20)
		r.sendAllThenReceive(30_000/Slowdown, 800*Slowdown)
		r.expectStretched()
	}},
	{Name: "a cycle through waits", Ranks: 3, Settings: smallBudget, Warns: true, Run: cycleThroughWaits},
	{Name: "a cycle through a receive, a probe or a barrier", Ranks: 3, Settings: smallBudget, Warns: true, Run: cycleThroughOtherCalls},
	{Name: "a cycle beside a computing rank", Ranks: 3, Settings: smallBudget, Warns: true, Run: cycleBesideComputingRank},
	{Name: "a backlog that drains is no cycle", Ranks: 2, Settings: []string{"SLUICE_BUDGET=4KiB"}, Run: drainingBacklog},
	{Name: "a slow receiver is no cycle", Ranks: 2, Settings: smallBudget, Reach: Idle, Run: slowReceiver},
	{Name: "waiting on a computing rank is no cycle", Ranks: 3, Settings: smallBudget, Reach: Idle, Run: waitingOnComputingRank},
	{Name: "head to head beside goroutines that cannot call", Ranks: 2, Settings: smallBudget, Warns: true, Run: cycleBesideTiedGoroutines},
	{Name: "stretching stops at the maximum", Ranks: 2, Settings: slices.Concat(lowMaximum, []string{"SLUICE_DEADLOCK=end"}),
		Reach: Idle, Fails: "past SLUICE_BUDGET_MAX=1MiB", Run: func(r *Rank) { r.sendAllThenReceive(64, 100_000) }},
	{Name: "stretching by small messages stops at the maximum", Ranks: 2, Settings: slices.Concat(lowMaximum, []string{"SLUICE_DEADLOCK=end"}),
		Reach: Idle, Fails: "past SLUICE_BUDGET_MAX=1MiB", Run: func(r *Rank) { r.sendAllThenReceive(20_000, 8) }},
	{Name: "head to head beside a goroutine that is not waited for", Ranks: 2, Settings: []string{"SLUICE_DEADLOCK=end"},
		Reach: Defaults, Warns: true, Run: func(r *Rank) { inParallel(1, func(int) { r.sendAllThenReceive(3, long) }) }},
	{Name: "too small a budget is refused", Ranks: 2, Settings: []string{"SLUICE_BUDGET=511"}, Reach: Defaults,
		Fails: "from 512", Run: func(*Rank) {}},
}

var lowMaximum = []string{"SLUICE_BUDGET=128KiB", "SLUICE_BUDGET_MAX=1MiB"}

// patience is how long a rank stays away, to give a wrong guess of a cycle its chance.
const patience = 300 * time.Millisecond

// overflow is a message size that the budget cannot hold.
func (r *Rank) overflow() int { return r.Settings.Budget + long }

// expectStretched is collective. Some rank must have gone beyond its budget, and none may stay there.
func (r *Rank) expectStretched() {
	peak := []int64{r.Stats().PeakStretched}
	must(mpi.Allreduce(r.Comm, peak, peak, mpi.Max))
	expect(peak[0] > 0, "no rank stretched its budget")
	until(func() bool { return r.Stats().Stretched == 0 })
}

func (r *Rank) sendAllThenReceive(messages, size int) {
	for i := range messages {
		buf := pattern(i, size)
		must(mpi.Send(r.Comm, buf, r.right(), 0))
		clear(buf)
	}
	for i := range messages {
		r.recvPattern(r.left(), 0, i, size)
	}
}

func sendThenReceive(r *Rank) {
	for _, c := range []struct{ messages, size int }{
		{1, 0}, {1, 8}, {1, 20_000}, {1, r.overflow()}, {3, r.overflow()}, {40, 17_000}, {300, 1000}, {4000 / Slowdown, 8}, {4000 / Slowdown, 0},
	} {
		r.sendAllThenReceive(c.messages, c.size)
	}
	r.expectStretched()
}

func everyoneSendsFirst(r *Rank) {
	for _, n := range []int{long, 3000, long} {
		for peer := range r.Size() {
			must(mpi.Send(r.Comm, pattern(r.Rank(), n), peer, 0))
		}
		for peer := range r.Size() {
			r.recvPattern(peer, 0, peer, n)
		}
	}
	r.expectStretched()
}

func cycleThroughWaits(r *Rank) {
	n := r.overflow()
	isend := func(seed int) mpi.Request { return mpi.Isend(r.Comm, pattern(seed, n), r.right(), 0) }
	got(isend(0).Wait())
	must(mpi.WaitAll(isend(1), isend(2)))
	requests := []mpi.Request{isend(3), isend(4)}
	for range requests {
		_, _, err := mpi.WaitAny(requests)
		must(err)
	}
	persistent := mpi.SendInit(r.Comm, pattern(5, n), r.right(), 0)
	must(persistent.Start())
	got(persistent.Wait())
	for seed := range 6 {
		r.recvPattern(r.left(), 0, seed, n)
	}
	r.expectStretched()
}

// Rank 0 is blocked in a send that rank 1 receives only after something that rank 0 does later.
func cycleThroughOtherCalls(r *Rank) {
	const later = 1
	n := r.overflow()
	relay := func(wait func(source int)) func() {
		return func() {
			switch r.Rank() {
			case 0:
				r.sendInt(0, 2, later)
			case 2:
				wait(0)
				r.sendInt(0, 1, later)
			default:
				wait(2)
			}
		}
	}
	for seed, afterwards := range []func(){
		r.barrier,
		func() { must(mpi.Allreduce(r.Comm, make([]int, 5000), make([]int, 5000), mpi.Sum)) },
		relay(func(source int) { r.recvInt(source, later) }),
		relay(func(int) { r.recvInt(mpi.AnySource, later) }),
		relay(func(source int) { got(mpi.Probe[int](r.Comm, source, later)); r.recvInt(source, later) }),
		relay(func(source int) { _, _, err := mpi.RecvNew[int](r.Comm, source, later); must(err) }),
	} {
		if r.Rank() == 0 {
			must(mpi.Send(r.Comm, pattern(seed, n), 1, 0))
		}
		afterwards()
		if r.Rank() == 1 {
			r.recvPattern(0, 0, seed, n)
		}
	}
	r.expectStretched()
}

func cycleBesideComputingRank(r *Rank) {
	if r.Rank() == 2 {
		r.awaitSignal()
		r.awaitSignal()
	} else {
		must(mpi.Send(r.Comm, pattern(0, r.overflow()), r.other(), 0))
		r.recvPattern(r.other(), 0, 0, r.overflow())
		r.signal(2)
	}
	r.expectStretched()
}

// The others are blocked in MPI, or wait for what only the one that sends can give.
func cycleBesideTiedGoroutines(r *Rank) {
	const stop = 1
	var all sync.WaitGroup
	var sending sync.Mutex
	sending.Lock()
	all.Go(func() { r.recvInt(r.other(), stop) })
	all.Go(func() {
		sending.Lock()
		r.sendInt(0, r.other(), stop)
	})
	sent := sync.NewCond(new(sync.Mutex))
	sent.L.Lock()
	all.Go(sent.Wait)
	all.Go(func() {
		defer sending.Unlock()
		sent.L.Lock() // free once the other goroutine waits
		defer sent.L.Unlock()
		defer sent.Signal()
		r.sendAllThenReceive(3, r.overflow())
	})
	all.Wait()
	r.expectStretched()
}

// Each rank waits for the last of its requests, so both stay in one call while all of the others finish.
func drainingBacklog(r *Rank) {
	values, requests := make([]int, 5000/Slowdown), make([]mpi.Request, 5000/Slowdown)
	if r.Rank() == 0 {
		r.barrier()
	}
	for i := range requests {
		if r.Rank() == 0 {
			requests[i] = r.isendInt(i, 1, 0)
		} else {
			requests[i] = mpi.Irecv(r.Comm, values[i:i+1], 0, 0)
		}
	}
	if r.Rank() == 1 {
		r.barrier()
	}
	slices.Reverse(requests)
	must(mpi.WaitAll(requests...))
	expect(r.Rank() == 0 || slices.IsSorted(values) && values[len(values)-1] > 0, "the messages are out of order")
	r.expectBounded()
}

// sendTooMuch blocks until dest receives.
func (r *Rank) sendTooMuch(dest int) {
	for i := range r.floodLength() {
		must(mpi.Send(r.Comm, pattern(i, floodSize), dest, floodTag))
	}
	must(mpi.Send(r.Comm, pattern(0, r.overflow()), dest, floodTag))
}

func (r *Rank) receiveTooMuch(source int) {
	r.drain(source)
	time.Sleep(patience)
	r.recvPattern(source, floodTag, 0, r.overflow())
}

func slowReceiver(r *Rank) {
	if r.Rank() == 0 {
		r.sendTooMuch(1)
	} else {
		time.Sleep(stallLimit + patience) // it does not poll, so no length of absence is a stall
		r.receiveTooMuch(0)
	}
	r.expectBounded()
}

func waitingOnComputingRank(r *Rank) {
	const later = 1
	for _, source := range []int{2, mpi.AnySource} {
		switch r.Rank() {
		case 0:
			r.sendTooMuch(1)
		case 1:
			r.recvInt(source, later)
			r.receiveTooMuch(0)
		default:
			time.Sleep(patience)
			r.sendInt(0, 1, later)
		}
		r.barrier()
	}
	r.expectBounded()
}
