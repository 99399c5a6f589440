package conformance

import "github.com/sluice-mpi/sluice/mpi"

var matchingCases = []Case{
	{Name: "no overtaking between protocols", Ranks: 2, Run: noOvertaking},
	{Name: "a million sends under one tag", Ranks: 2, Reach: Defaults, Run: millionSends},
	{Name: "windows of short messages", Ranks: 2, Run: shortWindows},
	{Name: "the oldest receive wins", Ranks: 2, Run: oldestReceiveWins},
	{Name: "the oldest message wins", Ranks: 2, Run: oldestMessageWins},
	{Name: "any source keeps each sender's order", Ranks: 5, Run: anySourceKeepsOrder},
	{Name: "deep queues", Ranks: 2, Reach: Defaults, Run: deepQueues},
	{Name: "communicators do not mix", Ranks: 3, Run: communicatorsDoNotMix},
	{Name: "probes", Ranks: 2, Run: probes},
	{Name: "matched probes", Ranks: 2, Run: matchedProbes},
	{Name: "the null process", Ranks: 1, Reach: Defaults, Run: nullProcess},
}

func noOvertaking(r *Rank) {
	const messages = 120
	size := func(i int) int { return []int{8, long, 0, 3000, 8, 20_000, 100}[i%7] }
	var sends []mpi.Request
	for i := range messages {
		if r.Rank() == 1 {
			same("the tag", r.recvPattern(0, []int{mpi.AnyTag, i % 2}[i/3%2], i, size(i)).Tag, i%2)
		} else if i%5 == 0 {
			sends = append(sends, mpi.Issend(r.Comm, pattern(i, size(i)), 1, i%2))
		} else {
			sends = append(sends, mpi.Isend(r.Comm, pattern(i, size(i)), 1, i%2))
		}
	}
	must(mpi.WaitAll(sends...))
}

func millionSends(r *Rank) {
	buf := make([]int32, 1)
	for i := range int32(1_000_000 / Slowdown) {
		if r.Rank() == 0 {
			buf[0] = i
			must(mpi.Send(r.Comm, buf, 1, 0))
		} else {
			got(mpi.Recv(r.Comm, buf, 0, 0))
			same("the message", buf[0], i)
		}
	}
	r.expectBounded()
}

// The receives are posted first, as the quickest path wants. In each window, one is of a kind that it must leave alone.
func shortWindows(r *Rank) {
	const room = 40
	for window := range 300 / Slowdown {
		length := 1 + window*7%90
		odd, oddity := window%length, window%6
		size := func(i int) int {
			if i == odd && oddity == 0 {
				return room + 1
			}
			return (window + i) % (room + 1)
		}
		requests := make([]mpi.Request, length)
		if r.Rank() == 0 {
			r.recvInt(1, 0)
			for i := range requests {
				isend := mpi.Isend[byte]
				if i == odd && oddity == 1 {
					isend = mpi.Issend[byte]
				}
				requests[i] = isend(r.Comm, pattern(window+i, size(i)), 1, i)
			}
			must(mpi.WaitAll(requests...))
			continue
		}
		buf, intact := guarded(length * room)
		for n := range length {
			i := n
			if oddity == 2 && n >= odd {
				i = length - 1 - (n - odd)
			}
			switch part := buf[i*room:][:room]; {
			case i == odd && oddity == 3:
				requests[i] = mpi.Irecv(r.Comm, part, mpi.AnySource, mpi.AnyTag)
			case i == odd && oddity == 4:
				requests[i] = mpi.RecvInit(r.Comm, part, 0, i)
				must(requests[i].Start())
			default:
				requests[i] = mpi.Irecv(r.Comm, part, 0, i)
			}
		}
		r.sendInt(0, 0, 0)
		if err := mpi.WaitAll(requests...); oddity == 0 {
			refused(err, mpi.ErrTruncate)
		} else {
			must(err)
		}
		for i := range length {
			hasPattern(buf[i*room:][:min(size(i), room)], window+i)
		}
		intact((length-1)*room + min(size(length-1), room))
	}
}

// shapes lists the four patterns that match a message from rank 0 with tag 5.
var shapes = [4]struct{ source, tag int }{{0, 5}, {mpi.AnySource, 5}, {0, mpi.AnyTag}, {mpi.AnySource, mpi.AnyTag}}

