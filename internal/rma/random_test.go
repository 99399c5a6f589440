package rma

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

var word = datatype.Basic(datatype.Signed, 8, 8)

// A pick is some words of an array, as a datatype and as a plain list.
type pick struct {
	indexes []int
	place   datatype.Place
}

// pickWords picks n of the first 3n words: side by side, in blocks that go up or down, or scattered.
func pickWords(random *rand.Rand, n int) (p pick) {
	length, shape := 1, random.IntN(4)
	if n%3 == 0 {
		length = 3
	}
	scattered := random.Perm(3 * n / length)
	starts := make([]int, n/length)
	for i := range starts {
		starts[i] = [...]int{i, 2 * i, 3 * (len(starts) - 1 - i), scattered[i]}[shape] * length
		for k := range length {
			p.indexes = append(p.indexes, starts[i]+k)
		}
	}
	p.place = must(must(datatype.IndexedBlock(length, starts, word)).Place(1))
	return p
}

func (p *pick) in(array []int64) datatype.Buffer { return p.place.Buffer(unsafe.Pointer(&array[0]), 0) }

// An epochKind opens and closes an epoch of every rank on every rank.
type epochKind struct{ open, close func(w *Window) }

var epochKinds = []epochKind{
	{func(w *Window) { check(w.Fence(false)) }, func(w *Window) { check(w.Fence(false)) }},
	{func(w *Window) { check(w.Post(w.group)); check(w.Start(w.group, false)) }, func(w *Window) { check(w.Complete()); check(w.Wait()) }},
	{func(w *Window) { check(w.LockAll(false)) }, func(w *Window) { check(w.UnlockAll()) }},
	{func(w *Window) { check(w.LockAll(true)) }, func(w *Window) { check(w.UnlockAll()) }},
}

// Each origin has a lane of its own in each target, of which it keeps a model. Its accumulates there keep their
// order with no flush between them.
func TestRandomAccessesAgreeWithAModel(t *testing.T) {
	const most, lane, rounds = 4500, 3*4500 + 5, 8
	codes := []op.Code{op.Sum, op.Bxor, op.Max, op.Replace, op.NoOp}
	everywhere(t, ranks*lane, func(world *comm.Comm, w *Window, _ []int64) {
		random, first := rand.New(rand.NewPCG(1, uint64(w.rank))), w.rank*lane
		models := make([][lane]int64, ranks)
		for round := range rounds {
			var got, want [][]int64
			epochKinds[round%len(epochKinds)].open(w)
			for rank := range ranks {
				model, verb := &models[rank], random.IntN(4)
				for range 1 + verb/2*2 {
					n, shift, code := 1+random.IntN([...]int{3, 40, 300, 300, 40, most}[random.IntN(6)]), random.IntN(5), codes[random.IntN(len(codes))]
					there, from, into := pickWords(random, n), pickWords(random, n), pickWords(random, n)
					operand, result, expected := make([]int64, 3*n), make([]int64, 3*n), make([]int64, 3*n)
					for i, index := range there.indexes {
						value, old := random.Int64(), model[shift+index]
						if operand[from.indexes[i]] = value; verb%2 == 1 {
							expected[into.indexes[i]] = old
						}
						if verb == 0 {
							model[shift+index] = value
						} else if verb > 1 {
							model[shift+index] = [...]int64{op.Sum: old + value, op.Bxor: old ^ value, op.Max: max(old, value), op.Replace: value, op.NoOp: old}[code]
						}
					}
					switch at := (Where{rank, first + shift, there.place}); verb {
					case 0:
						must(w.Put(from.in(operand), at, false))
					case 1:
						must(w.Get(into.in(result), at, false))
					case 2:
						must(w.Accumulate(from.in(operand), at, onWords(code), false))
					case 3:
						must(w.GetAccumulate(from.in(operand), into.in(result), at, onWords(code), false))
					}
					got, want = append(got, result), append(want, expected)
				}
			}
			epochKinds[round%len(epochKinds)].close(w)
			require(slices.EqualFunc(got, want, slices.Equal), "round %d fetched wrong words", round)
		}
		check(w.LockAll(false))
		for rank := range ranks {
			whole := make([]int64, lane)
			must(world.Engine().Wait(must(w.Get(words(whole), run(rank, first, lane), true))))
			require(slices.Equal(whole, models[rank][:]), "rank %d has wrong words", rank)
		}
		check(w.UnlockAll())
	})
}

// A pair with padding inside takes two runs, and no frame may end between them.
func TestPairsWithHolesStayWhole(t *testing.T) {
	type pair struct {
		value int16
		hole  uint16
		index int32
	}
	const n = 700
	short, integer := datatype.Basic(datatype.Signed, 2, 2), datatype.Basic(datatype.Signed, 4, 4)
	pairs := datatype.Pair(short, integer)
	value, index := pairs.Scalars()
	everywhere(t, n, func(_ *comm.Comm, w *Window, part []int64) {
		own, offered := unsafe.Slice((*pair)(unsafe.Pointer(&part[0])), n), make([]pair, n)
		for i := range own {
			own[i], offered[i] = pair{-1, 0xabcd, 9}, pair{int16((i + w.rank) % ranks), 0, int32(w.rank)}
		}
		check(w.Fence(false))
		for rank := range ranks {
			at := Where{rank, 0, must(pairs.Place(n))}
			must(w.Accumulate(must(pairs.Buffer(unsafe.Pointer(&offered[0]), 0, n)), at, must(NewOperation(op.MaxLoc, value, index, nil)), false))
		}
		check(w.Fence(true))
		for i, got := range own {
			require(got == pair{ranks - 1, 0xabcd, int32(ranks - 1 - i%ranks)}, "pair %d is %v", i, got)
		}
	})
}
