package face

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A construction is the call of a constructor, with its arrays still in the program's memory.
type construction struct {
	combiner datatype.Combiner
	large    bool
	old      *Datatype // nil for a struct
	olds     List      // of a struct

	// The numbers of the recipe, in their order. Slices here would move what they refer to onto the heap.
	scalars       [3]int
	lists         [3]List
	order         int // of a subarray
	given, listed int // how many of the scalars and of the lists there are
}

func (c *construction) numbers() int {
	return c.given + c.listed*c.lists[0].length + flag(c.combiner == datatype.CombinerSubarray)
}

// Estimates of what a datatype keeps reachable: itself, and at most for each number, with the block that it stands for.
const datatypeBytes, numberBytes = 800, 56

// run returns a spare that the same call has made, or else a new datatype.
func (c *construction) run() (t *Datatype, err error) {
	sum, n := hash(c.combiner), c.numbers()
	if n < largestSpare/numberBytes {
		sum = sum.with(int(addressOf(c.old))).with(c.scalars[0]).with(c.scalars[1]).with(c.scalars[2]).with(c.order).withList(c.olds)
		for i := range c.listed {
			sum = sum.withList(c.lists[i])
		}
		if t, h := datatypes.reuse(sum); t != nil {
			// A reduction's function can set an attribute on a type that the program has freed.
			if c.made(t, n) && t.attributes.Empty() {
				t.revive(h)
				return t, nil
			}
			datatypes.end(h, t)
		}
	}
	err = goruntime.NewError(func() (err error) {
		if t, err = c.build(n); err == nil {
			datatypes.keep(t.handle, sum, t.bytes)
		}
		return err
	})
	return t, err
}

// made reports whether the same call, of n numbers, has made t.
func (c *construction) made(t *Datatype, n int) bool {
	recipe := t.Recipe()
	rest := recipe.Numbers
	if recipe.Combiner != c.combiner || t.large != c.large || len(rest) != n || !slices.Equal(c.scalars[:c.given], rest[:c.given]) {
		return false
	}
	rest = rest[c.given:]
	for _, l := range c.lists[:c.listed] {
		for i, value := range rest[:l.length] {
			if l.at(i).get() != value {
				return false
			}
		}
		rest = rest[l.length:]
	}
	for i, old := range t.olds {
		if old != c.oldAt(i) {
			return false
		}
	}
	return len(rest) == 0 || rest[0] == c.order
}

// oldAt returns nil for a bad handle.
func (c *construction) oldAt(i int) *Datatype {
	if c.old != nil {
		return c.old
	}
	return datatypes.find(c.olds.at(i).handle())
}

func (c *construction) build(n int) (_ *Datatype, err error) {
	for _, l := range c.lists[:c.listed] {
		l.touch()
	}
	t := &Datatype{large: c.large, made: datatypes.spares.reuses.Load(), bytes: datatypeBytes + min(n, largestSpare)*numberBytes}
	numbers := append(slices.Grow(t.room.numbers[:0], n), c.scalars[:c.given]...)
	for _, l := range c.lists[:c.listed] {
		l.read(numbers[len(numbers):][:l.length])
		numbers = numbers[:len(numbers)+l.length]
	}
	if len(numbers) < n {
		numbers = append(numbers, c.order)
	}
	count := c.olds.length + flag(c.old != nil)
	types := slices.Grow(t.room.types[:0], count)
	t.olds = slices.Grow(t.room.olds[:0], count)
	for i := range count {
		old := c.oldAt(i)
		if old == nil {
			return nil, blame("types", datatypes.invalid(c.olds.at(i).handle()))
		}
		t.olds, types, t.bytes = append(t.olds, old), append(types, old.Type), min(t.bytes+old.bytes, spareBytes)
	}
	if t.Type, err = datatype.Make(datatype.Recipe{Combiner: c.combiner, Numbers: numbers, Types: types}); err != nil {
		return nil, err
	}
	return t.register()
}

// set takes the arguments. All lists have one length.
func (c *construction) set(scalars []int, lists ...List) {
	c.given, c.listed = copy(c.scalars[:], scalars), copy(c.lists[:], lists)
}

