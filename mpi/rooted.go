package mpi

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Bcast copies the root's buf into the buf of every other rank, which must be as long.
func Bcast[T any](c *Comm, buf []T, root int) error {
	return c.run(bcast(c, buf, root))
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return c.start(bcast(c, buf, root))
}

// BcastInit returns an inactive persistent request for [Bcast].
func BcastInit[T any](c *Comm, buf []T, root int) Request {
	return c.prepare(bcast(c, buf, root))
}

func bcast[T any](c *Comm, buf []T, root int) (coll.Call, error) {
	return coll.Bcast(bytesOf(buf), root), ready[T](c, "BcastValue")
}

// Gather joins the in of every rank, in rank order, into the root's out, which is Size times as long.
// Other ranks may give a nil out. In place, the root's in is its own block of out, or all of out.
func Gather[T any](c *Comm, in, out []T, root int) error {
	return c.run(gather(c, in, out, root))
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, in, out []T, root int) Request {
	return c.start(gather(c, in, out, root))
}

// GatherInit returns an inactive persistent request for [Gather].
func GatherInit[T any](c *Comm, in, out []T, root int) Request {
	return c.prepare(gather(c, in, out, root))
}

func gather[T any](c *Comm, in, out []T, root int) (coll.Call, error) {
	if err := ready[T](c, "GatherValue"); err != nil {
		return coll.Call{}, err
	}
	if !c.core.IsRoot(root) {
		return coll.Gather(bytesOf(in), datatype.Buffer{}, root), nil
	}
	if !c.hasShare(root) {
		in = nil
	}
	block, err := blockOrInPlace(c, in, out, "out")
	return coll.Gather(block, bytesOf(out), root), err
}

// Gatherv is [Gather] for any lengths: the in of rank i fills the root's out[i], which must be as long. In
// place, the root's in is its own part of out. [GatherNew] finds the lengths itself.
func Gatherv[T any](c *Comm, in []T, out [][]T, root int) error {
	list := borrowPartList()
	defer list.release()
	return c.run(gatherv(list, c, in, out, root))
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, in []T, out [][]T, root int) Request {
	return c.start(gatherv(new(partList), c, in, out, root))
}

// GathervInit returns an inactive persistent request for [Gatherv].
func GathervInit[T any](c *Comm, in []T, out [][]T, root int) Request {
	return c.prepare(gatherv(new(partList), c, in, out, root))
}

func gatherv[T any](l *partList, c *Comm, in []T, out [][]T, root int) (coll.Call, error) {
	if err := ready[T](c, "GatherValue"); err != nil {
		return coll.Call{}, err
	}
	if !c.core.IsRoot(root) {
		return coll.Gatherv(bytesOf(in), nil, root), nil
	}
	if !c.hasShare(root) {
		in = nil
	}
	part, err := partOrInPlace(c, in, out, "out")
	l.ins, l.outs = append(l.ins, part), appendParts(l.outs, out...)
	return coll.Gatherv(part, l.outs, root), cmp.Or(err, l.checkApart(sizeOf[T]()))
}

// Scatter cuts the root's in into Size equal blocks, and copies block i into the out of rank i. Other
// ranks may give a nil in. In place, the root's out is its own block of in, or all of in.
func Scatter[T any](c *Comm, in, out []T, root int) error {
	return c.run(scatter(c, in, out, root))
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, in, out []T, root int) Request {
	return c.start(scatter(c, in, out, root))
}

// ScatterInit returns an inactive persistent request for [Scatter].
func ScatterInit[T any](c *Comm, in, out []T, root int) Request {
	return c.prepare(scatter(c, in, out, root))
}

func scatter[T any](c *Comm, in, out []T, root int) (coll.Call, error) {
	if err := ready[T](c, "ScatterValue"); err != nil {
		return coll.Call{}, err
	}
	if !c.core.IsRoot(root) {
		return coll.Scatter(datatype.Buffer{}, bytesOf(out), root), nil
	}
	if !c.hasShare(root) {
		out = nil
	}
	block, err := blockOrInPlace(c, out, in, "in")
	return coll.Scatter(bytesOf(in), block, root), err
}

// Scatterv is [Scatter] for any lengths: the root's in[i] fills the out of rank i, which must be as long.
// In place, the root's out is its own part of in. [ScatterNew] finds the lengths itself.
func Scatterv[T any](c *Comm, in [][]T, out []T, root int) error {
	list := borrowPartList()
	defer list.release()
	return c.run(scatterv(list, c, in, out, root))
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, in [][]T, out []T, root int) Request {
	return c.start(scatterv(new(partList), c, in, out, root))
}

// ScattervInit returns an inactive persistent request for [Scatterv].
func ScattervInit[T any](c *Comm, in [][]T, out []T, root int) Request {
	return c.prepare(scatterv(new(partList), c, in, out, root))
}

func scatterv[T any](l *partList, c *Comm, in [][]T, out []T, root int) (coll.Call, error) {
	if err := ready[T](c, "ScatterValue"); err != nil {
		return coll.Call{}, err
	}
	if !c.core.IsRoot(root) {
		return coll.Scatterv(nil, bytesOf(out), root), nil
	}
	if !c.hasShare(root) {
		out = nil
	}
	part, err := partOrInPlace(c, out, in, "in")
	l.ins, l.outs = appendParts(l.ins, in...), append(l.outs, part)
	return coll.Scatterv(l.ins, part, root), cmp.Or(err, l.checkApart(sizeOf[T]()))
}
