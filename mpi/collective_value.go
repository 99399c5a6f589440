package mpi

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// A rank that cannot encode its value still takes part, with no bytes, so that no one waits for ever.

// BcastValue returns the root's value on every rank.
//
// Like every Value collective, it takes one value of any type. One without pointers travels as its bytes,
// as fast as in a slice. One with pointers travels by the rules of [SendValue]; if it cannot be encoded,
// its sender and those who were to get it have [ErrType].
func BcastValue[T any](c *Comm, value T, root int) (T, error) {
	if !hasPointers[T]() {
		return withOne(value, func(one []T) error { return Bcast(c, one, root) })
	}
	return bcastEncoded(c, value, nil, root)
}

// bcastEncoded sends no value if the root failed to make one.
func bcastEncoded[T any](c *Comm, value T, failure error, root int) (T, error) {
	if err := c.usable(); err != nil {
		return value, err
	}
	var encoded []byte
	if c.core.IsRoot(root) && failure == nil {
		encoded, failure = encodeValue(value)
	}
	encoded, err := BcastNew(c, encoded, root)
	if err = cmp.Or(failure, err); err != nil || c.core.IsRoot(root) || !c.hasShare(root) {
		return value, err
	}
	return decodeFrom[T](encoded, root)
}

// GatherValue returns at the root the value of every rank. Other ranks get nil.
func GatherValue[T any](c *Comm, value T, root int) ([]T, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if !hasPointers[T]() {
		return gatherOne(c, value, root)
	}
	encoded, failure := encodeValue(value)
	parts, err := GatherNew(c, encoded, root)
	return decodeAll[T](parts, cmp.Or(failure, err))
}

// ScatterValue returns at rank i the root's values[i]. Other ranks may give nil.
func ScatterValue[T any](c *Comm, values []T, root int) (value T, err error) {
	if !hasPointers[T]() {
		return scatterOne(c, values, root)
	}
	if err := c.usable(); err != nil {
		return value, err
	}
	var parts [][]byte
	var failure error
	if c.core.IsRoot(root) {
		parts, failure = encodeAll(values)
	}
	encoded, err := ScatterNew(c, parts, root)
	if err = cmp.Or(failure, err); err != nil || !c.hasShare(root) {
		return value, err
	}
	return decodeFrom[T](encoded, root)
}

// AllgatherValue returns the value of every rank.
func AllgatherValue[T any](c *Comm, value T) ([]T, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if !hasPointers[T]() {
		return allgatherOne(c, value)
	}
	encoded, failure := encodeValue(value)
	parts, err := AllgatherNew(c, encoded)
	return decodeAll[T](parts, cmp.Or(failure, err))
}

// AlltoallValue sends values[j] to rank j, and returns what each rank sent to the caller.
func AlltoallValue[T any](c *Comm, values []T) ([]T, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if !hasPointers[T]() {
		return alltoallOne(c, values)
	}
	encoded, failure := encodeAll(values)
	parts, err := AlltoallNew(c, encoded)
	return decodeAll[T](parts, cmp.Or(failure, err))
}

// ReduceValue is [AllreduceValue] with the result at the root alone. Other ranks get the zero value.
func ReduceValue[T any](c *Comm, value T, op Op[T], root int) (result T, err error) {
	if err := c.canReduce(op != nil); err != nil {
		return result, err
	}
	if hasPointers[T]() {
		values, err := GatherValue(c, value, root)
		return fold(values, op), err
	}
	value, err = withOne(value, func(one []T) error { return Reduce(c, one, one, op, root) })
	if c.core.IsRoot(root) {
		result = value
	}
	return result, err
}

// AllreduceValue returns the values of all ranks combined by op, which gets slices of one element:
//
//	total, err := mpi.AllreduceValue(world, local, mpi.Sum)
//
// Values with pointers are gathered and combined on one rank, where op may reuse the memory of right.
func AllreduceValue[T any](c *Comm, value T, op Op[T]) (result T, err error) {
	if err := c.canReduce(op != nil); err != nil {
		return result, err
	}
	switch {
	case c.core.IsInter():
		values, err := AllgatherValue(c, value)
		return fold(values, op), err
	case hasPointers[T]():
		result, err = ReduceValue(c, value, op, 0)
		return bcastEncoded(c, result, err, 0)
	}
	return withOne(value, func(one []T) error { return Allreduce(c, one, one, op) })
}

