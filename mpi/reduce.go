package mpi

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Reduce is [Allreduce] with the result at the root alone. Other ranks may give a nil out.
func Reduce[T any](c *Comm, in, out []T, op Op[T], root int) error {
	return c.run(reduce(c, in, out, op, root))
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, in, out []T, op Op[T], root int) Request {
	return c.start(reduce(c, in, out, op, root))
}

// ReduceInit returns an inactive persistent request for [Reduce].
func ReduceInit[T any](c *Comm, in, out []T, op Op[T], root int) Request {
	return c.prepare(reduce(c, in, out, op, root))
}

func reduce[T any](c *Comm, in, out []T, op Op[T], root int) (coll.Call, error) {
	how, err := reduction(c, op, "ReduceValue")
	switch {
	case err != nil:
		return coll.Call{}, err
	case !c.core.IsRoot(root):
		return coll.Reduce(bytesOf(in), datatype.Buffer{}, how, root), nil
	case !c.hasShare(root):
		return coll.Reduce(datatype.Buffer{}, bytesOf(out), how, root), nil
	}
	operand, err := operandOf(c, in, out)
	return coll.Reduce(operand, bytesOf(out), how, root), err
}

// Allreduce sets out[i], on every rank, to the in[i] of all ranks combined by op, in rank order. For a
// given number of ranks the result has the same bits on every rank and in every run. In place, in is out.
func Allreduce[T any](c *Comm, in, out []T, op Op[T]) error {
	// Describing the call would take as long as a short one does, so the common case skips that.
	if len(in) == len(out) && op != nil && sizeOf[T]() > 0 && !hasPointers[T]() && c.usable() == nil {
		operand, result := bytesOf(in), bytesOf(out)
		if team, err := c.core.Team(); err == nil && (spanOf(operand).shared(spanOf(result)) == 0 || operand == result && !c.core.IsInter()) {
			return team.Allreduce(operand, result, coll.Op{Size: sizeOf[T](), Func: combiner[T](op)})
		}
	}
	return c.run(allreduce(c, in, out, op))
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.start(allreduce(c, in, out, op))
}

// AllreduceInit returns an inactive persistent request for [Allreduce].
func AllreduceInit[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.prepare(allreduce(c, in, out, op))
}

func allreduce[T any](c *Comm, in, out []T, op Op[T]) (coll.Call, error) {
	how, err := reduction(c, op, "AllreduceValue")
	if err != nil {
		return coll.Call{}, err
	}
	operand, err := operandOf(c, in, out)
	return coll.Allreduce(operand, bytesOf(out), how), err
}

// Scan is [Allreduce] over ranks 0 to the caller's own.
func Scan[T any](c *Comm, in, out []T, op Op[T]) error {
	return c.run(scan(c, in, out, op))
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.start(scan(c, in, out, op))
}

// ScanInit returns an inactive persistent request for [Scan].
func ScanInit[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.prepare(scan(c, in, out, op))
}

func scan[T any](c *Comm, in, out []T, op Op[T]) (coll.Call, error) {
	how, err := reduction(c, op, "ScanValue")
	if err != nil {
		return coll.Call{}, err
	}
	operand, err := operandOf(c, in, out)
	return coll.Scan(operand, bytesOf(out), how), err
}

// Exscan is [Allreduce] over the ranks below the caller's own. It leaves the out of rank 0 as it was.
func Exscan[T any](c *Comm, in, out []T, op Op[T]) error {
	return c.run(exscan(c, in, out, op))
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.start(exscan(c, in, out, op))
}

// ExscanInit returns an inactive persistent request for [Exscan].
func ExscanInit[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.prepare(exscan(c, in, out, op))
}

func exscan[T any](c *Comm, in, out []T, op Op[T]) (coll.Call, error) {
	how, err := reduction(c, op, "ExscanValue")
	if err != nil {
		return coll.Call{}, err
	}
	operand, err := operandOf(c, in, out)
	return coll.Exscan(operand, bytesOf(out), how), err
}