// everyOrder calls try with each sequence of three shapes.
func everyOrder(try func(order [3]int)) {
	for i := range 4 * 4 * 4 {
		try([3]int{i % 4, i / 4 % 4, i / 16})
	}
}

func oldestReceiveWins(r *Rank) {
	everyOrder(func(order [3]int) {
		if r.Rank() == 0 {
			r.barrier()
			for i := range order {
				r.sendInt(i, 1, 5)
			}
			return
		}
		received := make([]int, len(order))
		var requests []mpi.Request
		for i, shape := range order {
			requests = append(requests, mpi.Irecv(r.Comm, received[i:i+1], shapes[shape].source, shapes[shape].tag))
		}
		r.barrier()
		must(mpi.WaitAll(requests...))
		same("the order", [3]int(received), [3]int{0, 1, 2})
	})
}

func oldestMessageWins(r *Rank) {
	everyOrder(func(order [3]int) {
		if r.Rank() == 0 {
			must(mpi.WaitAll(r.isendInt(0, 1, 5), r.isendInt(1, 1, 5), r.isendInt(2, 1, 5), r.isendInt(3, 1, 6)))
			return
		}
		same("the last message", r.recvInt(0, 6), 3)
		for i, shape := range order {
			same("the message", r.recvInt(shapes[shape].source, shapes[shape].tag), i)
		}
	})
}

func anySourceKeepsOrder(r *Rank) {
	const messages = 200
	size := func(i int) int { return []int{16, 500, 20_000}[i%3] }
	if r.Rank() != 0 {
		for i := range messages {
			must(mpi.Send(r.Comm, pattern(r.Rank()*messages+i, size(i)), 0, i))
		}
		return
	}
	next, buf := make([]int, r.Size()), make([]byte, 20_000)
	for range messages * (r.Size() - 1) {
		s := got(mpi.Recv(r.Comm, buf, mpi.AnySource, mpi.AnyTag))
		i := next[s.Source]
		same("the status", s, status(s.Source, i, size(i)))
		hasPattern(buf[:s.Count], s.Source*messages+i)
		next[s.Source]++
	}
}

func deepQueues(r *Rank) {
	const depth = 20_000 / Slowdown
	for first := range 2 {
		values, requests := make([]int, depth), make([]mpi.Request, depth)
		if r.Rank() != first {
			r.barrier()
		}
		for i := range depth {
			if last := depth - 1 - i; r.Rank() == 0 {
				values[i] = i
				requests[i] = mpi.Isend(r.Comm, values[i:i+1], 1, i)
			} else {
				requests[i] = mpi.Irecv(r.Comm, values[last:last+1], []int{0, mpi.AnySource}[i%2], last)
			}
		}
		if r.Rank() == first {
			r.barrier()
		}
		must(mpi.WaitAll(requests...))
		for i, value := range values {
			same("the message", value, i)
		}
	}
}

func communicatorsDoNotMix(r *Rank) {
	reversed := got(r.Split(0, -r.Rank()))
	mirror := func(rank int) int { return r.Size() - 1 - rank }
	buf := make([]int, 1)
	onWorld := mpi.Irecv(r.Comm, buf, mpi.AnySource, mpi.AnyTag)

	in := make([]int, 1)
	s := got(mpi.Sendrecv(reversed, []int{r.Rank()}, mirror(r.right()), 0, in, mpi.AnySource, mpi.AnyTag))
	same("the status", s, status(mirror(r.left()), 0, 1))
	same("the message", in[0], r.left())
	must(mpi.Allreduce(r.Comm, in, in, mpi.Sum))
	expect(pending(onWorld), "a wildcard took a message of another communicator or of a collective")

	r.barrier()
	r.sendInt(7, r.right(), 0)
	same("the status", got(onWorld.Wait()), status(r.left(), 0, 1))
}

