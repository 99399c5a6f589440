package conformance

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sluice-mpi/sluice/mpi"
)

var transferCases = []Case{
	{Name: "every size, receive first", Ranks: 2, Run: func(r *Rank) { everySize(r, true) }},
	{Name: "every size, send first", Ranks: 2, Run: func(r *Rank) { everySize(r, false) }},
	{Name: "blocking echo", Ranks: 2, Run: blockingEcho},
	{Name: "buffer is free after the send", Ranks: 2, Run: bufferIsFreeAfterSend},
	{Name: "to itself", Ranks: 1, Run: toItself},
	{Name: "everyone to everyone", Ranks: 11, Run: everyoneToEveryone},
	{Name: "64 ranks", Ranks: 64, Reach: Defaults, Run: everyoneToEveryone},
	{Name: "synchronous sends wait for the receive", Ranks: 2, Run: synchronousSendsWait},
	{Name: "sendrecv around a ring", Ranks: 3, Run: sendrecvAroundRing},
	{Name: "truncation", Ranks: 2, Run: truncation},
	{Name: "element types", Ranks: 2, Reach: Defaults, Run: elementTypes},
	{Name: "values", Ranks: 2, Reach: Defaults, Run: values},
	{Name: "counters by protocol", Ranks: 2, Run: countersByProtocol},
}

const guardByte, guardLength = 0xa5, 67

// guarded returns an unaligned buffer, and a check that nothing around it or from used on was written.
func guarded(n int) (buf []byte, intact func(used int)) {
	all := bytes.Repeat([]byte{guardByte}, n+2*guardLength)
	return all[guardLength:][:n], func(used int) {
		untouched := bytes.Count(all[:guardLength], []byte{guardByte}) + bytes.Count(all[guardLength+used:], []byte{guardByte})
		same("the number of bytes written outside the message", len(all)-used-untouched, 0)
	}
}

func everySize(r *Rank, receiveFirst bool) {
	const spare = 5
	for i, n := range r.sizes() {
		if r.Rank() == 0 {
			isend := []sendCall{mpi.Isend[byte], mpi.Isend[byte], mpi.Issend[byte]}[i%3]
			if receiveFirst {
				r.barrier()
			}
			same("a send's status", got(isend(r.Comm, pattern(i, n), 1, i).Wait()), emptyStatus)
			continue
		}
		if !receiveFirst {
			same("the probe", got(mpi.Probe[byte](r.Comm, 0, i)), status(0, i, n))
		}
		buf, intact := guarded(n + spare)
		request := mpi.Irecv(r.Comm, buf, 0, i)
		if receiveFirst {
			r.barrier()
		}
		same("the status", got(request.Wait()), status(0, i, n))
		hasPattern(buf[:n], i)
		intact(n)
	}
}

// blockingEcho is long enough for a peer to be given a lane, and for small rings to wrap many times.
func blockingEcho(r *Rank) {
	for n := range 600 {
		if r.Rank() == 0 {
			must(mpi.Send(r.Comm, pattern(n, n), 1, n))
			r.recvPattern(1, n, -n, n)
		} else {
			r.recvPattern(0, n, n, n)
			must(mpi.Ssend(r.Comm, pattern(-n, n), 0, n))
		}
	}
}

func bufferIsFreeAfterSend(r *Rank) {
	for i := range 8 * len(fewSizes) {
		n := fewSizes[i%len(fewSizes)]
		if r.Rank() == 1 {
			r.recvPattern(0, 0, i, n)
			continue
		}
		buf := pattern(i, n)
		if i%2 == 0 {
			must(mpi.Send(r.Comm, buf, 1, 0))
		} else {
			got(mpi.Isend(r.Comm, buf, 1, 0).Wait())
		}
		clear(buf)
	}
}

