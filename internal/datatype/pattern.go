package datatype

import (
	"iter"
	"sort"
	"unsafe"
)

// A Pattern is where a stream of packed bytes lies in a file: endless copies of a type, end to end.
// Positions count bytes of the stream, and offsets bytes of the file. The zero Pattern is the whole file.
type Pattern struct {
	first  int // the offset of position 0
	layout *Layout
}

// Pattern returns the pattern of copies of t, of which the first has its origin at an offset.
func (t *Type) Pattern(origin int) Pattern { return Pattern{origin + t.body.offset, t.row} }

// Offset returns where the byte at a position lies.
func (p Pattern) Offset(position int) int {
	offset := p.first
	for l := p.layout; l != nil; {
		offset, position = offset+position/l.size*l.stride, position%l.size
		if l.blocks == nil {
			break
		}
		i := l.blockAt(position)
		offset, position, l = offset+l.blocks[i].offset, position-start(l.blocks, i), l.blocks[i].layout
	}
	return offset + position
}

// Before returns how many of the n bytes from a position lie before an offset. They must ascend.
func (p Pattern) Before(offset, position, n int) int {
	if n == 0 || p.Offset(position+n-1) < offset {
		return n
	}
	return sort.Search(n, func(i int) bool { return p.Offset(position+i) >= offset })
}

// Runs yields the offset and size of each unbroken part of the n bytes from a position.
func (p Pattern) Runs(position, n int) iter.Seq2[int, int] {
	return func(yield func(offset, size int) bool) {
		from, to := 0, 0
		more := p.layout.visit(p.first, position, n, func(offset, size, count, stride int) bool {
			for ; count > 0; count, offset = count-1, offset+stride {
				if offset != to {
					if to > from && !yield(from, to-from) {
						return false
					}
					from = offset
				}
				to = offset + size
			}
			return true
		})
		if more && to > from {
			yield(from, to-from)
		}
	}
}

// A Stripe is Count runs of Size bytes, the first at Offset and each Stride after the last.
type Stripe struct{ Offset, Size, Count, Stride int32 }

// AppendStripes describes the n bytes from a position, which must lie in the 2 GiB after origin.
func (p Pattern) AppendStripes(stripes []Stripe, position, n, origin int) []Stripe {
	p.layout.visit(p.first-origin, position, n, func(offset, size, count, stride int) bool {
		if count == 1 {
			stride = 0
		}
		stripes = append(stripes, Stripe{int32(offset), int32(size), int32(count), int32(stride)})
		return true
	})
	return stripes
}

// Striped returns the bytes of memory that the stripes name, in their order.
func Striped(memory []byte, stripes []Stripe) Buffer {
	j := joiner{blocks: make([]block, 0, len(stripes))}
	for _, s := range stripes {
		offset, size, count, stride := int(s.Offset), int(s.Size), int(s.Count), int(s.Stride)
		_ = memory[offset : offset+(count-1)*stride+size : len(memory)]
		j.add(span{offset: offset, size: size}.times(count, stride))
	}
	s := j.span()
	return Buffer{Base: unsafe.Add(unsafe.Pointer(unsafe.SliceData(memory)), s.offset), Len: s.size, Layout: s.layout}
}

// A visitor takes count runs of size bytes, and reports whether it wants more.
type visitor func(offset, size, count, stride int) bool

// visit is move for a layout that is not in memory. The layout may be nil.
func (l *Layout) visit(first, skip, n int, visit visitor) bool {
	if l == nil {
		return n == 0 || visit(first+skip, n, 1, 0)
	}
	cell, more := first+skip/l.size*l.stride, true
	for skip %= l.size; n > 0 && more; skip = 0 {
		cells, part := 1, min(n, l.size-skip)
		switch {
		case l.blocks != nil:
			more = l.visitCell(cell, skip, part, visit)
		case part < l.size:
			more = visit(cell+skip, part, 1, 0)
		default:
			cells = n / l.size
			more = visit(cell, l.size, cells, l.stride)
		}
		cell, n = cell+cells*l.stride, n-cells*part
	}
	return more
}

func (l *Layout) visitCell(cell, skip, n int, visit visitor) bool {
	for i := l.blockAt(skip); n > 0; i++ {
		b := l.blocks[i]
		part := min(n, b.end-skip)
		if !b.layout.visit(cell+b.offset, skip-start(l.blocks, i), part, visit) {
			return false
		}
		skip, n = b.end, n-part
	}
	return true
}

// An Ascent says how the places of a type's bytes follow the order in which they are packed.
type Ascent uint8

// The ascents, from the best to the worst.
const (
	Ascending   Ascent = iota // each run starts at or after the end of the last
	Overlapping               // each starts at or after the start of the last
	Descending
)

// Ascent examines one element. It takes time in proportion to the type's description, not its size.
func (t *Type) Ascent() Ascent { return climbs{}.of(t.body.layout, t.body.size).ascent }

// A climb is some runs, measured from the start of the first.
type climb struct {
	lastStart, end int
	ascent         Ascent
}

// then adds runs that start at an offset.
func (c climb) then(offset int, next climb) climb {
	ascent := max(c.ascent, next.ascent)
	if offset < c.lastStart {
		ascent = Descending
	} else if offset < c.end {
		ascent = max(ascent, Overlapping)
	}
	return climb{offset + next.lastStart, max(c.end, offset+next.end), ascent}
}

// climbs remembers cells, since one layout may serve many blocks.
type climbs map[*Layout]climb

func (known climbs) of(l *Layout, size int) climb {
	if l == nil {
		return climb{end: size}
	}
	cell, ok := known[l]
	if l.blocks == nil {
		cell.end = l.size
	} else if !ok {
		for i, b := range l.blocks {
			cell = cell.then(b.offset, known.of(b.layout, b.end-start(l.blocks, i)))
		}
		known[l] = cell
	}
	if size == l.size {
		return cell
	}
	last := (size/l.size - 1) * l.stride
	return climb{last + cell.lastStart, last + cell.end, cell.then(l.stride, cell).ascent}
}
