package eager_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

const long = 100_000

// collect releases a request, which must have finished.
func collect(t *testing.T, c *progress.Core, q request.Handle) {
	t.Helper()
	id, r, state := c.Requests.Resolve(q)
	if state == request.Pending {
		t.Fatalf("a request of rank %d is still in stage %d", c.Config.Rank, r.Stage)
	} else if r != nil {
		c.Requests.Release(id, r)
	}
}

// deliver moves a message to the other of two ranks, and reports whether its send was over at once.
func deliver(t *testing.T, ranks lockstep.Ranks, from, size int, posted bool) (atOnce bool) {
	t.Helper()
	sender, receiver, out, in := ranks[from], ranks[1-from], lockstep.Bytes(size, size), make([]byte, size)
	send := sender.Eager.Send(lockstep.To(1-from, 0), datatype.Bytes(out), 0)
	_, _, state := sender.Requests.Resolve(send)
	if !posted {
		ranks.Settle()
	}
	receive, _ := receiver.Eager.Receive(lockstep.From(from, 0), datatype.Bytes(in))
	ranks.Settle()
	collect(t, sender, send)
	if collect(t, receiver, receive); !bytes.Equal(in, out) {
		t.Fatalf("%d bytes arrive wrongly", size)
	}
	return state != request.Pending
}

// busyPair returns two ranks with lanes, which have taken turns at sending long messages.
func busyPair(t *testing.T, s params.Settings) lockstep.Ranks {
	t.Helper()
	ranks := lockstep.New(2, s)
	for i := range 44 {
		deliver(t, ranks, i%2, 8+i/40*long, true)
	}
	return ranks
}

// readFrame has a rank take one frame, and reports whether more parts of its message follow.
func readFrame(c *progress.Core) bool {
	h, payload := c.Router.Next()
	kind := h.Kind
	if kind <= outbox.Envelope {
		c.Eager.Arrive(h, payload)
	} else {
		c.Eager.Handle(h, payload)
	}
	c.Router.Consume()
	return kind == outbox.Part
}

func expectNothingLeft(t *testing.T, ranks lockstep.Ranks) {
	t.Helper()
	for rank, c := range ranks {
		if held, _ := c.Eager.Flow.Held(); held != 0 || c.Requests.Pool.Live() != 0 || c.Requests.Pending != 0 {
			t.Fatalf("rank %d has %d bytes held, %d records and %d pending", rank, held, c.Requests.Pool.Live(), c.Requests.Pending)
		}
	}
}

func TestTheEagerLimitFollowsTheReceiver(t *testing.T) {
	ranks := busyPair(t, params.Default())
	for i, step := range []struct{ posted, atOnce bool }{{true, true}, {false, true}, {false, false}, {true, false}, {true, true}} {
		if atOnce := deliver(t, ranks, 0, long, step.posted); atOnce != step.atOnce {
			t.Errorf("step %d: over at once is %t", i, atOnce)
		}
	}
	// Many times the budget, so credit must come back.
	for i := range 200 {
		if !deliver(t, ranks, 0, long, true) {
			t.Fatalf("message %d waited for its receiver", i)
		}
	}
	expectNothingLeft(t, ranks)
}

func TestAnEagerLimitThatIsSetHolds(t *testing.T) {
	s, err := params.FromEnviron([]string{"SLUICE_EAGER_LIMIT=" + params.FormatSize(params.Default().EagerLimit)})
	if err != nil {
		t.Fatal(err)
	}
	if ranks := busyPair(t, s); deliver(t, ranks, 0, s.EagerLimit+1, true) || !deliver(t, ranks, 0, s.EagerLimit, true) {
		t.Error("the limit is not where it was set")
	}
}

func TestAWindowGrowsForInvitedMessages(t *testing.T) {
	s := params.Default()
	s.Budget = 4 * long // a base window is too small for one
	ranks := busyPair(t, s)
	if deliver(t, ranks, 0, long, true); !deliver(t, ranks, 0, long, true) {
		t.Error("the message waited for its receiver")
	}
}

