package rendezvous_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
	"github.com/sluice-mpi/sluice/internal/transport"
)

func ranksWith(method string, s params.Settings) lockstep.Ranks {
	s.Copy, s.EagerLimit = method, 0
	return lockstep.New(2, s)
}

func expectIdle(t *testing.T, ranks lockstep.Ranks) {
	t.Helper()
	ranks.Settle()
	for rank, c := range ranks {
		if p := &c.Rendezvous; p.Sending|p.Receiving|c.Requests.Pending|c.Requests.Pool.Live() != 0 || p.Attaching() || p.HasChunks() {
			t.Errorf("rank %d has %d sends, %d receives and %d records left", rank, p.Sending, p.Receiving, c.Requests.Pool.Live())
		}
	}
}

// A side is a send or a receive, which the test looks at and then spoils at the moment that it ends.
type side struct {
	table *request.Table
	q     request.Handle
	buf   datatype.Buffer
	want  []byte
}

func newSide(table *request.Table, want []byte, n int, gapped bool) *side {
	if gapped {
		return &side{table: table, want: want, buf: datatype.Strided(unsafe.Pointer(&make([]byte, 16*n+1)[0]), n, 8, 16)}
	}
	return &side{table: table, want: want, buf: datatype.Bytes(make([]byte, 8*n))}
}

func (s *side) holds(want []byte) bool {
	got := make([]byte, min(len(want), s.buf.Len))
	s.buf.Pack(got, 0)
	return bytes.Equal(got, want[:len(got)])
}

func (s *side) ended(t *testing.T) bool {
	id, r, state := s.table.Resolve(s.q)
	if state != request.Done {
		return false
	}
	if !s.holds(s.want) {
		t.Fatalf("a buffer of %d bytes has wrong ones of a message of %d", s.buf.Len, len(s.want))
	}
	s.buf.Unpack(make([]byte, s.buf.Len), 0)
	s.table.Release(id, r)
	return true
}

func TestNoBufferIsTouchedOnceItsRequestHasEnded(t *testing.T) {
	for seed := range 12 {
		method := []string{"auto", "attach", "staging"}[seed%3]
		ranks := ranksWith(method, []params.Settings{lockstep.Tiny(), params.Default()}[seed%2])
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		var all, open []*side
		step := func(times int) {
			for range times {
				ranks.StepAny(random)
				open = slices.DeleteFunc(open, func(s *side) bool { return s.ended(t) })
			}
		}
		for tag := range 60 {
			from, to, words := random.IntN(2), random.IntN(2), 1+random.IntN(8<<random.IntN(12))
			message := lockstep.Bytes(8*words, tag)
			send := newSide(&ranks[from].Requests, message, words, random.IntN(4) == 0)
			receive := newSide(&ranks[to].Requests, message, []int{words, words, words + 1, words / 2, 0}[random.IntN(5)], random.IntN(4) == 0)
			send.buf.Unpack(message, 0)
			for _, i := range random.Perm(2) {
				if i == 0 {
					send.q, open = ranks[from].Eager.Send(lockstep.To(to, tag), send.buf, 0), append(open, send)
				} else {
					receive.q, _ = ranks[to].Eager.Receive(lockstep.From(from, tag), receive.buf)
					open = append(open, receive)
				}
				step(random.IntN(6))
			}
			all = append(all, send, receive)
		}
		for steps := 0; len(open) > 0; steps++ {
			if step(1); steps > 100_000 {
				t.Fatalf("seed %d: %d requests never end", seed, len(open))
			}
		}
		expectIdle(t, ranks)
		if slices.ContainsFunc(all, func(s *side) bool { return !s.holds(make([]byte, s.buf.Len)) }) {
			t.Errorf("seed %d: a buffer was written after its request had ended", seed)
		}
	}
}

// transfer starts a send and a receive, and gives up their handles.
func transfer(ranks lockstep.Ranks, tag int, out, in []byte) {
	if out != nil {
		q := ranks[0].Eager.Send(lockstep.To(1, tag), datatype.Bytes(out), 0)
		ranks[0].Requests.Release(q.Index(), ranks[0].Requests.Lookup(q))
	}
	if in != nil {
		q, r := ranks[1].Eager.Receive(lockstep.From(0, tag), datatype.Bytes(in))
		ranks[1].Requests.Release(q.Index(), r)
	}
}

