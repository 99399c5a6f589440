package file

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A View is the part of a file that a rank sees.
type View struct {
	Displacement    int
	AtSharedPointer bool // the displacement is where the shared pointer stands; for sequential files
	// Etype is the unit of offsets, and copies of Filetype tile the file. Both are as they lie in the file.
	Etype, Filetype *datatype.Type
	Representation  Representation // nil for native
	Face            any            // the face's own
}

// A view never changes. A position counts the bytes of its stream.
type view struct {
	View
	datatype.Pattern
	unit      int  // the bytes of an etype; at least 1
	ascending bool // within one tile
	limit     int  // the end of the stream, so that no offset overflows
}

func wholeFile() *view {
	octet := datatype.Basic(datatype.Byte, 1, 1)
	return newView(View{Etype: octet, Filetype: octet})
}

func newView(v View) *view {
	tile := v.Filetype
	tiles := datatype.MaxBytes / max(1, tile.Size(), tile.Extent())
	return &view{v, tile.Pattern(v.Displacement), max(1, v.Etype.Size()), tile.Ascent() == datatype.Ascending, tiles * tile.Size()}
}

// check has the classes that ROMIO gives, which programs test for.
func (v *View) check(mode Mode) error {
	switch {
	case v.AtSharedPointer != (mode&Sequential != 0):
		return fault.New(fault.Argument, "the displacement must be the current one if the file is sequential, and only then")
	case v.Displacement < 0 || v.Displacement > datatype.MaxBytes:
		return fault.New(fault.Argument, "the displacement is %d; it must be from 0 to 2^60", v.Displacement)
	case v.Filetype.Size() > 0 && (v.Etype.Size() == 0 || v.Filetype.Size()%v.Etype.Size() != 0):
		return fault.New(fault.Argument, "a filetype of %d bytes is not made of etypes of %d", v.Filetype.Size(), v.Etype.Size())
	}
	return cmp.Or(checkPlaces("etype", v.Etype, mode), checkPlaces("filetype", v.Filetype, mode))
}

func checkPlaces(name string, t *datatype.Type, mode Mode) error {
	switch ascent := t.Ascent(); {
	case t.Size() > 0 && (t.TrueLower() < 0 || t.Extent() < 0):
		return fault.New(fault.IO, "the %s has a negative displacement or extent", name)
	case ascent == datatype.Descending:
		return fault.New(fault.IO, "the %s has displacements that decrease", name)
	case ascent == datatype.Overlapping && mode&ReadOnly == 0:
		return fault.New(fault.IO, "the %s has parts that overlap, which only a read-only file allows", name)
	}
	return nil
}

// ascends reports whether the offsets of n bytes only rise. They need not where tiles reach into each other.
func (v *view) ascends(position, n int) bool {
	tile := v.Filetype
	return n == 0 || v.ascending && (tile.Extent() >= tile.TrueExtent() || position/tile.Size() == (position+n-1)/tile.Size())
}

// bounds returns offsets between which n bytes at a position lie. n is at least 1.
func (v *view) bounds(position, n int) (from, to int) {
	if v.ascends(position, n) {
		return v.Offset(position), v.Offset(position+n-1) + 1
	}
	tile := v.Filetype
	first := v.Displacement + tile.TrueLower()
	return first + position/tile.Size()*tile.Extent(), first + (position+n-1)/tile.Size()*tile.Extent() + tile.TrueExtent()
}

// positionOf checks an offset in etypes.
func (v *view) positionOf(offset int) (int, error) {
	if offset < 0 || offset > datatype.MaxBytes/v.unit {
		return 0, fault.New(fault.Argument, "the offset is %d etypes of %d bytes; it must be from 0 to 2^60 bytes", offset, v.unit)
	}
	return offset * v.unit, nil
}

// holds checks that the stream has n bytes at a position.
func (v *view) holds(position, n int) error {
	switch {
	case n == 0 || position+n <= v.limit:
		return nil
	case v.Filetype.Size() == 0:
		return fault.New(fault.Argument, "the view's filetype is empty, so it has no room for %d bytes", n)
	}
	return fault.New(fault.Argument, "%d bytes from byte %d of the view pass the limit of 2^60 bytes in the file", n, position)
}

// byteOffset is Offset, checked. An empty view has everything at its displacement.
func (v *view) byteOffset(position int) (int, error) {
	if v.Filetype.Size() == 0 {
		return v.Displacement, nil
	}
	if err := v.holds(position, 1); err != nil {
		return 0, err
	}
	return v.Offset(position), nil
}

// roundUp returns the position of the first etype that starts at or after a position.
func (v *view) roundUp(position int) int { return (position + v.unit - 1) / v.unit * v.unit }

// SetView is collective, and puts both pointers at the start of the view. The hints may be nil. A face
// passes any error that it met in making the view, so that the other ranks hear of it.
func (f *File) SetView(v View, given *info.Hints, err error) error {
	return f.collectively(func(o options) error {
		if err == nil {
			err = v.check(f.mode)
		}
		if err := f.agreeOn("data representation", number(v.Representation != nil), err); err != nil {
			return err
		}
		previous, err := f.moveShared(func(int) (int, error) { return 0, nil })
		if err == nil && v.AtSharedPointer {
			v.Displacement, err = o.view.byteOffset(previous)
			err = f.agree(err)
		}
		if err != nil {
			return err
		}
		next := newView(v)
		f.mu.Lock()
		f.view, f.position = next, 0
		f.mu.Unlock()
		return f.setHints(o, given)
	})
}

// View returns the view, with the displacement that is in force.
func (f *File) View() View {
	o, _ := f.current()
	return o.view.View
}

// ByteOffset returns where in the file an etype of the view lies.
func (f *File) ByteOffset(offset int) (int, error) {
	o, closed := f.current()
	position, err := o.view.positionOf(offset)
	if err := cmp.Or(closed, err); err != nil {
		return 0, err
	}
	return o.view.byteOffset(position)
}