func TestAReceiveMayComeBetweenAnyTwoParts(t *testing.T) {
	ranks := busyPair(t, params.Default())
	receiver := ranks[1]
	for _, size := range []int{13_000, 16 << 10, 32<<10 + 8, long} {
		for _, room := range []int{0, 4000, 8 << 10, size, size + 8} {
			for before, more := 0, true; more; before++ {
				for how := range 4 {
					for i := range 4 {
						deliver(t, ranks, i%2, size, true)
					}
					out, in := lockstep.Bytes(size, before), make([]byte, 2*room+1)
					buf := datatype.Bytes(in[:room])
					if how == 1 {
						buf = datatype.Strided(unsafe.Pointer(&in[0]), room/8, 8, 16)
					}
					collect(t, ranks[0], ranks[0].Eager.Send(lockstep.To(1, 5), datatype.Bytes(out), 0))
					for range before {
						more = readFrame(receiver)
					}
					if held, _ := receiver.Eager.Flow.Held(); before == 1 && !more || !more && held != credit.Cost(size) {
						t.Fatalf("%d bytes end after %d frames, and hold %d", size, before, held)
					}
					q, r := startReceive(ranks, how, buf)
					ranks.Settle()
					got := make([]byte, min(size, room))
					if buf.Pack(got, 0); r.Size != int64(size) || r.Tag != 5 || !bytes.Equal(got, out[:len(got)]) || in[2*room] != 0 {
						t.Fatalf("%d bytes arrive wrongly in room for %d, posted in way %d after %d frames", size, room, how, before)
					}
					collect(t, receiver, q)
					expectNothingLeft(t, ranks)
				}
			}
		}
	}
}

// startReceive starts one on rank 1. From 2 on, how asks for a matched probe that gets its buffer after one frame, or after all.
func startReceive(ranks lockstep.Ranks, how int, buf datatype.Buffer) (request.Handle, *request.Record) {
	c, pattern := ranks[1], match.Key{Source: match.Any, Tag: 5}
	if how < 2 {
		return c.Eager.Receive(pattern, buf)
	}
	q, r := c.Eager.StartMatchedProbe(pattern)
	if how == 3 {
		ranks.Settle()
	} else if c.Router.Host.Ready() {
		readFrame(c)
	}
	return c.Eager.ReceiveMatched(q.Index(), r, buf), r
}

func TestAReceiveWithSomeOfItsPartsCannotBeCancelled(t *testing.T) {
	ranks, out, in := busyPair(t, params.Default()), lockstep.Bytes(long, 1), make([]byte, long)
	ranks[0].Eager.Send(lockstep.To(1, 0), datatype.Bytes(out), 0)
	q, r := ranks[1].Eager.Receive(lockstep.From(0, 0), datatype.Bytes(in))
	if !readFrame(ranks[1]) {
		t.Fatal("the message is not in parts")
	}
	ranks[1].Eager.CancelReceive(q.Index(), r)
	if ranks.Settle(); r.Flags&(request.Finished|request.Cancelled) != request.Finished || !bytes.Equal(in, out) {
		t.Errorf("the receive ends with the flags %b", r.Flags)
	}
}