// ReduceScatter combines the in of all ranks as [Allreduce] does, and cuts the result up: rank i gets the
// next counts[i] elements in out. In place, out is the start of in, or all of in, and the rank's part
// replaces the start.
func ReduceScatter[T any](c *Comm, in, out []T, counts []int, op Op[T]) error {
	return c.run(reduceScatter(c, in, out, counts, op))
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, in, out []T, counts []int, op Op[T]) Request {
	return c.start(reduceScatter(c, in, out, slices.Clone(counts), op))
}

// ReduceScatterInit returns an inactive persistent request for [ReduceScatter].
func ReduceScatterInit[T any](c *Comm, in, out []T, counts []int, op Op[T]) Request {
	return c.prepare(reduceScatter(c, in, out, slices.Clone(counts), op))
}

func reduceScatter[T any](c *Comm, in, out []T, counts []int, op Op[T]) (coll.Call, error) {
	how, err := reduction(c, op, "AllreduceValue")
	if err != nil {
		return coll.Call{}, err
	}
	if err := checkCounts(counts, c.Size(), len(in)); err != nil {
		return coll.Call{}, err
	}
	operand, result, err := scatteredOperands(c, in, out, counts[c.Rank()])
	return coll.ReduceScatter(operand, result, counts, how), err
}

// ReduceScatterBlock is [ReduceScatter] into Size equal blocks.
func ReduceScatterBlock[T any](c *Comm, in, out []T, op Op[T]) error {
	return c.run(reduceScatterBlock(c, in, out, op))
}

// IreduceScatterBlock starts a [ReduceScatterBlock].
func IreduceScatterBlock[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.start(reduceScatterBlock(c, in, out, op))
}

// ReduceScatterBlockInit returns an inactive persistent request for [ReduceScatterBlock].
func ReduceScatterBlockInit[T any](c *Comm, in, out []T, op Op[T]) Request {
	return c.prepare(reduceScatterBlock(c, in, out, op))
}

func reduceScatterBlock[T any](c *Comm, in, out []T, op Op[T]) (coll.Call, error) {
	how, err := reduction(c, op, "AllreduceValue")
	if err != nil {
		return coll.Call{}, err
	}
	operand, result, err := scatteredOperands(c, in, out, len(in)/c.Size())
	return coll.ReduceScatterBlock(operand, result, how), cmp.Or(checkDivisible("in", len(in), c.Size()), err)
}

func reduction[T any](c *Comm, op Op[T], instead string) (coll.Op, error) {
	switch {
	case op == nil:
		return coll.Op{}, errNoOp
	case sizeOf[T]() == 0:
		return coll.Op{}, fault.New(fault.Type, "elements of no size cannot be reduced; use Barrier to wait for every rank")
	}
	return coll.Op{Size: sizeOf[T](), Func: combiner[T](op)}, ready[T](c, instead)
}

var errNoOp = fault.New(fault.Op, "op is nil; give Sum, Max or their kin, or a function of your own")

func operandOf[T any](c *Comm, in, out []T) (datatype.Buffer, error) {
	if err := checkSameLength(len(in), len(out)); err != nil {
		return datatype.Buffer{}, err
	}
	return inOrInPlace(c, in, out)
}

func scatteredOperands[T any](c *Comm, in, out []T, count int) (operand, result datatype.Buffer, err error) {
	if !c.core.IsInter() && (same(in, out) || same(in[:count], out)) {
		return coll.InPlace(), bytesOf(in), nil
	}
	if len(out) != count {
		err = fault.New(fault.Count, "out has %d elements; this rank's part of the %d in in is %d", len(out), len(in), count)
	}
	return bytesOf(in), bytesOf(out), cmp.Or(err, checkApart(in, out))
}

func checkCounts(counts []int, ranks, length int) error {
	if len(counts) != ranks {
		return fault.New(fault.Count, "there are %d counts; there must be one for each of %d ranks", len(counts), ranks)
	}
	total := 0
	for rank, count := range counts {
		if count < 0 || count > length {
			return fault.New(fault.Count, "counts[%d] is %d; it must be from 0 to the %d elements of in", rank, count, length)
		}
		total += count
	}
	if total != length {
		return fault.New(fault.Count, "the counts add up to %d, and in has %d elements; the two must be equal", total, length)
	}
	return nil
}
