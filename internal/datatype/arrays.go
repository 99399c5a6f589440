package datatype

import (
	"iter"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// The orders in which an array's elements are stored.
const (
	OrderC       = iota // the last index varies fastest
	OrderFortran        // the first does
)

// The ways to deal one dimension of an array to processes.
const (
	DistributeNone = iota
	DistributeBlock
	DistributeCyclic
)

// DefaultBlockSize asks a distribution for its usual block size.
const DefaultBlockSize = -1 << 63

func checkArray(sizes []int, order, depth int) error {
	if len(sizes) == 0 || len(sizes) > MaxDepth-depth {
		return fault.New(fault.Argument, "the array has %d dimensions; from 1 to %d are allowed", len(sizes), MaxDepth-depth)
	}
	if order != OrderC && order != OrderFortran {
		return fault.New(fault.Argument, "the order must be MPI_ORDER_C or MPI_ORDER_FORTRAN")
	}
	for d, size := range sizes {
		if size < 0 {
			return fault.New(fault.Argument, "dimension %d has size %d; it must not be negative", d, size)
		}
	}
	return nil
}

// dimensions yields them from the fastest varying to the slowest.
func dimensions(count, order int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := range count {
			if order == OrderC {
				d = count - 1 - d
			}
			if !yield(d) {
				return
			}
		}
	}
}

// array builds part of an array, with the bounds of the whole. The function part returns what is taken
// from dimension d, given what is taken at one of its indexes and the stride between them.
func array(sizes []int, order int, old *Type, part func(d int, s shape, stride int) shape) shape {
	s, stride := old.shape, old.Extent()
	for d := range dimensions(len(sizes), order) {
		s, stride = part(d, s, stride), product(stride, sizes[d])
	}
	return s.resized(0, stride)
}

// Subarray returns the box of subsizes elements at starts, in an array of sizes elements.
func Subarray(sizes, subsizes, starts []int, order int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerSubarray, slices.Concat([]int{len(sizes)}, sizes, subsizes, starts, []int{order}), []*Type{old}})
}

func subarray(sizes, subsizes, starts []int, order int, old *Type) (shape, error) {
	if err := checkArray(sizes, order, old.depth); err != nil {
		return shape{}, err
	}
	for d, size := range sizes {
		if subsizes[d] < 0 || starts[d] < 0 || subsizes[d] > size-starts[d] {
			return shape{}, fault.New(fault.Argument, "in dimension %d, %d elements from index %d do not lie within its %d",
				d, subsizes[d], starts[d], size)
		}
	}
	return array(sizes, order, old, func(d int, s shape, stride int) shape {
		return s.times(subsizes[d], stride).at(product(starts[d], stride))
	}), nil
}

// Darray returns one rank's share of an array of sizes elements, dealt to a row-major grid of ranks.
func Darray(ranks, rank int, sizes, distributions, blockSizes, grid []int, order int, old *Type) (*Type, error) {
	numbers := slices.Concat([]int{ranks, rank, len(sizes)}, sizes, distributions, blockSizes, grid, []int{order})
	return Make(Recipe{CombinerDarray, numbers, []*Type{old}})
}

func darray(ranks, rank int, sizes, distributions, blockSizes, grid []int, order int, old *Type) (shape, error) {
	if err := checkArray(sizes, order, old.depth); err != nil {
		return shape{}, err
	}
	coordinates, err := gridCoordinates(ranks, rank, grid)
	if err != nil {
		return shape{}, err
	}
	blocks := make([]int, len(sizes))
	for d, size := range sizes {
		if blocks[d], err = blockSize(d, size, distributions[d], blockSizes[d], grid[d]); err != nil {
			return shape{}, err
		}
	}
	return array(sizes, order, old, func(d int, s shape, stride int) shape {
		return dealt(s, stride, sizes[d], blocks[d], coordinates[d], grid[d])
	}), nil
}

func gridCoordinates(ranks, rank int, grid []int) ([]int, error) {
	if rank < 0 || rank >= ranks {
		return nil, fault.New(fault.Rank, "the rank is %d; it must be at least 0 and below the size, %d", rank, ranks)
	}
	coordinates, total := make([]int, len(grid)), 1
	for d := range dimensions(len(grid), OrderC) {
		if grid[d] < 1 {
			return nil, fault.New(fault.Argument, "dimension %d has %d processes; it needs at least 1", d, grid[d])
		}
		coordinates[d], rank, total = rank%grid[d], rank/grid[d], product(total, grid[d])
	}
	if total != ranks {
		return nil, fault.New(fault.Argument, "a grid of %v processes must have the given size, %d", grid, ranks)
	}
	return coordinates, nil
}

// blockSize turns each distribution into a cyclic one, and returns its block size.
func blockSize(d, size, distribution, given, processes int) (int, error) {
	share := max(1, (size-1)/processes+1)
	switch {
	case distribution == DistributeNone:
		return max(1, size), nil
	case distribution != DistributeBlock && distribution != DistributeCyclic:
		return 0, fault.New(fault.Argument, "the distribution of dimension %d must be block, cyclic or none", d)
	case given == DefaultBlockSize && distribution == DistributeBlock:
		return share, nil
	case given == DefaultBlockSize:
		return 1, nil
	case given < 1:
		return 0, fault.New(fault.Argument, "dimension %d has block size %d; it must be positive or the default", d, given)
	case distribution == DistributeBlock && given < share:
		return 0, fault.New(fault.Argument, "%d blocks of %d do not cover the %d elements of dimension %d",
			processes, given, size, d)
	}
	return given, nil
}

// dealt returns the blocks of one dimension that fall to a process, when they are dealt in turn.
func dealt(s shape, stride, size, block, process, processes int) shape {
	whole := size / block
	mine := (whole + processes - 1 - process) / processes
	var u union
	if mine > 0 {
		blockStride := product(block, stride)
		u.add(s.times(block, stride).times(mine, product(processes, blockStride)).at(product(process, blockStride)))
	}
	if whole%processes == process {
		u.add(s.times(size%block, stride).at(product(whole*block, stride)))
	}
	return u.shape()
}