// ScanValue is [AllreduceValue] over ranks 0 to the caller's own.
func ScanValue[T any](c *Comm, value T, op Op[T]) (T, error) {
	if hasPointers[T]() {
		return scanEncoded(c, value, op, 0)
	}
	return withOne(value, func(one []T) error { return Scan(c, one, one, op) })
}

// ExscanValue is [AllreduceValue] over the ranks below the caller's own. Rank 0 gets the zero value, so
// with [Sum] it turns each rank's count into its offset.
func ExscanValue[T any](c *Comm, value T, op Op[T]) (result T, err error) {
	if hasPointers[T]() {
		return scanEncoded(c, value, op, 1)
	}
	value, err = withOne(value, func(one []T) error { return Exscan(c, one, one, op) })
	if err == nil && c.Rank() > 0 {
		result = value
	}
	return result, err
}

// scanEncoded gives each rank the combination that ends lag ranks below it.
func scanEncoded[T any](c *Comm, value T, op Op[T], lag int) (result T, err error) {
	if err := c.canReduce(op != nil); err != nil {
		return result, err
	}
	if c.core.IsInter() {
		return result, fault.New(fault.Comm, "a scan needs one group, and an intercommunicator has two; merge it first")
	}
	encoded, failure := encodeValue(value)
	parts, err := GatherNew(c, encoded, 0)
	if failure = cmp.Or(failure, err); failure == nil {
		failure = encodePrefixes(parts, op)
	}
	if failure != nil {
		parts = make([][]byte, len(parts))
	}
	encoded, err = ScatterNew(c, append(make([][]byte, lag), parts...)[:len(parts)], 0)
	if err = cmp.Or(failure, err); err != nil || c.Rank() < lag {
		return result, err
	}
	return decodeFrom[T](encoded, 0)
}

// encodePrefixes replaces each encoded value by the tree over it and those before it. A left operand
// serves many nodes, and op may make right share its memory, so each node decodes its own.
func encodePrefixes[T any](parts [][]byte, op Op[T]) error {
	for distance := 1; distance < len(parts); distance *= 2 {
		for rank := range parts {
			if rank&distance == 0 {
				continue
			}
			before := rank&^(distance-1) - 1
			left, leftErr := decodeFrom[T](parts[before], before)
			right, err := decodeFrom[T](parts[rank], rank)
			if err = cmp.Or(leftErr, err); err != nil {
				return err
			}
			if parts[rank], err = encodeValue(fold([]T{left, right}, op)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Comm) canReduce(haveOp bool) error {
	if !haveOp {
		return errNoOp
	}
	return c.usable()
}

// fold combines the values along the tree that every reduction follows, and overwrites them.
func fold[T any](values []T, op Op[T]) (result T) {
	n := len(values)
	if n == 0 {
		return result
	}
	if n > 1 {
		half := 1 << (bits.Len(uint(n-1)) - 1)
		fold(values[:half], op)
		fold(values[half:], op)
		op(values[half-1:half], values[n-1:])
	}
	return values[n-1]
}

func encodeAll[T any](values []T) (parts [][]byte, failure error) {
	parts = make([][]byte, len(values))
	for i, value := range values {
		var err error
		parts[i], err = encodeValue(value)
		failure = cmp.Or(failure, err)
	}
	return parts, failure
}

func decodeAll[T any](parts [][]byte, err error) ([]T, error) {
	if err != nil || parts == nil {
		return nil, err
	}
	values := make([]T, len(parts))
	for rank, part := range parts {
		if values[rank], err = decodeFrom[T](part, rank); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func decodeFrom[T any](encoded []byte, rank int) (value T, err error) {
	if len(encoded) == 0 {
		return value, fault.New(fault.Type, "rank %d had no value to send; its own error says why", rank)
	}
	if value, err = decodeValue[T](encoded); err != nil {
		err = fmt.Errorf("from rank %d: %w", rank, err)
	}
	return value, err
}
