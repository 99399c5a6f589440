package main

import (
	"errors"
	"time"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/testing/wakeups/testdata/model"
)

// In every schedule of a scenario each thread must return, and then the timers must stop.
type scenario struct {
	name    string
	prompt  bool // see model.Options
	oneHost bool
	copying string // the method of rendezvous, if not staging
	start   func(a, b rank)
}

// Lengths of messages.
const (
	short, other, answer = 8, 9, 10
	staged, large        = 200, 600 // two frames; and more than a ring holds, which counts as large here
	attached             = 16 << 10 // two chunks
	ringful              = 6        // short messages
)

func repeat(n int, call func(int), length int) {
	for range n {
		call(length)
	}
}

var scenarios = []scenario{
	{name: "ping-pong", prompt: true, start: func(a, b rank) {
		a.thread(func() { a.send(short); a.recv(answer); a.send(short) })
		b.thread(func() { b.recv(short); b.send(answer); b.recv(short) })
	}},
	{name: "full ring", prompt: true, start: func(a, b rank) {
		a.thread(func() { repeat(ringful, a.send, short) })
		b.thread(func() { repeat(ringful, b.recv, short) })
	}},
	{name: "full ring, receiver away", start: func(a, b rank) {
		a.thread(func() { repeat(2*ringful, a.send, short) })
	}},
	{name: "full ring, both away", start: func(a, b rank) {
		a.thread(func() { repeat(ringful, func(n int) { a.isend(n) }, short); a.computeUntil(a.isend(short)) })
	}},
	{name: "staged", prompt: true, start: func(a, b rank) {
		a.thread(func() { a.send(large) })
		b.thread(func() { b.recv(large) })
	}},
	{name: "staged, both away", start: func(a, b rank) {
		a.thread(func() { a.computeUntil(a.isend(large)) })
		b.thread(func() { b.computeUntil(b.irecv(large)) })
	}},
	{name: "staged both ways", prompt: true, oneHost: true, start: func(a, b rank) {
		for _, r := range []rank{a, b} {
			r.thread(func() { q := r.isend(large); r.recv(large); must(r.Wait(q)) })
		}
	}},
	{name: "in parts", prompt: true, oneHost: true, copying: "auto", start: func(a, b rank) {
		a.thread(func() { a.send(short); a.recv(answer); a.send(staged); a.recv(answer); a.send(staged) })
		b.thread(func() {
			b.recv(short)
			q := b.irecv(staged) // which is in time, and so invites the next
			b.send(answer)
			must(b.Wait(q))
			b.send(answer)
			b.recv(staged)
		})
	}},
	{name: "late sender, receiver away", start: func(a, b rank) {
		a.thread(func() { model.Sleep(model.Long); a.send(staged) })
		b.thread(func() { b.computeUntil(b.irecv(staged)) })
	}},
	{name: "late receiver, sender away", start: func(a, b rank) {
		a.thread(func() { a.computeUntil(a.isend(staged)) })
		b.thread(func() { model.Sleep(model.Long); b.recv(staged) })
	}},
	{name: "attached", prompt: true, oneHost: true, copying: "attach", start: func(a, b rank) {
		a.thread(func() { a.send(attached) })
		b.thread(func() { b.recv(attached) })
	}},
	{name: "attached, receiver away", oneHost: true, copying: "attach", start: func(a, b rank) {
		a.thread(func() { a.send(attached) })
		b.thread(func() { b.computeUntil(b.irecv(attached)) })
	}},
	{name: "a call passes by", start: func(a, b rank) {
		a.thread(func() { a.send(short); model.Sleep(model.Long); a.send(other); a.send(answer) })
		b.thread(func() {
			first, last := b.irecv(short), b.irecv(answer)
			b.computeUntil(first)
			b.recv(other)
			b.computeUntil(last)
		})
	}},
	{name: "a second request", start: func(a, b rank) {
		a.thread(func() { repeat(2, func(n int) { model.Sleep(model.Long); a.send(n) }, short) })
		b.thread(func() { q := b.irecv(short); must(0, b.Poll()); b.computeUntil(q); b.computeUntil(b.irecv(short)) })
	}},
	{name: "testing", start: func(a, b rank) {
		test := func(r rank, q engine.Request) {
			for _, done, _ := r.Test(q); !done; _, done, _ = r.Test(q) {
				model.Sleep(time.Millisecond)
			}
		}
		a.thread(func() { test(a, a.isend(staged)) })
		b.thread(func() { test(b, b.irecv(staged)) })
	}},
	{name: "active message", start: func(a, b rank) {
		counter := b.NewCounter()
		a.thread(func() { a.send(short); must(a.FetchAdd(1, counter, 1)) })
		b.thread(func() { b.recv(short) })
	}},
	{name: "late active message", start: func(a, b rank) {
		counter, q := b.NewCounter(), must(b.Manual())
		a.thread(func() { model.Sleep(model.Long); must(a.FetchAdd(1, counter, 1)) })
		b.thread(func() { must(b.Wait(q)) })
		b.thread(func() { must(0, b.Complete(q, engine.Result{})) })
	}},
	{name: "two callers", prompt: true, start: func(a, b rank) {
		a.thread(func() { a.recv(short); a.send(answer) })
		a.thread(func() { a.recv(other) })
		b.thread(func() { b.send(short); b.recv(answer); b.send(other) })
	}},
	{name: "parked probe", prompt: true, start: func(a, b rank) {
		a.thread(func() { a.recv(other) })
		a.thread(func() { must(a.Probe(a.world, 1, short)); a.send(answer) })
		b.thread(func() { b.send(short); b.recv(answer); b.send(other) })
	}},
	{name: "work for a sleeper", prompt: true, oneHost: true, copying: "attach", start: func(a, b rank) {
		a.thread(func() { a.recv(answer) })
		a.thread(func() { must(a.Probe(a.world, 1, staged)); a.irecv(staged) })
		b.thread(func() { b.send(staged); b.send(answer) })
	}},
	{name: "generalized request", prompt: true, start: func(a, b rank) {
		q := must(a.Manual())
		a.thread(func() { a.irecv(short); a.irecv(other); must(a.Wait(q)) })
		a.thread(func() { must(0, a.Complete(q, engine.Result{})) })
	}},
	{name: "worker", prompt: true, start: func(a, b rank) {
		a.thread(func() { must(a.Wait(must(a.Go(func() (int, error) { a.recv(short); return 0, nil })))) })
		a.thread(func() { a.recv(other) })
		b.thread(func() { b.send(other); b.send(short) })
	}},
	{name: "watch", prompt: true, oneHost: true, start: func(a, b rank) {
		word := new(model.Uint64)
		a.thread(func() { must(a.Wait(must(a.Watch(word, 1, nil)))) })
		b.thread(func() { word.Store(1); b.Wake(0) })
	}},
	{name: "task, rank away", start: func(a, b rank) {
		a.thread(func() { a.computeUntil(must(a.StartTask(&echo{rank: a}))) })
		b.thread(func() { b.send(short); b.recv(answer) })
	}},
	{name: "idle", start: func(a, b rank) {
		a.thread(func() { a.irecv(short); a.isend(large) })
	}},
	{name: "failure", prompt: true, start: func(a, b rank) {
		failure := errors.New("failed")
		for range 2 {
			a.thread(func() {
				if _, err := a.Recv(a.world, datatype.Bytes(nil), 1, 0); err != failure {
					panic(err)
				}
			})
		}
		a.thread(func() { a.Fail(failure); model.Await(func() bool { return closed(a.Core().Ended()) }) })
	}},
}

// An echo is a task that receives a message, and then answers it.
type echo struct {
	rank
	begun bool
}

func (e *echo) Advance() (next engine.Request, _ engine.Result) {
	if e.begun = !e.begun; e.begun {
		return e.irecv(short), engine.Result{}
	}
	e.isend(answer)
	return 0, engine.Result{}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
