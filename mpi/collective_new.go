package mpi

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// BcastNew returns the root's buf on every rank, whatever its length. Other ranks may give nil.
// The root gets its own slice back.
func BcastNew[T any](c *Comm, buf []T, root int) ([]T, error) {
	if err := ready[T](c, "BcastValue"); err != nil {
		return nil, err
	}
	length, err := withOne(len(buf), func(one []int) error { return Bcast(c, one, root) })
	if err != nil {
		return nil, err
	}
	if !c.core.IsRoot(root) && c.hasShare(root) {
		buf = make([]T, length)
	}
	return buf, Bcast(c, buf, root)
}

// GatherNew returns at the root the in of every rank, whatever their lengths. Other ranks get nil.
func GatherNew[T any](c *Comm, in []T, root int) ([][]T, error) {
	if err := ready[T](c, "GatherValue"); err != nil {
		return nil, err
	}
	lengths, err := gatherOne(c, len(in), root)
	if err != nil {
		return nil, err
	}
	out := newParts[T](lengths)
	return out, Gatherv(c, in, out, root)
}

// ScatterNew returns at rank i a copy of the root's in[i], whatever its length. Other ranks may give nil.
func ScatterNew[T any](c *Comm, in [][]T, root int) ([]T, error) {
	if err := ready[T](c, "ScatterValue"); err != nil {
		return nil, err
	}
	// The root tells the others of its mistake, or they would wait for ever.
	var mistake error
	lengths := lengthsOf(in)
	if c.core.IsRoot(root) {
		if mistake = checkParts("in", len(in), c.core.PeerSize()); mistake != nil {
			lengths = slices.Repeat([]int{-1}, c.core.PeerSize())
		}
	}
	length, err := scatterOne(c, lengths, root)
	if err = cmp.Or(mistake, err); err != nil {
		return nil, err
	}
	if length < 0 {
		return nil, fault.New(fault.Count, "the root, rank %d, did not give one part for each of %d ranks", root, c.Size())
	}
	out := make([]T, length)
	return out, Scatterv(c, in, out, root)
}

// AllgatherNew returns the in of every rank, whatever their lengths.
func AllgatherNew[T any](c *Comm, in []T) ([][]T, error) {
	if err := ready[T](c, "AllgatherValue"); err != nil {
		return nil, err
	}
	lengths, err := allgatherOne(c, len(in))
	if err != nil {
		return nil, err
	}
	out := newParts[T](lengths)
	return out, Allgatherv(c, in, out)
}

// AlltoallNew sends in[j] to rank j, and returns what each rank sent to the caller, whatever the lengths.
func AlltoallNew[T any](c *Comm, in [][]T) ([][]T, error) {
	if err := ready[T](c, "AlltoallValue"); err != nil {
		return nil, err
	}
	lengths, err := alltoallOne(c, lengthsOf(in))
	if err != nil {
		return nil, err
	}
	out := newParts[T](lengths)
	return out, Alltoallv(c, in, out)
}

// NeighborAllgatherNew sends in to each destination, and returns what each source sent, whatever the lengths.
func NeighborAllgatherNew[T any](c *Comm, in []T) ([][]T, error) {
	n, err := neighborhood[T](c)
	if err != nil {
		return nil, err
	}
	return NeighborAlltoallNew(c, slices.Repeat([][]T{in}, len(n.Destinations)))
}

// NeighborAlltoallNew sends in[i] to destination i, and returns what each source sent, whatever the lengths.
func NeighborAlltoallNew[T any](c *Comm, in [][]T) ([][]T, error) {
	n, err := neighborhood[T](c)
	if err != nil {
		return nil, err
	}
	if err := checkParts("in", len(in), len(n.Destinations)); err != nil {
		return nil, err
	}
	lengths := make([]int, len(n.Sources))
	if err := NeighborAlltoall(c, lengthsOf(in), lengths); err != nil {
		return nil, err
	}
	out := newParts[T](lengths)
	return out, NeighborAlltoallv(c, in, out)
}

func lengthsOf[T any](parts [][]T) []int {
	lengths := make([]int, len(parts))
	for i, part := range parts {
		lengths[i] = len(part)
	}
	return lengths
}

// newParts cuts one allocation into parts. Appending to a part does not touch the next.
func newParts[T any](lengths []int) [][]T {
	if lengths == nil {
		return nil
	}
	total := 0
	for _, n := range lengths {
		total += n
	}
	parts, rest := make([][]T, len(lengths)), make([]T, total)
	for i, n := range lengths {
		parts[i], rest = rest[:n:n], rest[n:]
	}
	return parts
}

// The functions below move one value without pointers for each rank. The communicator is usable.

func gatherOne[T any](c *Comm, value T, root int) (out []T, err error) {
	if c.core.IsRoot(root) {
		out = make([]T, c.core.PeerSize())
	}
	_, err = withOne(value, func(one []T) error { return Gather(c, one, out, root) })
	return out, err
}

func scatterOne[T any](c *Comm, values []T, root int) (T, error) {
	var zero T
	return withOne(zero, func(one []T) error { return Scatter(c, values, one, root) })
}

func allgatherOne[T any](c *Comm, value T) ([]T, error) {
	out := make([]T, c.core.PeerSize())
	_, err := withOne(value, func(one []T) error { return Allgather(c, one, out) })
	return out, err
}

func alltoallOne[T any](c *Comm, values []T) ([]T, error) {
	if err := checkParts("in", len(values), c.core.PeerSize()); err != nil {
		return nil, err
	}
	out := make([]T, len(values))
	return out, Alltoall(c, values, out)
}
