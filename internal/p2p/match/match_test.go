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
	if receive = q.receives.Take(key); receive != 0 {
		return receive, 0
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
	for seed := range uint64(60) {
		r, q := rand.New(rand.NewPCG(seed, 0)), newQueues()
		var lists [2][]slab.ID               // messages, receives
		period := []int{15, 60, 500}[seed%3] // of filling one queue, then the other
		for step := range 3000 {
			key := Key{Context: r.Uint32N(2), Source: r.Int32N(4), Tag: r.Int32N(1 + int32(seed/2)*5)}
			var side int
			var got, queued slab.ID
			if posted := lists[1]; len(posted) > 0 && r.IntN(20) == 0 {
				i := r.IntN(len(posted))
				q.receives.Remove(At(&q.pool, posted[i]))
				q.pool.Put(posted[i], q.pool.At(posted[i]))
				lists[1] = slices.Delete(posted, i, i+1)
			}
			if r.IntN(10) < 2+6*(step/period%2) {
				found, _ := q.receives.Find(key)
				if got, queued = q.send(key); got != found {
					t.Fatalf("seed %d, step %d: Find gave %d, and Take %d", seed, step, found, got)
				}
			} else {
				key, side = key.As(Shape(max(0, r.IntN(12)-8)*int(seed%2))), 1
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

// Once a deep search has filled the tables, the queues' lists are cut, so a search that walked them would fail.
func TestADeepSearchDoesNotWalkTheQueue(t *testing.T) {
	const depth = 10_000
	q := newQueues()
	var messages, receives []slab.ID
	for tag := range int32(depth) {
		_, message := q.send(Key{Source: 1, Tag: tag})
		_, receive := q.receive(Key{Context: 1, Source: tag%2 - 1, Tag: tag})
		messages, receives = append(messages, message), append(receives, receive)
	}
	findAll := func() {
		for tag := int32(depth - 1); tag >= 0; tag-- {
			message := q.index.Find(&q.arrived, Key{Source: 1 - tag%2*2, Tag: tag})
			if receive, _ := q.receives.Find(Key{Context: 1, Tag: tag}); message != messages[tag] || receive != receives[tag] {
				t.Fatalf("tag %d found message %d and receive %d", tag, message, receive)
			}
		}
	}
	findAll()
	for _, id := range slices.Concat(messages[scanned:], receives[scanned:]) {
		At(&q.pool, id).links[Order] = link{}
	}
	findAll()
}

func TestRegularKeysDoNotCrowdTheTable(t *testing.T) {
	for name, key := range map[string]func(i int32) Key{
		"tags":             func(i int32) Key { return Key{Tag: i} },
		"sources":          func(i int32) Key { return Key{Source: i} },
		"contexts":         func(i int32) Key { return Key{Context: uint32(i)} },
		"tag is source":    func(i int32) Key { return Key{Source: i, Tag: i} },
		"a grid":           func(i int32) Key { return Key{Source: i % 256, Tag: i / 256} },
		"tags by 1000":     func(i int32) Key { return Key{Tag: i * 1000} },
		"tags by 1024":     func(i int32) Key { return Key{Tag: i << 10} },
		"fields in a tag":  func(i int32) Key { return Key{Source: i % 7, Tag: i/27<<16 | i%27} },
		"a stencil's keys": func(i int32) Key { return Key{Source: i%3 + i/3%3*32 + i/9*1024, Tag: i} },
	} {
		for _, depth := range []int32{26, 1000, 65_000} {
			q := newQueues()
			for i := range depth {
				q.receive(key(i))
			}
			q.receives.Find(key(depth - 1))
			table, displaced := &q.receives.table, 0
			for i, b := range table.buckets {
				if b.Head != 0 {
					displaced += (i - table.home(b.key)) & (len(table.buckets) - 1)
				}
			}
			if table.used != int(depth) || displaced > 4*table.used {
				t.Errorf("%s: %d of %d keys are in the table, %d buckets from home in all", name, table.used, depth, displaced)
			}
			for i := range depth {
				q.send(key(i))
			}
			if table.Trim() {
				t.Errorf("%s: the empty table keeps %d buckets", name, len(table.buckets))
			}
		}
	}
}
