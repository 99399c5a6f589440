package conformance

import (
	"context"
	"runtime"

	"github.com/sluice-mpi/sluice/mpi"
)

var requestCases = []Case{
	{Name: "null and inactive requests", Ranks: 1, Reach: Defaults, Run: nullAndInactive},
	{Name: "the any forms", Ranks: 2, Run: anyForms},
	{Name: "the some forms", Ranks: 2, Reach: Defaults, Run: someForms},
	{Name: "the all forms", Ranks: 2, Reach: Defaults, Run: allForms},
	{Name: "persistent requests", Ranks: 3, Run: persistentRequests},
	{Name: "freed sends are delivered", Ranks: 2, Run: freedSendsAreDelivered},
	{Name: "a context ends a wait", Ranks: 2, Run: contextEndsWait},
	{Name: "small messages allocate nothing", Ranks: 2, Reach: Defaults, Run: allocateNothing},
}

func nullAndInactive(r *Rank) {
	requests := []mpi.Request{{}, mpi.RecvInit(r.Comm, make([]int, 1), 0, 0), mpi.SendInit(r.Comm, make([]int, 1), 0, 0)}
	for _, request := range requests {
		same("Wait", got(request.Wait()), emptyStatus)
		same("WaitContext", got(request.WaitContext(context.Background())), emptyStatus)
		s, done, err := request.Test()
		expect(s == emptyStatus && done && err == nil, "Test gave %+v, %v, %v", s, done, err)
	}
	for _, list := range [][]mpi.Request{nil, requests[:1], requests} {
		must(mpi.WaitAll(list...))
		same("TestAll", got(mpi.TestAll(list...)), true)
		index, s, err := mpi.WaitAny(list)
		expect(index == mpi.Undefined && s == emptyStatus && err == nil, "WaitAny gave %d, %+v, %v", index, s, err)
		index, _, done, err := mpi.TestAny(list)
		expect(index == mpi.Undefined && done && err == nil, "TestAny gave %d, %v, %v", index, done, err)
		same("WaitSome's count", len(got(mpi.WaitSome(list, nil))), 0)
		same("TestSome's count", len(got(mpi.TestSome(list, nil))), 0)
	}
}

// postInts starts a receive of one int for each tag below n. Every tenth is persistent.
func (r *Rank) postInts(n int) ([]int, []mpi.Request) {
	values, requests := make([]int, n), make([]mpi.Request, n)
	for tag := range n {
		if tag%10 == 0 {
			requests[tag] = mpi.RecvInit(r.Comm, values[tag:tag+1], r.other(), tag)
			must(requests[tag].Start())
		} else {
			requests[tag] = mpi.Irecv(r.Comm, values[tag:tag+1], r.other(), tag)
		}
	}
	return values, requests
}

func anyForms(r *Rank) {
	const n = 101
	tagOf := func(step int) int { return step * 37 % n }
	if r.Rank() == 0 {
		for step := range n {
			r.barrier()
			r.sendInt(step, 1, tagOf(step))
		}
		return
	}
	values, requests := r.postInts(n)
	for step := range n {
		index, s, done, err := mpi.TestAny(requests)
		expect(index == mpi.Undefined && !done && err == nil, "too early, TestAny gave %d, %v, %v", index, done, err)
		r.barrier()
		if step%2 == 0 {
			index, s, err = mpi.WaitAny(requests)
		} else {
			until(func() bool { index, s, done, err = mpi.TestAny(requests); return done })
		}
		must(err)
		same("the status", s, status(0, tagOf(step), 1))
		same("the index", index, s.Tag)
		same("the message", values[index], step)
		same("whether the request is null", requests[index] == mpi.Request{}, index%10 != 0)
	}
	index, _, err := mpi.WaitAny(requests)
	same("the index after the last", got(index, err), mpi.Undefined)
}

func someForms(r *Rank) {
	const n, groups = 90, 3
	if r.Rank() == 0 {
		for group := range groups {
			r.barrier()
			for tag := group; tag < n; tag += groups {
				r.sendInt(tag, 1, tag)
			}
		}
		return
	}
	values, requests := r.postInts(n)
	for group := range groups {
		done := got(mpi.TestSome(requests, nil))
		same("the count, too early", len(done), 0)
		r.barrier()
		some := []func([]mpi.Request, []mpi.Completion) ([]mpi.Completion, error){mpi.WaitSome, mpi.TestSome}[group%2]
		until(func() bool { done = got(some(requests, done)); return len(done) >= n/groups })
		seen := map[int]bool{}
		for _, c := range done {
			same("the completion", c, mpi.Completion{Index: c.Index, Status: status(0, c.Index, 1)})
			expect(c.Index%groups == group && values[c.Index] == c.Index && !seen[c.Index], "request %d finished wrongly", c.Index)
			seen[c.Index] = true
		}
	}
}

func allForms(r *Rank) {
	const n, tooLong = 150, 70
	if r.Rank() == 0 {
		r.sendInt(0, 1, 0)
		r.sendInt(1, 1, 1)
		r.barrier()
		r.barrier()
		for tag := 2; tag < n; tag++ {
			must(mpi.Send(r.Comm, []int{tag, tag}[:1+tag/tooLong%2], 1, tag))
		}
		return
	}
	values, requests := r.postInts(n)
	r.barrier()
	same("TestAll, too early", got(mpi.TestAll(requests...)), false)
	until(func() bool { return got(mpi.TestAll(requests[:2]...)) }) // so the first call released nothing
	r.barrier()
	refused(mpi.WaitAll(requests[2:]...), mpi.ErrTruncate)
	for tag, value := range values {
		same("the message, after another failed", value, tag)
	}
	refused(errorOf(requests[n-1].Wait()), mpi.ErrRequest)
}

