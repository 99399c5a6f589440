package credit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A deafWire takes the grants of a receiver that has no senders.
type deafWire struct{ Wire }

func (deafWire) Signal(peer.ID, Signal) {}

// rounds calls round with the tags in the order of matching, and reports the time for each tag.
func rounds(b *testing.B, round func(f *Flow, tags []int32)) {
	for _, depth := range []int{1, 2, 6, 12, 26, 100, 10_000} {
		forward := make([]int32, depth)
		for i := range forward {
			forward[i] = int32(i)
		}
		reverse, shuffled := slices.Clone(forward), slices.Clone(forward)
		slices.Reverse(reverse)
		rand.New(rand.NewPCG(1, 2)).Shuffle(depth, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		for i, tags := range [][]int32{forward, reverse, shuffled} {
			b.Run(fmt.Sprint([]string{"forward", "reverse", "shuffled"}[i], "/", depth), func(b *testing.B) {
				memory := &slab.Memory{Heap: true}
				pool := slab.NewPool(memory, EnvelopeCost)
				f := New(2, 8<<20, &pool, memory, deafWire{})
				for b.Loop() {
					round(f, tags)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/message")
			})
		}
	}
}

// Each message's time includes getting, queueing and freeing a record.
func BenchmarkPosted(b *testing.B) {
	rounds(b, func(f *Flow, tags []int32) {
		for tag := range int32(len(tags)) {
			id, record := f.pool.Get()
			n := (*match.Node)(record)
			n.Key = match.Key{Source: 1, Tag: tag}
			f.Post(id, n)
		}
		for _, tag := range tags {
			id := f.Arrive(match.Key{Source: 1, Tag: tag}, EnvelopeCost)
			f.pool.Put(id, f.pool.At(id))
		}
	})
}

func BenchmarkUnexpected(b *testing.B) {
	rounds(b, func(f *Flow, tags []int32) {
		for tag := range int32(len(tags)) {
			id, record := f.pool.Get()
			(*match.Node)(record).Key = match.Key{Source: 1, Tag: tag}
			f.AddUnexpected(id, EnvelopeCost)
		}
		for _, tag := range tags {
			id := f.FindUnexpected(match.Key{Source: 1, Tag: tag})
			f.TakeUnexpected(id, EnvelopeCost)
			f.pool.Put(id, f.pool.At(id))
		}
	})
}
