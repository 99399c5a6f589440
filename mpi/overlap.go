package mpi

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// same reports whether two slices are one. Empty slices never are, so they never mean "in place".
func same[T any](a, b []T) bool { return len(a) == len(b) && len(a)*sizeOf[T]() > 0 && &a[0] == &b[0] }

// A span is a buffer as addresses, which stay put because buffers live on the heap.
type span struct {
	start, end uintptr
	written    bool
	part       int
}

func spanOf(b datatype.Buffer) span {
	return span{start: uintptr(b.Base), end: uintptr(b.Base) + uintptr(b.Len)}
}

func (s span) shared(other span) int {
	return max(0, int(min(s.end, other.end)-max(s.start, other.start)))
}

// checkApart checks that two slices have no element in common.
func checkApart[T any](in, out []T) error {
	if shared := spanOf(bytesOf(in)).shared(spanOf(bytesOf(out))); shared > 0 {
		return fault.New(fault.Buffer, "in (%d elements) and out (%d) share %d; they must be apart, or in place as the call describes",
			len(in), len(out), shared/sizeOf[T]())
	}
	return nil
}

// inOrInPlace returns in as package coll wants it, for a call where in place means that in is out.
func inOrInPlace[T any](c *Comm, in, out []T) (datatype.Buffer, error) {
	if same(in, out) && !c.core.IsInter() {
		return coll.InPlace(), nil
	}
	return bytesOf(in), checkApart(in, out)
}

// blockOrInPlace returns the buffer of one rank's block, which is in place if it is all of whole, or
// this rank's block there.
func blockOrInPlace[T any](c *Comm, block, whole []T, wholeName string) (datatype.Buffer, error) {
	if c.core.IsInter() || same(block, whole) {
		if err := checkDivisible(wholeName, len(whole), c.core.PeerSize()); err != nil {
			return datatype.Buffer{}, err
		}
		return inOrInPlace(c, block, whole)
	}
	if err := checkBlocks(wholeName, len(whole), c.Size(), len(block)); err != nil {
		return datatype.Buffer{}, err
	}
	if same(block, whole[c.Rank()*len(block):][:len(block)]) {
		return coll.InPlace(), nil
	}
	if wholeName == "in" {
		return bytesOf(block), checkApart(whole, block)
	}
	return bytesOf(block), checkApart(block, whole)
}

// partOrInPlace is blockOrInPlace for the v forms.
func partOrInPlace[T any](c *Comm, part []T, parts [][]T, partsName string) (datatype.Buffer, error) {
	if err := checkParts(partsName, len(parts), c.core.PeerSize()); err != nil || c.core.IsInter() {
		return bytesOf(part), err
	}
	own := parts[c.Rank()]
	if len(own) != len(part) {
		return datatype.Buffer{}, fault.New(fault.Count, "%s[%d] has %d elements; it is this rank's own part, and needs %d",
			partsName, c.Rank(), len(own), len(part))
	}
	if same(part, own) {
		return coll.InPlace(), nil
	}
	return bytesOf(part), nil
}

func sameParts[T any](in, out [][]T) bool {
	return slices.EqualFunc(in, out, func(a, b []T) bool { return same(a, b) || len(a)+len(b) == 0 })
}

// A partList holds the buffers of one v or w form. The blocking forms reuse them, so as to allocate nothing.
type partList struct {
	ins, outs []datatype.Buffer
	spans     []span
}

var partLists = sync.Pool{New: func() any { return new(partList) }}

func borrowPartList() *partList {
	list, _ := partLists.Get().(*partList)
	return list
}

func (l *partList) release() {
	clear(l.ins)
	clear(l.outs)
	l.ins, l.outs = l.ins[:0], l.outs[:0]
	partLists.Put(l)
}

func appendParts[T any](buffers []datatype.Buffer, parts ...[]T) []datatype.Buffer {
	buffers = slices.Grow(buffers, len(parts))
	for _, part := range parts {
		buffers = append(buffers, bytesOf(part))
	}
	return buffers
}

// checkApart checks that nothing overlaps a buffer in outs. Those in ins may overlap each other.
func (l *partList) checkApart(elementSize int) error { return l.checkRuns(elementSize, "elements") }

// checkRuns is checkApart for any buffers. Of a view it takes only the first run: views may interleave,
// and to compare every run would cost more than to send it.
func (l *partList) checkRuns(unitBytes int, units string) error {
	l.spans = slices.Grow(l.spans[:0], len(l.ins)+len(l.outs))
	l.addSpans(l.ins, false)
	l.addSpans(l.outs, true)
	slices.SortFunc(l.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var farthest, farthestWritten span
	for _, s := range l.spans {
		rival := farthestWritten
		if s.written {
			rival, farthestWritten = farthest, s
		}
		if shared := s.shared(rival); shared > 0 {
			return fault.New(fault.Buffer, "part %d of %s and part %d of %s share %d %s; what is written must overlap nothing",
				rival.part, rival.argument(), s.part, s.argument(), shared/unitBytes, units)
		}
		if s.end > farthest.end {
			farthest = s
		}
	}
	return nil
}

func (l *partList) addSpans(buffers []datatype.Buffer, written bool) {
	for part, b := range buffers {
		if b.Len > 0 {
			s := spanOf(b.FirstRun())
			s.part, s.written = part, written
			l.spans = append(l.spans, s)
		}
	}
}

func (s span) argument() string {
	if s.written {
		return "out"
	}
	return "in"
}