func persistentRequests(r *Rank) {
	for i, n := range fewSizes {
		out, in := make([]byte, n), make([]byte, n)
		sendInit := []sendCall{mpi.SendInit[byte], mpi.SsendInit[byte]}[i%2]
		send, recv := sendInit(r.Comm, out, r.right(), n), mpi.RecvInit(r.Comm, in, mpi.AnySource, n)
		for round := range 4 {
			copy(out, pattern(round*r.Size()+r.Rank(), n))
			must(mpi.StartAll(recv, send))
			refused(recv.Start(), mpi.ErrRequest)
			same("the status", got(recv.Wait()), status(r.left(), n, n))
			hasPattern(in, round*r.Size()+r.left())
			must(mpi.WaitAll(send, recv))
		}
		for _, request := range []mpi.Request{send, recv} {
			must(request.Free())
			refused(request.Start(), mpi.ErrRequest)
		}
	}
}

func freedSendsAreDelivered(r *Rank) {
	if r.Rank() == 0 {
		for i, n := range fewSizes {
			must(mpi.Isend(r.Comm, pattern(i, n), 1, 0).Free())
		}
		runtime.GC() // only the library refers to the buffers now
		for _, n := range fewSizes {
			pattern(-1, n)
		}
		r.signal(1)
		return
	}
	r.awaitSignal()
	for i, n := range fewSizes {
		r.recvPattern(0, 0, i, n)
	}
}

func contextEndsWait(r *Rank) {
	buf := make([]int, 1)
	if r.Rank() == 0 {
		r.barrier()
		r.sendInt(1, 1, 0)
		r.sendInt(2, 1, 0)
		return
	}
	request := mpi.Irecv(r.Comm, buf, 0, 0)
	for _, wait := range []func(context.Context) error{
		func(ctx context.Context) error { return errorOf(request.WaitContext(ctx)) },
		func(ctx context.Context) error { return mpi.WaitAllContext(ctx, mpi.Request{}, request) },
		func(ctx context.Context) error {
			_, _, err := mpi.WaitAnyContext(ctx, []mpi.Request{request})
			return err
		},
		func(ctx context.Context) error { return errorOf(mpi.RecvContext(ctx, r.Comm, make([]int, 1), 0, 0)) },
	} {
		ctx, cancel := context.WithTimeout(context.Background(), 20*r.Settings.Spin) // the waiter is asleep by then
		refused(wait(ctx), context.DeadlineExceeded)
		refused(wait(ctx), context.DeadlineExceeded)
		cancel()
	}
	r.barrier()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	same("the status", got(request.WaitContext(ctx)), status(0, 0, 1))
	same("the message", buf[0], 1)
	same("the status", got(mpi.RecvContext(ctx, r.Comm, buf, 0, 0)), status(0, 0, 1))
	same("the message", buf[0], 2)
}

func allocateNothing(r *Rank) {
	const rounds = 2000
	out, in, peer := make([]float64, 16), make([]float64, 16), r.other()
	requests, done := make([]mpi.Request, 2), make([]mpi.Completion, 0, 2)
	send, recv := mpi.SendInit(r.Comm, out, peer, 0), mpi.RecvInit(r.Comm, in, peer, 0)
	start := func() { requests[0], requests[1] = mpi.Irecv(r.Comm, in, peer, 0), mpi.Issend(r.Comm, out, peer, 0) }
	for _, exchange := range []struct {
		name string
		run  func()
	}{
		{"Send and Recv", func() { must(mpi.Send(r.Comm, out, peer, 0)); got(mpi.Recv(r.Comm, in, mpi.AnySource, 0)) }},
		{"Sendrecv", func() { got(mpi.Sendrecv(r.Comm, out, peer, 0, in, peer, 0)) }},
		{"SendrecvReplace", func() { got(mpi.SendrecvReplace(r.Comm, in, peer, 0, peer, 0)) }},
		{"WaitAll", func() { must(mpi.WaitAll(mpi.Irecv(r.Comm, in, peer, 0), mpi.Isend(r.Comm, out, peer, 0))) }},
		{"Test and Wait", func() {
			if start(); pending(requests[0]) {
				got(requests[0].Wait())
			}
			got(requests[1].Wait())
		}},
		{"WaitSome", func() { start(); got(mpi.WaitSome(requests, done)); got(mpi.WaitSome(requests, done)) }},
		{"persistent requests", func() { must(mpi.StartAll(recv, send)); must(mpi.WaitAll(recv, send)) }},
		{"probes", func() {
			must(mpi.Send(r.Comm, out, peer, 0))
			got(mpi.Probe[float64](r.Comm, peer, 0))
			message, _, err := mpi.Mprobe[float64](r.Comm, peer, 0)
			got(mpi.Mrecv(got(message, err), in))
		}},
	} {
		var before, after runtime.MemStats
		for range 2 { // tables grow in the first pass
			r.barrier()
			runtime.ReadMemStats(&before)
			for range rounds {
				exchange.run()
			}
			runtime.ReadMemStats(&after)
		}
		// The runtime allocates for its own threads and timers.
		allocations := after.Mallocs - before.Mallocs
		expect(allocations < rounds/10, "%s: %d allocations in %d rounds", exchange.name, allocations, rounds)
	}
}
