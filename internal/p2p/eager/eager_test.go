package eager_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

func TestAnUnexpectedMessageHoldsItsCostUntilItIsReceived(t *testing.T) {
	ranks := lockstep.New(2, params.Default())
	receiver := &ranks[1].Eager
	for _, size := range []int{0, 8, 33, credit.Inline, credit.Inline + 1, credit.BlockPayload, credit.BlockPayload + 1, receiver.Limit} {
		for _, room := range []int{0, size / 2, size, size + 1} {
			out, in := lockstep.Bytes(size, room), make([]byte, room+1)
			ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Bytes(out), 0)
			ranks.Settle()
			if held, _ := receiver.Flow.Held(); held != credit.Cost(size) {
				t.Fatalf("%d bytes hold %d", size, held)
			}
			q, r := receiver.Receive(lockstep.From(0, 0), datatype.Bytes(in[:room]))
			if n := min(size, room); r.Flags&request.Finished == 0 || r.Size != int64(size) || !bytes.Equal(in[:n], out[:n]) || in[n] != 0 {
				t.Fatalf("%d bytes arrive wrongly in room for %d", size, room)
			}
			ranks[1].Requests.Release(q.Index(), r)
			if held, _ := receiver.Flow.Held(); held != 0 || ranks[1].Requests.Pool.Live() != 0 {
				t.Fatalf("%d bytes leave %d held, and %d records", size, held, ranks[1].Requests.Pool.Live())
			}
		}
	}
}

// The receives come in reverse, so most messages must be offered from the backlog.
func TestEachMessageIsReceivedOrCancelledWithinTheBudget(t *testing.T) {
	const messages = 80
	for seed := range 20 {
		s, random := lockstep.Tiny(), rand.New(rand.NewPCG(uint64(seed), 1))
		s.Budget = credit.MinimumBudget << (seed % 8)
		ranks := lockstep.New(2, s)
		sender, receiver := ranks[0], ranks[1]
		var sends, receives [messages]request.Handle
		var out, in [messages][]byte
		for tag := range messages {
			out[tag] = lockstep.Bytes(random.IntN(1<<random.IntN(12)), tag)
			sends[tag] = sender.Eager.Send(lockstep.To(1, tag), datatype.Bytes(out[tag]), request.Synchronous*request.Flags(random.IntN(2)))
			ranks.StepAny(random)
		}
		for tag := messages - 1; tag >= 0; tag-- {
			if id, r, state := sender.Requests.Resolve(sends[tag]); state == request.Pending && random.IntN(3) == 0 {
				sender.Eager.CancelSend(id, r)
			}
			ranks.StepAny(random)
			in[tag] = make([]byte, len(out[tag]))
			if random.IntN(2) == 0 {
				receives[tag], _ = receiver.Eager.Receive(lockstep.From(0, tag), datatype.Bytes(in[tag]))
				continue
			}
			q, r := receiver.Eager.StartMatchedProbe(lockstep.From(0, tag))
			ranks.StepAny(random)
			receives[tag] = receiver.Eager.ReceiveMatched(q.Index(), r, datatype.Bytes(in[tag]))
		}
		ranks.Settle()
		for tag := range messages {
			_, send, sendState := sender.Requests.Resolve(sends[tag])
			_, _, receiveState := receiver.Requests.Resolve(receives[tag])
			cancelled := send != nil && send.Flags&request.Cancelled != 0
			if sendState == request.Pending || cancelled != (receiveState == request.Pending) || !cancelled && !bytes.Equal(in[tag], out[tag]) {
				t.Fatalf("seed %d, tag %d: cancelled %t, send in state %d, receive in state %d", seed, tag, cancelled, sendState, receiveState)
			}
		}
		if held, peak := receiver.Eager.Flow.Held(); held != 0 || peak > int64(s.Budget) || receiver.Requests.Pool.Live() != messages {
			t.Errorf("seed %d: %d held, %d at most of %d, and %d records", seed, held, peak, s.Budget, receiver.Requests.Pool.Live())
		}
	}
}

func TestNoMessagePassesAQueuedControlFrame(t *testing.T) {
	for _, size := range []int{8, 100, 10_000} {
		ranks, controls := lockstep.New(2, lockstep.Tiny()), 0
		for ; !ranks[0].Outbox.Congested(1); controls++ {
			ranks[0].Outbox.Send(1, &outbox.Control{Kind: outbox.Cancel})
		}
		read := func() (messages int) {
			for r := ranks[1].Router; r.Host.Ready(); r.Consume() {
				if h, _ := r.Next(); h.Kind == outbox.Cancel {
					controls--
				} else if messages++; controls > 0 {
					t.Errorf("a message of %d bytes passed %d control frames", size, controls)
				}
			}
			return messages
		}
		read()
		ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Bytes(make([]byte, size)), 0)
		if ranks[0].Step(); read() != 1 {
			t.Errorf("a message of %d bytes did not follow the control frames", size)
		}
	}
}

func TestAMatchedProbeKeepsItsMessageFromBeingCancelled(t *testing.T) {
	ranks, in := lockstep.New(2, params.Default()), []byte{0}
	send := ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Bytes([]byte{7}), request.Synchronous)
	probe, r := ranks[1].Eager.StartMatchedProbe(lockstep.From(0, 0))
	ranks[0].Eager.CancelSend(send.Index(), ranks[0].Requests.Lookup(send))
	ranks.Settle()
	ranks[1].Eager.ReceiveMatched(probe.Index(), r, datatype.Bytes(in))
	ranks.Settle()
	if flags := ranks[0].Requests.Lookup(send).Flags; flags&(request.Finished|request.Cancelled) != request.Finished || in[0] != 7 {
		t.Errorf("the send has the flags %b, and the receive got %v", flags, in)
	}
}

// While the index of unexpected messages by origin exists, each that a sender waits for costs an entry in it.
func TestACancelAsksForTheTrimThatDropsItsIndex(t *testing.T) {
	ranks, asked := lockstep.New(2, params.Default()), false
	send := ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Buffer{}, request.Synchronous)
	ranks.Settle()
	ranks[1].Memory.Grew = func() { asked = true }
	ranks[0].Eager.CancelSend(send.Index(), ranks[0].Requests.Lookup(send))
	if ranks.Settle(); !asked {
		t.Error("no trim is due")
	}
}