func derive(combiner datatype.Combiner, large bool, old *Datatype, scalars []int, lists ...List) (*Datatype, error) {
	c := construction{combiner: combiner, large: large, old: old}
	c.set(scalars, lists...)
	return c.run()
}

// derived returns a function that gives a handle to the result of a rare constructor, which never becomes a spare.
func derived(large bool, old *Datatype) func(*datatype.Type, error) (*Datatype, error) {
	return func(inner *datatype.Type, err error) (*Datatype, error) {
		if err != nil {
			return nil, err
		}
		return (&Datatype{Type: inner, large: large, olds: []*Datatype{old}, made: datatypes.spares.reuses.Load(), bytes: spareBytes}).register()
	}
}

func TypeContiguous(large bool, count int, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerContiguous, large, old, []int{count})
}

func TypeVector(large bool, count, length, stride int, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerVector, large, old, []int{count, length, stride})
}

func TypeCreateHvector(large bool, count, length, stride int, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerHvector, large, old, []int{count, length, stride})
}

func TypeIndexed(large bool, count int, lengths, displacements List, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerIndexed, large, old, []int{count}, lengths, displacements)
}

func TypeCreateHindexed(large bool, count int, lengths, displacements List, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerHindexed, large, old, []int{count}, lengths, displacements)
}

func TypeCreateIndexedBlock(large bool, count, length int, displacements List, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerIndexedBlock, large, old, []int{count, length}, displacements)
}

func TypeCreateHindexedBlock(large bool, count, length int, displacements List, old *Datatype) (*Datatype, error) {
	return derive(datatype.CombinerHindexedBlock, large, old, []int{count, length}, displacements)
}

func TypeCreateStruct(large bool, count int, lengths, displacements, olds List) (*Datatype, error) {
	c := construction{combiner: datatype.CombinerStruct, large: large, olds: olds}
	c.set([]int{count}, lengths, displacements)
	return c.run()
}

func TypeCreateResized(large bool, old *Datatype, lower, extent int) (*Datatype, error) {
	return derive(datatype.CombinerResized, large, old, []int{lower, extent})
}

func TypeDup(old *Datatype) (*Datatype, error) {
	t, err := derive(datatype.CombinerDup, false, old, nil)
	if err != nil {
		return nil, err
	}
	if old.committed.Load() {
		t.commit()
	}
	if old.attributes.Empty() {
		return t, nil
	}
	err = goruntime.NewError(func() error {
		err := old.attributes.CopyTo(old, &t.attributes)
		if err != nil {
			t.attributes.Discard(t)
			t.release()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

var (
	orders        = enum[int]{"MPI_ORDER_C": datatype.OrderC, "MPI_ORDER_FORTRAN": datatype.OrderFortran}
	distributions = enum[int]{
		"MPI_DISTRIBUTE_NONE": datatype.DistributeNone, "MPI_DISTRIBUTE_BLOCK": datatype.DistributeBlock,
		"MPI_DISTRIBUTE_CYCLIC": datatype.DistributeCyclic,
	}
)

// A constant that is no order or distribution becomes -1 below, which the constructor refuses.

func TypeCreateSubarray(large bool, dimensions int, sizes, subsizes, starts List, order int, old *Datatype) (*Datatype, error) {
	c := construction{combiner: datatype.CombinerSubarray, large: large, old: old, order: slices.Index(abi.orders[:], order)}
	c.set([]int{dimensions}, sizes, subsizes, starts)
	return c.run()
}

func TypeCreateDarray(large bool, ranks, rank, _ int, sizes, kinds, blockSizes, grid []int, order int, old *Datatype) (*Datatype, error) {
	for d := range kinds {
		kinds[d] = slices.Index(abi.distributions[:], kinds[d])
		if blockSizes[d] == abi.defaultBlockSize {
			blockSizes[d] = datatype.DefaultBlockSize
		}
	}
	return derived(large, old)(datatype.Darray(ranks, rank, sizes, kinds, blockSizes, grid, slices.Index(abi.orders[:], order), old.Type))
}
