package mpi

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/file"
)

// A FileView says which elements of a file a rank sees. Its pattern repeats to the end of the file, and the
// rank reads and writes what it sees as if that lay side by side. The zero FileView is every byte.
// One made from bad arguments holds the error, which [File.SetView] reports.
type FileView struct {
	element  reflect.Type
	tile     func(etype *datatype.Type) (*datatype.Type, error)
	portable *datatype.Type // the element's basic types, for external32
	err      error
}

func fileView[T any](tile func(etype *datatype.Type) (*datatype.Type, error)) FileView {
	return FileView{element: reflect.TypeFor[T](), tile: tile, err: checkPlain[T](encodeFirst)}
}

// FileElements sees every element.
func FileElements[T any]() FileView { return fileView[T](datatype.Dup) }

// FileStrided sees the first length of every stride elements, such as some columns of a row-major matrix.
func FileStrided[T any](length, stride int) FileView {
	return FileSubarray[T]([]int{stride}, []int{length}, []int{0})
}

// FileSubarray sees a box within a row-major array. The arguments are as for [Subarray].
func FileSubarray[T any](sizes, subsizes, starts []int) FileView {
	sizes, subsizes, starts = slices.Clone(sizes), slices.Clone(subsizes), slices.Clone(starts)
	return fileView[T](func(etype *datatype.Type) (*datatype.Type, error) { return box(sizes, subsizes, starts, etype) })
}

// FileIndexed sees some elements of an array of size elements, such as a rank's nodes of a mesh. The indexes must rise.
func FileIndexed[T any](size int, indexes []int) FileView {
	indexes = slices.Clone(indexes)
	return fileView[T](func(etype *datatype.Type) (*datatype.Type, error) {
		least := 0
		for i, index := range indexes {
			if index < least || index >= size {
				return nil, fault.New(fault.Argument, "indexes[%d] is %d; it must be from %d to %d", i, index, least, size-1)
			}
			least = index + 1
		}
		whole, err := datatype.Contiguous(size, etype)
		if err != nil {
			return nil, err
		}
		picked, err := datatype.IndexedBlock(1, indexes, etype)
		if err != nil {
			return nil, err
		}
		return datatype.Resized(picked, 0, whole.Extent())
	})
}

// External32 returns the view in MPI's portable form: numbers are big-endian, structs have no padding, and
// an int has 8 bytes. Every buffer must then be of the view's element type.
func (v FileView) External32() FileView {
	if v.element == nil || v.err != nil {
		return v
	}
	v.portable, v.err = portable(v.element)
	return v
}

// portable returns the basic types of a Go type. Padding is one that takes no bytes in the file.
func portable(t reflect.Type) (*datatype.Type, error) {
	size := int(t.Size())
	switch t.Kind() {
	case reflect.Array:
		element, err := portable(t.Elem())
		if err != nil {
			return nil, err
		}
		return datatype.Contiguous(t.Len(), element)
	case reflect.Struct:
		var members []*datatype.Type
		var lengths, offsets []int
		end := 0
		add := func(member *datatype.Type, length int) {
			members, lengths, offsets = append(members, member), append(lengths, length), append(offsets, end)
			end += length * member.Size()
		}
		padding := datatype.Basic(datatype.Byte, 1, 0)
		for field := range t.Fields() {
			member, err := portable(field.Type)
			if err != nil {
				return nil, err
			}
			add(padding, int(field.Offset)-end)
			add(member, 1)
		}
		add(padding, size-end)
		return datatype.Struct(lengths, offsets, members)
	case reflect.Complex64, reflect.Complex128:
		return datatype.Basic(datatype.Complex, size, size), nil
	default: // any other scalar only has its bytes reversed
		return datatype.Basic(datatype.Unsigned, size, size), nil
	}
}

// SetView is collective. The rank's view starts displacement bytes into the file, offsets count its elements from
// then on, and both pointers go to its start. Ranks may give different views, but all or none in external32.
func (f *File) SetView(displacement int64, view FileView) error {
	if view.element == nil {
		view = FileElements[byte]()
	}
	v, size, err := file.View{Displacement: int(displacement), Face: view}, int(view.element.Size()), view.err
	if view.portable != nil {
		v.Representation = file.External32{}
		size, err = view.portable.ExternalBytes(1)
	}
	if size == 0 {
		err = cmp.Or(err, fault.New(fault.Type, "%v has no bytes", view.element))
	}
	if err == nil {
		v.Etype = datatype.Basic(datatype.Byte, size, size)
		v.Filetype, err = view.tile(v.Etype)
	}
	return f.call(func() error { return f.core.SetView(v, nil, err) })
}
