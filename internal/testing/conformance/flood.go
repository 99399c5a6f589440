package conformance

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/mpi"
)

// smallBudget lets a flood be many times the budget, and still quick.
var smallBudget = []string{"SLUICE_BUDGET=128KiB"}

var floodCases = []Case{
	{Name: "a flood of Isends is bounded", Ranks: 4, Settings: smallBudget, Run: func(r *Rank) { floodIsBounded(r, mpi.Isend) }},
	{Name: "a flood of Issends is bounded", Ranks: 4, Settings: smallBudget, Run: func(r *Rank) { floodIsBounded(r, mpi.Issend) }},
	{Name: "everyone floods rank 0", Ranks: 7, Settings: smallBudget, Run: everyoneFloodsRankZero},
	{Name: "last message first", Ranks: 2, Settings: smallBudget, Run: func(r *Rank) { lastFirst(r, 1500/Slowdown) }},
	{Name: "last of very many first", Ranks: 2, Settings: smallBudget, Reach: Defaults, Run: func(r *Rank) { lastFirst(r, 50_000/Slowdown) }},
	{Name: "wildcards past the window", Ranks: 4, Settings: smallBudget, Run: wildcardsPastWindow},
	{Name: "probes past the window", Ranks: 2, Settings: smallBudget, Run: probesPastWindow},
	{Name: "cancellation past the window", Ranks: 2, Settings: smallBudget, Run: cancellationPastWindow},
	{Name: "collectives behind a flood", Ranks: 3, Settings: smallBudget, Run: collectivesBehindFlood},
	{Name: "credit follows the busy peer", Ranks: 16, Reach: Idle, Settings: []string{"SLUICE_BUDGET=1MiB"}, Run: creditFollowsBusyPeer},
	{Name: "bursts and pauses", Ranks: 5, Reach: Idle, Settings: []string{"SLUICE_LANES=2"}, Run: burstsAndPauses},
	{Name: "memory returns after a burst", Ranks: 2, Reach: Idle, Run: memoryReturns},
}

// expectBounded checks the budget's promise to a safe program.
func (r *Rank) expectBounded() {
	s := r.Stats()
	expect(s.PeakHeld <= int64(r.Settings.Budget), "%d bytes were held, with a budget of %d", s.PeakHeld, r.Settings.Budget)
	expect(s.PeakStretched == 0, "the budget stretched by %d bytes, with no cycle", s.PeakStretched)
}

const (
	floodTag  = 0
	floodSize = 1000
)

// floodLength is a number of messages that overflows the budget.
func (r *Rank) floodLength() int { return r.Settings.Budget/floodSize + 50 }

// flood starts more sends than dest has room for.
func (r *Rank) flood(dest int) []mpi.Request {
	sends := make([]mpi.Request, r.floodLength())
	for i := range sends {
		sends[i] = mpi.Isend(r.Comm, pattern(i, floodSize), dest, floodTag)
	}
	return sends
}

func (r *Rank) drain(source int) {
	for i := range r.floodLength() {
		r.recvPattern(source, mpi.AnyTag, i, floodSize)
	}
}

func floodIsBounded(r *Rank, isend sendCall) {
	// Far below the bytes that wait to be sent, and far above a record for each send.
	const recordSize, fixedSize = 512, 1 << 20
	before := r.Stats().Memory
	for _, c := range []struct{ messages, size int }{{400, 800}, {200, 8000}, {20, 80_000}} {
		messages := c.messages / min(Slowdown, 4)
		out, in := pattern(r.Rank(), c.size+messages), make([]byte, c.size)
		var sends []mpi.Request
		for m := range messages {
			for step := 1; step < r.Size(); step++ {
				sends = append(sends, isend(r.Comm, out[m:][:c.size], (r.Rank()+step)%r.Size(), floodTag))
			}
		}
		r.barrier()
		for step := 1; step < r.Size(); step++ {
			source := (r.Rank() + step) % r.Size()
			want := pattern(source, c.size+messages)
			for m := range messages {
				got(mpi.Recv(r.Comm, in, source, floodTag))
				expect(string(in) == string(want[m:][:c.size]), "message %d from rank %d is wrong", m, source)
			}
		}
		must(mpi.WaitAll(sends...))
	}
	r.expectBounded()
	growth, allowed := r.Stats().PeakMemory-before, int64(2*r.Settings.Budget+400*r.Size()*recordSize+fixedSize)
	expect(growth <= allowed, "the library grew by %d bytes; at most %d are allowed", growth, allowed)
}