func toItself(r *Rank) {
	for i, n := range r.sizes() {
		send := mpi.Issend(r.Comm, pattern(i, n), 0, 1)
		expect(pending(send), "a synchronous send of %d bytes finished with no receive", n)
		r.recvPattern(0, 1, i, n)
		got(send.Wait())

		buf := make([]byte, n)
		recv := mpi.Irecv(r.Comm, buf, mpi.AnySource, mpi.AnyTag)
		must(mpi.Send(r.Comm, pattern(i, n), 0, 2))
		same("the status", got(recv.Wait()), status(0, 2, n))
		hasPattern(buf, i)
	}
}

func everyoneToEveryone(r *Rank) {
	for _, n := range []int{8, 2000, 20_000 / Slowdown} {
		in := make([]byte, n*r.Size())
		var requests []mpi.Request
		for peer := range r.Size() {
			requests = append(requests, mpi.Isend(r.Comm, pattern(r.Rank()*r.Size()+peer, n), peer, 0),
				mpi.Irecv(r.Comm, in[peer*n:][:n], peer, 0))
		}
		must(mpi.WaitAll(requests...))
		for peer := range r.Size() {
			hasPattern(in[peer*n:][:n], peer*r.Size()+r.Rank())
		}
	}
}

func synchronousSendsWait(r *Rank) {
	for _, n := range fewSizes {
		if r.Rank() == 0 {
			request := mpi.Issend(r.Comm, pattern(n, n), 1, 0)
			r.recvInt(1, 1) // the receiver has seen the message by now
			expect(pending(request), "a synchronous send of %d bytes finished on a probe", n)
			r.sendInt(0, 1, 1)
			got(request.Wait())
		} else {
			got(mpi.Probe[byte](r.Comm, 0, 0))
			r.sendInt(0, 0, 1)
			r.recvInt(0, 1)
			r.recvPattern(0, 0, n, n)
		}
	}
}

func sendrecvAroundRing(r *Rank) {
	for _, n := range fewSizes {
		buf := make([]byte, n)
		s := got(mpi.Sendrecv(r.Comm, pattern(r.Rank(), n), r.right(), r.Rank(), buf, r.left(), mpi.AnyTag))
		same("the status", s, status(r.left(), r.left(), n))
		hasPattern(buf, r.left())

		s = got(mpi.SendrecvReplace(r.Comm, buf, r.left(), 9, r.right(), 9))
		same("the status", s, status(r.right(), 9, n))
		hasPattern(buf, r.Rank())
	}
}

func truncation(r *Rank) {
	for i, c := range []struct{ sent, room int }{
		{1, 0}, {9, 8}, {3000, 100}, {50_000 * 4, 4}, {long, 0}, {long, long - 1}, {600_000, 300_001},
	} {
		for _, receiveFirst := range []bool{true, false} {
			if r.Rank() == 0 {
				r.barrier()
				must(mpi.Send(r.Comm, pattern(i, c.sent), 1, 0))
				r.sendInt(i, 1, 0)
				continue
			}
			if !receiveFirst {
				r.barrier()
				got(mpi.Probe[byte](r.Comm, 0, 0))
			}
			buf, intact := guarded(c.room)
			request := mpi.Irecv(r.Comm, buf, 0, 0)
			if receiveFirst {
				r.barrier()
			}
			s, err := request.Wait()
			refused(err, mpi.ErrTruncate, c.sent, c.room)
			same("the status", s, status(0, 0, c.room))
			hasPattern(buf, i)
			intact(c.room)
			same("the next message", r.recvInt(0, 0), i)
		}
	}
}

func echo[T comparable](r *Rank, sent ...T) {
	if r.Rank() == 0 {
		must(mpi.Send(r.Comm, sent, 1, mpi.MaxTag))
		return
	}
	same("the probe", got(mpi.Probe[T](r.Comm, 0, mpi.MaxTag)), status(0, mpi.MaxTag, len(sent)))
	received, s, err := mpi.RecvNew[T](r.Comm, mpi.AnySource, mpi.AnyTag)
	must(err)
	same("the status", s, status(0, mpi.MaxTag, len(sent)))
	expect(slices.Equal(received, sent), "got %v; want %v", received, sent)
}