// All messages have one tag, so each must meet the receive of its own number, whichever way it went.
func TestMessagesKeepTheirOrderOnEveryPath(t *testing.T) {
	type flow struct {
		out, in         [][]byte
		sends, receives []request.Handle
	}
	const messages, longest = 40, 300_000
	for seed := range 6 {
		s, random := params.Default(), rand.New(rand.NewPCG(uint64(seed), 2))
		s.Budget >>= 2 * (seed % 3)
		ranks, source := busyPair(t, s), lockstep.Bytes(longest+messages, seed)
		var flows [2][2]flow
		for left := 2 * 4 * messages; left > 0; {
			from, to := random.IntN(2), random.IntN(2)
			f := &flows[from][to]
			for range 1 + random.IntN(6) {
				if i := len(f.sends); random.IntN(2) == 0 && i < messages {
					f.out = append(f.out, source[i:][:random.IntN(longest>>random.IntN(6))])
					f.sends = append(f.sends, ranks[from].Eager.Send(lockstep.To(to, 0), datatype.Bytes(f.out[i]), 0))
					left--
				} else if i := len(f.receives); i < messages {
					f.in = append(f.in, make([]byte, longest))
					q, _ := ranks[to].Eager.Receive(lockstep.From(from, 0), datatype.Bytes(f.in[i]))
					f.receives = append(f.receives, q)
					left--
				}
			}
			ranks.StepAny(random)
		}
		ranks.Settle()
		for pair := range 4 {
			f := &flows[pair/2][pair%2]
			for i, out := range f.out {
				if r := ranks[pair%2].Requests.Lookup(f.receives[i]); !bytes.Equal(f.in[i][:r.Size], out) {
					t.Fatalf("seed %d: message %d from rank %d to rank %d is wrong", seed, i, pair/2, pair%2)
				}
				collect(t, ranks[pair/2], f.sends[i])
				collect(t, ranks[pair%2], f.receives[i])
			}
		}
		expectNothingLeft(t, ranks)
		if _, peak := ranks[0].Eager.Flow.Held(); peak > int64(s.Budget) {
			t.Errorf("seed %d: %d bytes were held", seed, peak)
		}
	}
}

func TestAMessageToSelfGoesStraightToAPostedReceive(t *testing.T) {
	c := lockstep.New(1, params.Default())[0]
	for _, size := range []int{0, 8, 5000, long} {
		for _, room := range []int{0, size / 2, size, size + 8} {
			for how := range 3 {
				out, in := lockstep.Bytes(size, room), make([]byte, 2*room+1)
				buf := datatype.Bytes(in[:room])
				if how == 1 {
					buf = datatype.Strided(unsafe.Pointer(&in[0]), room/8, 8, 16)
				}
				var q request.Handle
				var r *request.Record
				if how < 2 {
					q, r = c.Eager.Receive(lockstep.From(0, 0), buf)
				} else {
					q, r = c.Eager.StartMatchedProbe(lockstep.From(0, 0))
				}
				if send := c.Eager.Send(lockstep.To(0, 0), datatype.Bytes(out), 0); send != request.SentAtOnce {
					t.Fatalf("%d bytes to self made a request", size)
				}
				if how == 2 {
					q = c.Eager.ReceiveMatched(q.Index(), r, buf)
				}
				got := make([]byte, min(size, buf.Len))
				if buf.Pack(got, 0); r.Size != int64(size) || !bytes.Equal(got, out[:len(got)]) || in[2*room] != 0 {
					t.Fatalf("%d bytes arrive wrongly in room for %d, posted in way %d", size, room, how)
				}
				collect(t, c, q)
				expectNothingLeft(t, lockstep.Ranks{c})
			}
		}
	}
}

func TestASynchronousSendToSelfOutlastsItsMatchedProbe(t *testing.T) {
	ranks, out, in := lockstep.New(1, params.Default()), lockstep.Bytes(8, 0), make([]byte, 8)
	c := ranks[0]
	q, r := c.Eager.StartMatchedProbe(lockstep.From(0, 0))
	send := c.Eager.Send(lockstep.To(0, 0), datatype.Bytes(out), request.Synchronous)
	ranks.Settle()
	if _, _, state := c.Requests.Resolve(send); state != request.Pending {
		t.Fatal("the send is over before its receive has begun")
	}
	q = c.Eager.ReceiveMatched(q.Index(), r, datatype.Bytes(in))
	ranks.Settle()
	collect(t, c, send)
	if collect(t, c, q); !bytes.Equal(in, out) {
		t.Error("the bytes are wrong")
	}
	expectNothingLeft(t, ranks)
}
