package rma

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/comm"
)

func (r *region) depth() int {
	if r == nil {
		return 0
	}
	return 1 + max(r.left.depth(), r.right.depth())
}

func TestOverlappingRegionsAgreeWithAList(t *testing.T) {
	const span = 200
	random, memory := rand.New(rand.NewPCG(1, 2)), make([]byte, 2*span)
	var tree *region
	var list []region // the newest first
	for range 5000 {
		start := random.IntN(span)
		if random.IntN(60) > len(list) {
			added := region{start: start, end: start + random.IntN(1<<random.IntN(7)), base: unsafe.Pointer(&memory[start]), priority: random.Uint32()}
			list = slices.Insert(list, 0, added)
			tree = tree.insert(&added)
		} else {
			i, found := slices.IndexFunc(list, func(r region) bool { return r.start == start }), false
			if tree, found = tree.remove(start); found != (i >= 0) {
				t.Fatalf("removing %d found %t", start, found)
			} else if found {
				list = slices.Delete(list, i, i+1)
			}
		}
		for offset := range span {
			base, room := tree.find(offset)
			holds := func(r region) bool { return r.start <= offset && offset < r.end && (room == 0 || r.end == offset+room) }
			if slices.ContainsFunc(list, holds) != (room > 0) || room > 0 && base != unsafe.Pointer(&memory[offset]) {
				t.Fatalf("offset %d has %d bytes at %p", offset, room, base)
			}
		}
	}
}

// Each call takes as many steps as the tree is deep. The usual depth is 37, and one of 100 has a chance below 1e-20.
func TestManyRegionsStayShallowInAnyOrder(t *testing.T) {
	const n, deepest = 30_000, 100
	shuffled := rand.New(rand.NewPCG(3, 4)).Perm(n)
	orders := []func(int) int{func(i int) int { return i }, func(i int) int { return n - 1 - i }, func(i int) int { return shuffled[i] }}
	setup{make: onHosts(0, 1)}.run(t, func(world *comm.Comm) {
		w := must(New(world, Config{Flavor: Dynamic, Unit: 8}))
		for k, order := range orders {
			part := make([]int64, n)
			for i := range n {
				check(w.Attach(unsafe.Pointer(&part[order(i)]), 8, 16*order(i)))
			}
			require(w.regions.depth() < deepest, "the depth is %d", w.regions.depth())
			check(w.Fence(false))
			for i := k; i < n; i += 100 {
				must(w.Put(words([]int64{int64(i)}), run(1-w.rank, 2*i, 1), false))
			}
			check(w.Fence(true))
			for i := range n {
				require(i%100 == k && part[i] == int64(i) || i%100 != k && part[i] == 0, "region %d has %d", i, part[i])
				if check(w.Detach(16 * orders[(k+1)%len(orders)](i))); i == n/2 {
					require(w.regions.depth() < deepest, "the depth is %d", w.regions.depth())
				}
			}
			require(w.regions == nil, "a region is left")
		}
		check(w.Free())
	})
}
