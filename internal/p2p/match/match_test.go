package match

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
)

type queues struct {
	memory   slab.Memory
	pool     slab.Pool
	index    Envelopes
	arrived  List
	receives Receives
}

func newQueues() *queues {
	q := &queues{memory: slab.Memory{Heap: true}}
	q.pool = slab.NewPool(&q.memory, unsafe.Sizeof(Node{}))
	q.index, q.receives = NewEnvelopes(&q.pool, &q.memory), NewReceives(&q.pool, &q.memory)
	return q
}

// send returns the receive that takes a message, or queues the message as the second result.
func (q *queues) send(key Key) (receive, message slab.ID) {
	if id, n := q.receives.Find(key); id != 0 {
		q.receives.Remove(n)
		return id, 0
	}
	message, _ = q.pool.Get()
	At(&q.pool, message).Key = key
	q.index.Add(&q.arrived, message, At(&q.pool, message))
	return 0, message
}

func (q *queues) receive(pattern Key) (message, receive slab.ID) {
	if id := q.index.Find(&q.arrived, pattern); id != 0 {
		q.index.Remove(&q.arrived, At(&q.pool, id))
		return id, 0
	}
	receive, _ = q.pool.Get()
	At(&q.pool, receive).Key = pattern
	q.receives.Add(receive, At(&q.pool, receive))
	return 0, receive
}

func TestAgreesWithALinearSearch(t *testing.T) {
	for seed := range uint64(30) {
		r, q := rand.New(rand.NewPCG(seed, 0)), newQueues()
		var lists [2][]slab.ID // messages, receives
		for step := range 3000 {
			key := Key{Context: r.Uint32N(2), Source: r.Int32N(4), Tag: r.Int32N(1 + int32(seed)*5)}
			var side int
			var got, queued slab.ID
			if r.IntN(10) < 2+6*(step/500%2) {
				got, queued = q.send(key)
			} else {
				key, side = key.As(Shape(max(0, r.IntN(12)-8))), 1
				got, queued = q.receive(key)
			}
			other := &lists[1-side]
			i := slices.IndexFunc(*other, func(id slab.ID) bool {
				return side == 0 && At(&q.pool, id).Matches(key) || side == 1 && key.Matches(At(&q.pool, id).Key)
			})
			switch {
			case i < 0 && got == 0:
				lists[side] = append(lists[side], queued)
			case i < 0 || (*other)[i] != got:
				t.Fatalf("seed %d, step %d: %v met %d, and the oldest match is at %d", seed, step, key, got, i)
			default:
				*other = slices.Delete(*other, i, i+1)
				q.pool.Put(got, q.pool.At(got))
			}
			if step%700 == 0 {
				q.index.Trim()
				q.receives.Trim()
			}
		}
	}
}

func TestCostDoesNotGrowWithDepth(t *testing.T) {
	for _, depth := range []int32{100, 100_000} {
		q := newQueues()
		for tag := range depth {
			q.send(Key{Source: 1, Tag: tag})
			q.receive(Key{Context: 1, Source: tag%2 - 1, Tag: tag})
		}
		for tag := depth - 1; tag >= 0; tag-- {
			message, _ := q.receive(Key{Source: 1 - tag%2*2, Tag: tag})
			receive, _ := q.send(Key{Context: 1, Tag: tag})
			if message == 0 || receive == 0 {
				t.Fatalf("tag %d was not matched", tag)
			}
		}
		if steps := (q.index.steps + q.receives.steps) / int(2*depth); steps > 16 {
			t.Errorf("depth %d: %d steps for each match", depth, steps)
		}
		if q.index.Trim() || q.receives.Trim() {
			t.Errorf("depth %d: the empty tables stay large", depth)
		}
	}
}
