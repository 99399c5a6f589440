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

// Subarray returns the box of subsizes elements at starts, in an array of sizes elements.
func Subarray(sizes, subsizes, starts []int, order int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerSubarray, slices.Concat([]int{len(sizes)}, sizes, subsizes, starts, []int{order}), []*Type{old}})
}

// subarray and darray turn old's shape into part of an array, with the bounds of the whole.
func (s *shape) subarray(sizes, subsizes, starts []int, order int, old *Type) error {
	if err := checkArray(sizes, order, old.depth); err != nil {
		return err
	}
	for d, size := range sizes {
		if subsizes[d] < 0 || starts[d] < 0 || subsizes[d] > size-starts[d] {
			return fault.New(fault.Argument, "in dimension %d, %d elements from index %d do not lie within its %d",
				d, subsizes[d], starts[d], size)
		}
	}
	stride := old.Extent()
	for d := range dimensions(len(sizes), order) {
		s.repeat(subsizes[d], stride)
		s.displace(product(starts[d], stride))
		stride = product(stride, sizes[d])
	}
	s.resize(0, stride)
	return nil
}

// Darray returns one rank's share of an array of sizes elements, dealt to a row-major grid of ranks.
func Darray(ranks, rank int, sizes, distributions, blockSizes, grid []int, order int, old *Type) (*Type, error) {
	numbers := slices.Concat([]int{ranks, rank, len(sizes)}, sizes, distributions, blockSizes, grid, []int{order})
	return Make(Recipe{CombinerDarray, numbers, []*Type{old}})
}

func (s *shape) darray(ranks, rank int, sizes, distributions, blockSizes, grid []int, order int, old *Type) error {
	if err := checkArray(sizes, order, old.depth); err != nil {
		return err
	}
	coordinates, err := gridCoordinates(ranks, rank, grid)
	if err != nil {
		return err
	}
	blocks := make([]int, len(sizes))
	for d, size := range sizes {
		if blocks[d], err = blockSize(d, size, distributions[d], blockSizes[d], grid[d]); err != nil {
			return err
		}
	}
	stride := old.Extent()
	for d := range dimensions(len(sizes), order) {
		*s, stride = dealt(*s, stride, sizes[d], blocks[d], coordinates[d], grid[d]), product(stride, sizes[d])
	}
	s.resize(0, stride)
	return nil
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
		blocks, blockStride := s, product(block, stride)
		blocks.repeat(block, stride)
		blocks.repeat(mine, product(processes, blockStride))
		blocks.displace(product(process, blockStride))
		u.add(&blocks)
	}
	if whole%processes == process {
		s.repeat(size%block, stride)
		s.displace(product(whole*block, stride))
		u.add(&s)
	}
	return u.shape()
}