func everyoneFloodsRankZero(r *Rank) {
	if r.Rank() == 0 {
		for source := 1; source < r.Size(); source++ {
			r.drain(source)
		}
	} else {
		for i := range r.floodLength() {
			must(mpi.Send(r.Comm, pattern(i, floodSize), 0, floodTag))
		}
	}
	r.expectBounded()
}

func lastFirst(r *Rank, messages int) {
	size := func(tag int) int { return []int{200, 8, 1000, 0}[tag%4] }
	var sends []mpi.Request
	for tag := range messages {
		sends = append(sends, mpi.Isend(r.Comm, pattern(tag, size(tag)), r.other(), tag))
	}
	for tag := messages - 1; tag >= 0; tag-- {
		r.recvPattern([]int{r.other(), mpi.AnySource, r.other()}[tag%3], tag, tag, size(tag))
	}
	must(mpi.WaitAll(sends...))
	r.expectBounded()
}

func wildcardsPastWindow(r *Rank) {
	const wanted, each = 1, 5
	if r.Rank() != 0 {
		sends := r.flood(0)
		for i := range each {
			sends = append(sends, r.isendInt(i, 0, wanted))
		}
		r.barrier()
		must(mpi.WaitAll(sends...))
		return
	}
	// Every sender can offer a message to each receive, and only one may be taken.
	values, requests := make([]int, each*(r.Size()-1)), make([]mpi.Request, each*(r.Size()-1))
	for i := range requests {
		if i == len(requests)/2 {
			r.barrier()
		}
		requests[i] = mpi.Irecv(r.Comm, values[i:i+1], mpi.AnySource, wanted)
	}
	next := make([]int, r.Size())
	for i, request := range requests {
		source := got(request.Wait()).Source
		same("the message", values[i], next[source])
		next[source]++
	}
	for source := r.Size() - 1; source > 0; source-- {
		r.drain(source)
	}
	r.expectBounded()
}

func probesPastWindow(r *Rank) {
	const probed, polled, setAside, late = 1, 2, 3, 4
	if r.Rank() == 0 {
		sends := r.flood(1)
		for tag := probed; tag <= setAside; tag++ {
			sends = append(sends, mpi.Isend(r.Comm, pattern(tag, 10*tag), 1, tag), mpi.Isend(r.Comm, pattern(tag, long), 1, tag))
		}
		r.barrier()
		r.barrier()
		must(mpi.WaitAll(append(sends, r.isendInt(late, 1, late))...))
		return
	}
	r.barrier()
	for range 2 {
		same("the probe", got(mpi.Probe[byte](r.Comm, mpi.AnySource, probed)), status(0, probed, 10*probed))
		same("the probe", got(mpi.Probe[byte](r.Comm, 0, mpi.AnyTag)), status(0, floodTag, floodSize))
	}
	until(func() bool {
		_, early, err := mpi.Iprobe[byte](r.Comm, 0, late)
		expect(!got(early, err), "Iprobe found a message that was not sent yet")
		s, found, err := mpi.Iprobe[byte](r.Comm, 0, polled)
		expect(!got(found, err) || s == status(0, polled, 10*polled), "Iprobe gave %+v", s)
		return found
	})
	var first mpi.Message
	until(func() (found bool) {
		var err error
		first, _, found, err = mpi.Improbe[byte](r.Comm, mpi.AnySource, setAside)
		return got(found, err)
	})
	second, s, err := mpi.RecvNew[byte](r.Comm, 0, setAside)
	same("the status", got(s, err), status(0, setAside, long))
	hasPattern(second, setAside)
	buf := make([]byte, 10*setAside)
	got(mpi.Mrecv(first, buf))
	hasPattern(buf, setAside)

	r.barrier()
	same("the probe", got(mpi.Probe[int](r.Comm, 0, late)), status(0, late, 1))
	r.drain(0) // the probed messages have kept their places behind it
	for tag := probed; tag <= polled; tag++ {
		r.recvPattern(0, mpi.AnyTag, tag, 10*tag)
		r.recvPattern(0, mpi.AnyTag, tag, long)
	}
	same("the last message", r.recvInt(0, mpi.AnyTag), late)
	r.expectBounded()
}

