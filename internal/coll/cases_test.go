package coll

// Patterns that have broken other implementations.

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

type summing[T int16 | float64] struct{}

func (summing[T]) Combine(left, right unsafe.Pointer, count int) {
	op.Apply(op.Sum, unsafe.Slice((*T)(left), count), unsafe.Slice((*T)(right), count))
}

// underEach runs try under every algorithm of a kind.
func (m *member) underEach(k kind, try func() error) error {
	for _, a := range algorithms[k] {
		m.force(k, a)
		if err := try(); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
	return nil
}

func TestGathervOfNothingLeavesNoMessage(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		empty, err := datatype.Contiguous(0, datatype.Basic(datatype.Float, 8, 8))
		if err != nil {
			return err
		}
		many, err := empty.Buffer(nil, 0, 1000)
		if err != nil {
			return err
		}
		err = errors.Join(run(m.world, Gatherv(many, make([]datatype.Buffer, 3), 0)), run(m.world, Barrier()))
		if status, found, _ := m.engine.Iprobe(&m.world.local, engine.AnySource, engine.AnyTag); found {
			return fmt.Errorf("a stray message: %+v", status)
		}
		return err
	}, "SLUICE_ALGORITHMS=barrier=shared")
}

func TestSumOfShortsWrapsAtEveryCount(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		return m.underEach(allreduce, func() error {
			for _, count := range []int{1, 3, 4, 15, 16, 17, 63, 64, 65, 1537} {
				values := slices.Repeat([]int16{30000}, count)
				err := run(m.world, Allreduce(InPlace(), datatype.Values(values), Op{Size: 2, Func: summing[int16]{}}))
				if err != nil || slices.Min(values) != 90000-65536 || slices.Max(values) != 90000-65536 {
					return errors.Join(err, fmt.Errorf("got %v", values))
				}
			}
			return nil
		})
	})
}

func TestFloatSumHasTheSameBitsEverywhere(t *testing.T) {
	const size, count = 7, 500
	dice := rand.New(rand.NewPCG(4, 5))
	var x [size][count]float64
	var want [count]float64
	for i := range count {
		for rank := range size {
			x[rank][i] = math.Ldexp(dice.NormFloat64(), dice.IntN(40))
		}
		want[i] = ((x[0][i] + x[1][i]) + (x[2][i] + x[3][i])) + ((x[4][i] + x[5][i]) + x[6][i])
	}
	runJob(t, size, func(m *member) error {
		return m.underEach(allreduce, func() error {
			got := make([]float64, count)
			err := run(m.world, Allreduce(datatype.Values(x[m.rank][:]), datatype.Values(got), Op{Size: word, Func: summing[float64]{}}))
			if err == nil && !slices.Equal(got, want[:]) {
				return errors.New("the sum has other bits than the tree gives")
			}
			return err
		})
	})
}

// gapped is a user's operation on elements that have a word 16 bytes before their origin and one 8 after.
type gapped struct{ extent int }

func (g gapped) Combine(left, right unsafe.Pointer, count int) {
	for i := range count {
		for _, offset := range []int{-16, 8} {
			r := (*uint64)(unsafe.Add(right, i*g.extent+offset))
			*r = scramble(*(*uint64)(unsafe.Add(left, i*g.extent+offset)), *r)
		}
	}
}

func TestUserOperationGetsItsOwnLayout(t *testing.T) {
	for _, extent := range []int{40, -40} {
		pair, err := datatype.IndexedBlock(1, []int{-2, 1}, datatype.Basic(datatype.Float, word, word))
		if err != nil {
			t.Fatal(err)
		}
		if pair, err = datatype.Resized(pair, -16, extent); err != nil {
			t.Fatal(err)
		}
		view := func(base unsafe.Pointer, count int) datatype.Buffer {
			b, _ := pair.Buffer(base, 0, count)
			return b
		}
		const count = 2000
		user := Op{Size: 2 * word, Func: gapped{extent}, Shape: &Shape{extent, pair.TrueLower(), pair.TrueExtent(), view}}
		runJob(t, 3, func(m *member) error {
			return m.underEach(allreduce, func() error {
				memory := make([]uint64, 10*count+10)
				data := view(unsafe.Pointer(&memory[5*count+5]), count)
				var f fixture
				f.fill(data, m.rank, 0)
				f.wants = []content{{data, func(i int) uint64 { return treeOf(0, m.size, i) }}}
				return perform(m.world, blockingForm, Allreduce(InPlace(), data, user), f.reset, f.verify)
			})
		})
	}
}

// The model's own estimate must be smooth, or no choice that it makes can be.
func TestSmallCallsCostAboutTheSameAtNeighbouringRankCounts(t *testing.T) {
	for _, k := range []kind{barrier, bcast, gather, allgather, alltoall, reduce, allreduce, scan} {
		for _, cores := range []int{2, 16, 1024} {
			last := never
			for size := 17; size <= 260; size++ {
				var b builder
				b.geometry = geometry{size: size, crowding: max(1, float64(size)/float64(cores)), bank: bankBytes(size), mailbox: unitBytes}
				b.Call = trial{kind: k, count: 1, element: 1, plain: true}.stage(intra(0, size), &fixture{shapesOnly: true})
				if err := b.prepare(&b.geometry); err != nil {
					t.Fatal(err)
				}
				cost := b.choose(nil, nil).cost(&b)
				if cost > 1.25*last && (size > 2*cores || size <= cores) {
					t.Errorf("%v on %d cores: %.0f ns at %d ranks, after %.0f", k, cores, cost, size, last)
				}
				last = cost
			}
		}
	}
}
