package mpi

import (
	"math"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/file"
)

// These stand where an offset in a file does. The access starts at a pointer, and moves it on.
const (
	// OwnPointer belongs to the rank.
	OwnPointer = math.MinInt64 + iota
	// SharedPointer serves all ranks, which must have the same view. Their accesses never overlap. In
	// [ReadAtAll] and [WriteAtAll] they follow each other in the order of ranks.
	SharedPointer
)

// ReadAt fills buf from an offset, which counts elements of the file's view, or from [OwnPointer] or
// [SharedPointer]. The end of the file is no error: the status's Count then says how many elements were read.
func ReadAt[T any](f *File, buf []T, offset int64) (Status, error) {
	return viewOf(buf).ReadAt(f, offset)
}

// WriteAt stores buf at an offset, which is as for [ReadAt]. It writes all of buf or returns an error, and
// changes no other byte of the file.
func WriteAt[T any](f *File, buf []T, offset int64) error { return viewOf(buf).WriteAt(f, offset) }

// ReadAtAll is [ReadAt], but collective. Ranks whose views interleave then read the file in large pieces.
func ReadAtAll[T any](f *File, buf []T, offset int64) (Status, error) {
	return viewOf(buf).ReadAtAll(f, offset)
}

// WriteAtAll is [WriteAt], but collective. Ranks whose views interleave then write the file in large pieces.
func WriteAtAll[T any](f *File, buf []T, offset int64) error {
	return viewOf(buf).WriteAtAll(f, offset)
}

// IreadAt starts a [ReadAt].
func IreadAt[T any](f *File, buf []T, offset int64) Request {
	return f.start(file.Access{}, viewOf(buf), offset)
}

// IwriteAt starts a [WriteAt].
func IwriteAt[T any](f *File, buf []T, offset int64) Request {
	return f.start(file.Access{Write: true}, viewOf(buf), offset)
}

// IreadAtAll starts a [ReadAtAll]. At [SharedPointer] it waits for all ranks to call it.
func IreadAtAll[T any](f *File, buf []T, offset int64) Request {
	return f.start(file.Access{Collective: true}, viewOf(buf), offset)
}

// IwriteAtAll starts a [WriteAtAll]. At [SharedPointer] it waits for all ranks to call it.
func IwriteAtAll[T any](f *File, buf []T, offset int64) Request {
	return f.start(file.Access{Write: true, Collective: true}, viewOf(buf), offset)
}

// ReadAt is [ReadAt] for a view of memory.
func (v View) ReadAt(f *File, offset int64) (Status, error) { return f.do(file.Access{}, v, offset) }

// WriteAt is [WriteAt] for a view of memory.
func (v View) WriteAt(f *File, offset int64) error {
	_, err := f.do(file.Access{Write: true}, v, offset)
	return err
}

// ReadAtAll is [ReadAtAll] for a view of memory.
func (v View) ReadAtAll(f *File, offset int64) (Status, error) {
	return f.do(file.Access{Collective: true}, v, offset)
}

// WriteAtAll is [WriteAtAll] for a view of memory.
func (v View) WriteAtAll(f *File, offset int64) error {
	_, err := f.do(file.Access{Write: true, Collective: true}, v, offset)
	return err
}

func viewOf[T any](buf []T) View {
	buffer, err := bufferOf(buf, encodeFirst)
	return View{buffer, sizeOf[T](), err}
}

const encodeFirst = "encode it as bytes first"

func (f *File) complete(a file.Access, v View, offset int64) file.Access {
	a.Buffer, a.Offset, a.Err = v.buffer, int(offset), v.err
	switch offset {
	case OwnPointer:
		a.Place = file.AtPointer
	case SharedPointer:
		a.Place = file.AtSharedPointer
	}
	if given, ok := f.core.View().Face.(FileView); ok && given.portable != nil {
		if a.Type = given.portable; a.Err == nil && v.buffer.Len > 0 && v.elementSize != a.Type.Size() {
			a.Err = fault.New(fault.Type, "the view converts elements of %v, and the buffer's are of another type", given.element)
		}
	}
	return a
}

func (f *File) do(a file.Access, v View, offset int64) (Status, error) {
	status := emptyStatus()
	if err := f.usable(); err != nil {
		return status, err
	}
	bytes, err := f.core.Do(f.complete(a, v, offset))
	status.Count = elementsIn(bytes, v.elementSize)
	return status, err
}

func (f *File) start(a file.Access, v View, offset int64) Request {
	if err := f.usable(); err != nil {
		return failed(err)
	}
	handle, err := f.core.Start(f.complete(a, v, offset))
	return f.comm.request(handle, err, v.elementSize)
}