func probes(r *Rank) {
	r.expectNothingLeft()
	for _, n := range fewSizes {
		if r.Rank() == 0 {
			must(mpi.WaitAll(mpi.Isend(r.Comm, pattern(1, n), 1, 1), mpi.Isend(r.Comm, pattern(2, n+8), 1, 2)))
			continue
		}
		until(func() bool {
			s, found, err := mpi.Iprobe[int64](r.Comm, mpi.AnySource, 2)
			must(err)
			expect(!found || s == status(0, 2, n/8+1), "Iprobe gave %+v", s)
			return found
		})
		for range 2 {
			same("the probe", got(mpi.Probe[int32](r.Comm, mpi.AnySource, mpi.AnyTag)), status(0, 1, n/4))
		}
		r.recvPattern(0, mpi.AnyTag, 1, n)
		same("the probe", got(mpi.Probe[byte](r.Comm, 0, mpi.AnyTag)), status(0, 2, n+8))
		r.recvPattern(0, mpi.AnyTag, 2, n+8)
	}
	r.expectNothingLeft()
}

func matchedProbes(r *Rank) {
	for _, n := range fewSizes {
		if r.Rank() == 0 {
			must(mpi.WaitAll(mpi.Isend(r.Comm, pattern(1, n), 1, 0), mpi.Issend(r.Comm, pattern(2, n), 1, 0),
				mpi.Isend(r.Comm, pattern(3, n), 1, 0)))
			continue
		}
		first, s, err := mpi.Mprobe[int64](r.Comm, mpi.AnySource, 0)
		must(err)
		same("the status", s, status(0, 0, n/8))
		var second mpi.Message
		until(func() (found bool) {
			second, _, found, err = mpi.Improbe[byte](r.Comm, 0, mpi.AnyTag)
			must(err)
			return found
		})
		r.recvPattern(0, 0, 3, n)

		buf := make([]byte, n)
		same("the status", got(mpi.Imrecv(second, buf).Wait()), status(0, 0, n))
		hasPattern(buf, 2)
		same("the status", got(mpi.Mrecv(first, buf)), status(0, 0, n))
		hasPattern(buf, 1)
		refused(errorOf(mpi.Mrecv(first, buf)), mpi.ErrRequest)
	}
	r.expectNothingLeft()
}

func nullProcess(r *Rank) {
	const null = mpi.ProcNull
	buf := []int{7}
	must(mpi.Send(r.Comm, buf, null, 1))
	must(mpi.Ssend(r.Comm, buf, null, 1))
	must(mpi.SendValue(r.Comm, "text", null, 1))
	must(mpi.WaitAll(mpi.Irecv(r.Comm, buf, null, 1), mpi.Isend(r.Comm, buf, null, 1), mpi.Issend(r.Comm, buf, null, 1)))
	same("Recv", got(mpi.Recv(r.Comm, buf, null, 1)), nullStatus)
	same("Irecv", got(mpi.Irecv(r.Comm, buf, null, 1).Wait()), nullStatus)
	same("Sendrecv", got(mpi.Sendrecv(r.Comm, buf, null, 1, buf, null, 1)), nullStatus)
	same("Probe", got(mpi.Probe[int](r.Comm, null, 1)), nullStatus)

	s, found, err := mpi.Iprobe[int](r.Comm, null, 1)
	expect(s == nullStatus && found && err == nil, "Iprobe gave %+v, %v, %v", s, found, err)
	message, s, found, err := mpi.Improbe[int](r.Comm, null, 1)
	expect(s == nullStatus && found && err == nil, "Improbe gave %+v, %v, %v", s, found, err)
	same("Mrecv", got(mpi.Mrecv(message, buf)), nullStatus)
	fresh, s, err := mpi.RecvNew[int](r.Comm, null, 1)
	expect(len(fresh) == 0 && s == nullStatus && err == nil, "RecvNew gave %v, %+v, %v", fresh, s, err)
	text, s, err := mpi.RecvValue[string](r.Comm, null, 1)
	expect(text == "" && s == nullStatus && err == nil, "RecvValue gave %q, %+v, %v", text, s, err)

	send, recv := mpi.SendInit(r.Comm, buf, null, 1), mpi.RecvInit(r.Comm, buf, null, 1)
	for range 2 {
		must(mpi.StartAll(send, recv))
		must(mpi.WaitAll(send, recv))
		must(recv.Start())
		same("a persistent receive", got(recv.Wait()), nullStatus)
	}
	same("the buffer", buf[0], 7)
}
