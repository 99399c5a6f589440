package mpi

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/rma"
)

func (w *Win[T]) exists() bool { return w != nil && w.core != nil }

// where describes n elements at an index.
func (w *Win[T]) where(rank, index, n int) (rma.Where, error) {
	switch {
	case !w.exists():
		return rma.Where{}, errNoWindow
	case index < 0 && rank != ProcNull:
		return rma.Where{}, fault.New(fault.Range, "index %d on rank %d is negative", index, rank)
	}
	return rma.Where{Rank: rank, Displacement: index, Place: datatype.Run(n * sizeOf[T]())}, nil
}

func (w *Win[T]) request(handle engine.Request, err error) Request {
	if err != nil {
		return failed(err)
	}
	return w.comm.request(handle, nil, 1)
}

// Put starts to copy buf to a rank's part, from an index on. An access outside the part gives [ErrRange],
// and changes nothing outside it. In a dynamic window, that error comes from the call that completes the access.
func (w *Win[T]) Put(buf []T, rank, index int) error {
	if w.exists() && w.core.TryPut(unsafe.Pointer(unsafe.SliceData(buf)), len(buf)*sizeOf[T](), rank, index) {
		return nil
	}
	_, err := w.move((*rma.Window).Put, buf, rank, index, false)
	return err
}

// Get starts to fill buf from a rank's part, from an index on.
func (w *Win[T]) Get(buf []T, rank, index int) error {
	if w.exists() && w.core.TryGet(unsafe.Pointer(unsafe.SliceData(buf)), len(buf)*sizeOf[T](), rank, index) {
		return nil
	}
	_, err := w.move((*rma.Window).Get, buf, rank, index, false)
	return err
}

// Rput is [Win.Put] with a request, which finishes once buf may be changed.
func (w *Win[T]) Rput(buf []T, rank, index int) Request {
	return w.request(w.move((*rma.Window).Put, buf, rank, index, true))
}

// Rget is [Win.Get] with a request, which finishes once buf is filled.
func (w *Win[T]) Rget(buf []T, rank, index int) Request {
	return w.request(w.move((*rma.Window).Get, buf, rank, index, true))
}

// A mover is Put or Get.
type mover func(*rma.Window, datatype.Buffer, rma.Where, bool) (engine.Request, error)

func (w *Win[T]) move(how mover, buf []T, rank, index int, request bool) (engine.Request, error) {
	at, err := w.where(rank, index, len(buf))
	if err != nil {
		return 0, err
	}
	return how(w.core, bytesOf(buf), at, request)
}

// PutView is [Win.Put] with gaps on either side. The view's elements go to blocks of length elements, the
// first at the index and each next one stride elements later.
func (w *Win[T]) PutView(from View, rank, index, length, stride int) error {
	return w.moveView((*rma.Window).Put, from, rank, index, length, stride)
}

// GetView is [Win.Get] with gaps on either side, as for [Win.PutView].
func (w *Win[T]) GetView(into View, rank, index, length, stride int) error {
	return w.moveView((*rma.Window).Get, into, rank, index, length, stride)
}

func (w *Win[T]) moveView(how mover, v View, rank, index, length, stride int) error {
	at, err := w.where(rank, index, 0)
	size := sizeOf[T]()
	switch {
	case err != nil:
		return err
	case v.err != nil:
		return v.err
	case v.buffer.Len == 0:
	case v.elementSize != size:
		return fault.New(fault.Type, "the view's elements have %d bytes, and the window's %d", v.elementSize, size)
	case length < 1 || stride < length || v.buffer.Len/size%length != 0:
		return fault.New(fault.Count, "%d elements do not make blocks of %d that are %d apart", v.buffer.Len/size, length, stride)
	default:
		blocks, err := datatype.Vector(v.buffer.Len/size/length, length, stride, datatype.Basic(datatype.Byte, size, size))
		if err == nil {
			at.Place, err = blocks.Place(1)
		}
		if err != nil {
			return err
		}
	}
	_, err = how(w.core, v.buffer, at, false)
	return err
}