func cancellationPastWindow(r *Rank) {
	const tag, rounds = 1, 40
	if r.Rank() == 0 {
		sends := r.flood(1)
		r.barrier()
		for round := range rounds {
			expect(withdrawn(r.isendInt(-1, 1, tag+1)), "a send that was waiting for credit was not cancelled")
			sends = append(sends, r.isendInt(round, 1, tag))
		}
		must(mpi.WaitAll(sends...))
	} else {
		r.barrier()
		buf := make([]int, 1)
		for round := range rounds {
			if withdrawn(mpi.Irecv(r.Comm, buf, []int{0, mpi.AnySource}[round%2], tag)) {
				buf[0] = r.recvInt(0, tag)
			}
			same("the message", buf[0], round)
		}
		r.drain(0)
	}
	r.expectNothingLeft()
	r.expectBounded()
}

func collectivesBehindFlood(r *Rank) {
	sends := append(r.flood(r.right()), r.flood(r.left())...)
	r.barrier()
	for _, n := range []int{1, 10_000} {
		sum := make([]int, n)
		sum[n-1] = 1
		must(mpi.Allreduce(r.Comm, sum, sum, mpi.Sum))
		same("the sum", sum[n-1], r.Size())
	}
	other, in := got(r.Dup()), make([]int, 1)
	got(mpi.Sendrecv(other, []int{r.Rank()}, r.right(), floodTag, in, r.left(), floodTag))
	same("the message", in[0], r.left())
	r.drain(r.left())
	r.drain(r.right())
	must(mpi.WaitAll(sends...))
	expect(r.Stats().CreditStall > 0, "sends waited for credit, but the counter is %v", r.Stats().CreditStall)
	r.expectBounded()
}

// While rank 0 makes no call, ranks take turns to send it an eighth of the budget, which is twice an equal share of it.
func creditFollowsBusyPeer(r *Rank) {
	messages := r.Settings.Budget / 8 / floodSize
	for busy := 1; busy < r.Size(); busy += 2 {
		switch r.Rank() {
		case busy:
			for i := range messages {
				must(mpi.Send(r.Comm, pattern(i, floodSize), 0, floodTag))
			}
			r.signal(0)
		case 0:
			r.awaitSignal()
			for i := range messages {
				r.recvPattern(busy, floodTag, i, floodSize)
			}
		}
		r.barrier()
	}
	r.expectBounded()
}

// More senders than lanes rest for different times, so rings and credit change hands beside live traffic.
func burstsAndPauses(r *Rank) {
	const messages = 1000 / Slowdown
	size := func(i int) int { return []int{8, 100, 8, 2000, 8, 8, 20_000}[i%7] }
	bursts := func(rank int) int { return 2 + 6/(rank*rank) }
	if r.Rank() != 0 {
		for i := range messages * bursts(r.Rank()) {
			if i > 0 && i%messages == 0 {
				time.Sleep(2 * time.Second / time.Duration(bursts(r.Rank())-1))
			}
			must(mpi.Send(r.Comm, pattern(i, size(i)), 0, i))
		}
		return
	}
	next, buf := make([]int, r.Size()), make([]byte, 20_000)
	for sender := 1; sender < r.Size(); sender++ {
		for range messages * bursts(sender) {
			s := got(mpi.Recv(r.Comm, buf, mpi.AnySource, mpi.AnyTag))
			same("the status", s, status(s.Source, next[s.Source], size(next[s.Source])))
			hasPattern(buf[:s.Count], s.Tag)
			next[s.Source]++
		}
	}
	r.expectBounded()
}

func memoryReturns(r *Rank) {
	const messages = 50_000 / Slowdown
	before := r.Stats().Memory
	for range 2 { // what was given back must work again
		out, sends := pattern(0, floodSize), make([]mpi.Request, messages)
		for i := range sends {
			sends[i] = mpi.Isend(r.Comm, out, r.other(), i)
		}
		r.barrier()
		for i := range sends {
			r.recvPattern(r.other(), i, 0, floodSize)
		}
		must(mpi.WaitAll(sends...))
		growth := r.Stats().PeakMemory - before
		expect(growth > 1<<20, "the burst took only %d bytes", growth)
		until(func() bool { return r.Stats().Memory-before < growth/8 })
		held := r.Stats().Held
		expect(held <= credit.EnvelopeCost, "%d bytes are held, beyond the peer's message for the next barrier", held)
		r.barrier()
	}
}
