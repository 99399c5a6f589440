package face

import "unsafe"

// A DirectFrame stands in for a Frame in a direct call of a row with the flag "safe". Its readers only note that an
// argument is wrong. The call is then declined, and the Frame's readers say what is wrong.
type DirectFrame struct {
	Arguments
	Large, Wrong bool
}

func (f *DirectFrame) require(right bool) {
	if !right {
		f.Wrong = true
	}
}

// CountWidth is the bytes of a count.
func (f *DirectFrame) CountWidth() int { return 4 + 4*flag(f.Large) }

// Need checks that a pointer is not null.
func (f *DirectFrame) Need(i int) { f.require(f.Address(i) >= firstPage) }

// HandleAt reads a handle through a pointer.
func (f *DirectFrame) HandleAt(i int) Handle {
	if f.Address(i) < firstPage {
		return 0
	}
	return *at[Handle](f.Address(i))
}

// Count reads a number of elements.
func (f *DirectFrame) Count(i int) int {
	f.require(f.Int(i) >= 0)
	return f.Int(i)
}

// String reads a C string without copying it.
func (f *DirectFrame) String(i int) string {
	start, length := f.Address(i), 0
	if f.Need(i); start < firstPage {
		return ""
	}
	for *at[byte](start + Address(length)) != 0 {
		length++
	}
	return unsafe.String(at[byte](start), length)
}

// Chars reads a buffer for a string.
func (f *DirectFrame) Chars(i int, optional bool) Chars {
	f.require(optional || f.Address(i) >= firstPage)
	return Chars(f.Address(i))
}

// Ref reads a pointer to one value.
func (f *DirectFrame) Ref(i, width int, optional bool) Ref {
	f.require(optional || f.Address(i) >= firstPage)
	return Ref{f.Address(i), width}
}

// List reads an array whose length is another argument.
func (f *DirectFrame) List(i, width, length int) List {
	l := List{f.Array(i, width), f.Int(length)}
	f.require(l.holds(l.length))
	return l
}

// RealStatus reads a status that may not be ignored.
func (f *DirectFrame) RealStatus(i int) Status {
	f.Need(i)
	return f.Status(i)
}

// Comm reads a communicator.
func (f *DirectFrame) Comm(i int, _ Handle, _ bool) *Comm {
	c := f.comm(i)
	f.require(c != nil)
	return c
}

// Newborn reads a communicator that need not be usable yet.
func (f *DirectFrame) Newborn(_ int, h Handle, _ bool) *Comm {
	c := comms.findInline(h)
	f.require(c != nil)
	return c
}

// Datatype reads a datatype.
func (f *DirectFrame) Datatype(_ int, h Handle, _ bool) *Datatype {
	o := datatypes.findInline(h)
	f.require(o != nil)
	return o
}

// Errhandler reads an error handler.
func (f *DirectFrame) Errhandler(_ int, h Handle, _ bool) *Errhandler {
	o := errhandlers.findInline(h)
	f.require(o != nil)
	return o
}

// Group reads a group.
func (f *DirectFrame) Group(_ int, h Handle, _ bool) *Group {
	o := groups.findInline(h)
	f.require(o != nil)
	return o
}

// Info reads hints.
func (f *DirectFrame) Info(_ int, h Handle, _ bool) *Info {
	o := infos.findInline(h)
	f.require(o != nil)
	return o
}

// Op reads an operation.
func (f *DirectFrame) Op(_ int, h Handle, _ bool) *Op {
	o := ops.findInline(h)
	f.require(o != nil)
	return o
}

// Win reads a window.
func (f *DirectFrame) Win(_ int, h Handle, _ bool) *Win {
	o := wins.findInline(h)
	f.require(o != nil)
	return o
}

// PutInt is that of Arguments, for a pointer that Need has checked. It is small enough to be inlined.
func (f *DirectFrame) PutInt(i, width, value int) { Ref{f.Address(i), width}.set(value) }

// PutBool stores a truth value.
func (f *DirectFrame) PutBool(i int, value bool) { *at[int32](f.Address(i)) = int32(flag(value)) }

// PutDest stores a rank or MPI_PROC_NULL.
func (f *DirectFrame) PutDest(i, rank int) { *at[int32](f.Address(i)) = int32(rankToC(rank)) }