func TestEitherSideAloneCanCopyMoreMessagesThanThereAreCounters(t *testing.T) {
	const messages, size = transport.CopyCounters + 6, 20 << 10
	for copier := range 2 {
		ranks, out, in := ranksWith("attach", params.Default()), lockstep.Bytes(messages*size, 0), make([]byte, messages*size)
		for i := range messages {
			transfer(ranks, i, out[i*size:][:size], nil)
		}
		ranks.Settle()
		for i := range messages {
			transfer(ranks, i, nil, in[i*size:][:size])
		}
		ranks[copier : copier+1].Settle()
		if copied := []int{transport.CopyCounters, messages}[copier] * size; !bytes.Equal(in[:copied], out[:copied]) {
			t.Errorf("rank %d did not copy by itself", copier)
		}
		if expectIdle(t, ranks); !bytes.Equal(in, out) {
			t.Error("wrong bytes")
		}
	}
}

func TestEarlyDataGoesOnlyToTheReceiveOfItsOwnEnvelope(t *testing.T) {
	const size = 100_000
	ranks, out, in := ranksWith("staging", params.Default()), lockstep.Bytes(3*size, 0), make([]byte, 3*size)
	transfer(ranks, 0, out[:size], in[:size])
	ranks.Settle() // now the sender expects its early data to be taken
	transfer(ranks, 1, out[size:2*size], in[size:2*size])
	transfer(ranks, 2, out[2*size:], nil)
	if ranks[1].Step(); !bytes.Equal(in[size:][:64], out[size:][:64]) {
		t.Error("the posted receive did not get its own early data")
	}
	transfer(ranks, 2, nil, in[2*size:])
	if expectIdle(t, ranks); !bytes.Equal(in, out) {
		t.Error("wrong bytes")
	}
}

func TestALoanEndsOnceOnBothSides(t *testing.T) {
	for _, taken := range []int{0, 5000, 50_000} {
		ranks, out, in := ranksWith("staging", lockstep.Tiny()), lockstep.Bytes(50_000, 0), make([]byte, taken)
		var envelope [outbox.BodySize]byte
		var ends [2]int
		ranks[0].Rendezvous.Lend(1, out, envelope[:], func() { ends[0]++ })
		ranks[1].Rendezvous.Borrow(0, in, envelope[:], func() { ends[1]++ })
		if expectIdle(t, ranks); ends != [2]int{1, 1} || !bytes.Equal(in, out[:taken]) {
			t.Errorf("a loan of which %d bytes were taken ended %v times, or has wrong bytes", taken, ends)
		}
	}
}

// Each rank takes its steps in runs, so that one gets far ahead of the other and waits for cells.
func TestStagingBothWaysEndsWhicheverRankIsAhead(t *testing.T) {
	const messages, size = 3, 1<<20 + 8
	for seed := range 4 {
		ranks, random := ranksWith("staging", params.Default()), rand.New(rand.NewPCG(uint64(seed), 3))
		var open []*side
		for tag := range 2 * messages {
			from, message := tag%2, lockstep.Bytes(size, tag)
			send, receive := newSide(&ranks[from].Requests, message, size/8, false), newSide(&ranks[1-from].Requests, message, size/8, false)
			send.buf.Unpack(message, 0)
			receive.q, _ = ranks[1-from].Eager.Receive(lockstep.From(from, tag), receive.buf)
			send.q = ranks[from].Eager.Send(lockstep.To(1-from, tag), send.buf, 0)
			open = append(open, send, receive)
		}
		for turn := 0; len(open) > 0; turn++ {
			if turn > 10_000 {
				t.Fatalf("seed %d: %d requests never end", seed, len(open))
			}
			for range 1 + random.IntN(40) {
				ranks[turn%2].Step()
			}
			open = slices.DeleteFunc(open, func(s *side) bool { return s.ended(t) })
		}
		expectIdle(t, ranks)
	}
}
