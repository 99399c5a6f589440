package datatype

import "unsafe"

// A Place is where Len packed bytes lie in memory that may be another rank's. Its offsets count from an origin.
type Place struct {
	Len          int
	First        int     // the offset of the first packed byte
	Lower, Upper int     // of the lowest byte, and past the highest
	Layout       *Layout // nil when the bytes lie side by side
}

// Run returns the place of n bytes side by side.
func Run(n int) Place { return Place{Len: n, Upper: n} }

// Place returns where count elements lie.
func (t *Type) Place(count int) (Place, error) {
	size, err := t.Bytes(count)
	if size == 0 || t.Dense() {
		return Run(size), err
	}
	lower, reach := t.Footprint(count)
	return Place{size, t.body.offset, lower, lower + reach, t.body.along(t.row, count).layout}, nil
}

// Buffer returns the place in this rank's memory, where the caller has checked that it fits.
// Its origin lies offset bytes after base.
func (p *Place) Buffer(base unsafe.Pointer, offset int) Buffer {
	return Buffer{Base: unsafe.Add(base, offset+p.First), Len: p.Len, Layout: p.Layout}
}

// Stripes describes the n bytes from a position, in order, until visit returns false. Each call of it stands
// for count runs of size bytes, the first at offset and each stride bytes after the last.
func (p *Place) Stripes(position, n int, visit func(offset, size, count, stride int) bool) {
	p.Layout.visit(p.First, position, n, visit)
}

// Unit returns the predefined type of which all the data consists, or nil if there is none.
func (t *Type) Unit() *Type { return t.unit }