func elementTypes(r *Rank) {
	type padded struct {
		Kind   int8
		Place  [3]float64
		hidden uint16
	}
	echo(r, true, false, true)
	echo(r, 1+2i, 3-4i)
	echo(r, [3]byte{1, 2, 3}, [3]byte{4, 5, 6})
	echo(r, padded{1, [3]float64{2, 3, 4}, 5}, padded{hidden: 6})
	echo[int](r)
	echo(r, slices.Repeat([]int32{7, 8, 9}, long)...)

	if r.Rank() == 0 {
		for range 2 {
			must(mpi.Send(r.Comm, make([]byte, 11), 1, 0))
		}
		must(mpi.Send(r.Comm, make([]struct{}, 3), 1, 0))
		return
	}
	same("the count of a partial element", got(mpi.Recv(r.Comm, make([]int64, 2), 0, 0)).Count, mpi.Undefined)
	_, _, err := mpi.RecvNew[int64](r.Comm, 0, 0)
	refused(err, mpi.ErrType, 11, "int64")
	same("the count of empty elements", got(mpi.Recv(r.Comm, make([]struct{}, 3), 0, 0)).Count, 0)
}

func echoValue[T any](r *Rank, sent T, equal func(a, b T) bool) {
	if r.Rank() == 0 {
		must(mpi.SendValue(r.Comm, sent, 1, 3))
		return
	}
	received, s, err := mpi.RecvValue[T](r.Comm, mpi.AnySource, mpi.AnyTag)
	must(err)
	same("the status", s, status(0, 3, 1))
	expect(equal(received, sent), "got %v; want %v", received, sent)
}

func equal[T comparable](a, b T) bool { return a == b }

func values(r *Rank) {
	type list struct {
		Name string
		Next *list
	}
	echoValue(r, "", equal)
	echoValue(r, string(pattern(0, long)), equal)
	echoValue(r, []string{"a", "", "ß"}, slices.Equal)
	echoValue(r, map[string]int{"zero": 0, "one": 1}, maps.Equal)
	echoValue(r, (*list)(nil), equal)
	echoValue(r, &list{"head", &list{Name: "tail"}}, func(a, b *list) bool { return a.Name == b.Name && *a.Next == *b.Next })
	echoValue[any](r, 2.5, equal)
	echoValue[any](r, nil, equal)

	refused(mpi.SendValue(r.Comm, make(chan int), r.other(), 0), mpi.ErrType, "chan int")
	if r.Rank() == 0 {
		must(mpi.SendValue(r.Comm, "text", 1, 0))
		r.sendInt(1, 1, 0)
	} else {
		for range 2 {
			_, _, err := mpi.RecvValue[map[int]int](r.Comm, 0, 0)
			refused(err, mpi.ErrType, "map[int]int")
		}
	}
	r.expectNothingLeft()
}

func countersByProtocol(r *Rank) {
	const short, messages = 8, 3
	before := r.Stats()
	for i := range messages {
		if r.Rank() == 0 {
			must(mpi.Send(r.Comm, pattern(i, long), 1, 0))
		} else {
			r.recvPattern(0, 0, i, long)
		}
	}
	if s := r.Stats(); r.Rank() == 1 {
		same("the long traffic", mpi.Traffic{Messages: s.Staged.Messages + s.Attached.Messages, Bytes: s.Staged.Bytes + s.Attached.Bytes},
			mpi.Traffic{Messages: messages, Bytes: messages * long})
		expect(r.Method != "staging" || s.Attached.Messages == 0, "attach was used: %+v", s)
		expect(r.Method != "attach" || s.Staged.Messages == 0, "staging was used: %+v", s)
		r.recvPattern(0, 0, 0, short)
		return
	}
	same("the eager traffic of long messages", r.Stats().Eager, before.Eager)
	must(mpi.Send(r.Comm, pattern(0, short), 1, 0))
	if r.Settings.EagerLimit >= short && r.Settings.Budget >= long {
		same("the eager traffic", r.Stats().Eager, mpi.Traffic{Messages: before.Eager.Messages + 1, Bytes: before.Eager.Bytes + short})
	}
}
