package datatype

import "math/bits"

// MaxBytes limits every size, extent and displacement, so that a sum of a few never overflows.
const MaxBytes = 1 << 60

// A shape is where a type's bytes and bounds lie, measured from the type's origin. The zero shape is
// the empty type map.
type shape struct {
	body                 span
	lower, upper         int
	trueLower, trueUpper int  // of the data alone; 0 when there is none
	lowerSet, upperSet   bool // set by a marker, and so kept by every type built from this one
	align                int
	overflow             bool // a number passed MaxBytes, and the rest means nothing
}

func inRange(n int) bool { return uint(n+MaxBytes) <= 2*MaxBytes }

// product returns a*b, or a number out of range if that is.
func product(a, b int) int {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	if high != 0 || low > MaxBytes {
		return MaxBytes + 1
	}
	return a * b
}

func (s *shape) empty() bool { return s.body.size == 0 && !s.lowerSet && !s.upperSet && !s.overflow }

// claim ranks a bound: one that a marker set overrides one from data, which overrides the lack of any.
func (s *shape) claim(set bool) int {
	if set {
		return 2
	}
	return min(s.body.size, 1)
}

// The methods that change a shape do so in place, since copying one costs more than any of them.

func (s *shape) check() {
	if s.overflow || !inRange(s.body.size) || !inRange(s.lower) || !inRange(s.upper) ||
		!inRange(s.trueLower) || !inRange(s.trueUpper) {
		*s = shape{overflow: true}
	}
}

// stretch moves the lower bounds by down and the upper ones by up.
func (s *shape) stretch(down, up int) {
	if s.empty() {
		return
	}
	s.overflow = s.overflow || !inRange(down) || !inRange(up)
	if s.claim(s.lowerSet) > 0 {
		s.lower += down
	}
	if s.claim(s.upperSet) > 0 {
		s.upper += up
	}
	if s.body.size > 0 {
		s.trueLower, s.trueUpper = s.trueLower+down, s.trueUpper+up
	}
	s.check()
}

func (s *shape) displace(by int) {
	s.body.offset += by
	s.stretch(by, by)
}

// repeat makes s count copies of itself, stride bytes apart.
func (s *shape) repeat(count, stride int) {
	var row *Layout
	if count > 1 {
		row = s.body.row(stride)
	}
	s.repeatAlong(row, count, stride)
}

// repeatAlong is repeat for a caller that has the row already.
func (s *shape) repeatAlong(row *Layout, count, stride int) {
	if count == 0 {
		*s = shape{}
	}
	if count <= 1 {
		return
	}
	s.overflow = s.overflow || !inRange(product(count, s.body.size))
	s.body = s.body.along(row, count)
	last := product(count-1, stride)
	s.stretch(min(last, 0), max(last, 0))
}

func (s *shape) resize(lower, extent int) {
	s.overflow = s.overflow || !inRange(extent)
	s.lower, s.upper, s.lowerSet, s.upperSet = lower, lower+extent, true, true
	s.check()
}

// pad rounds the extent up to the strictest alignment within, as a C compiler does for a struct.
func (s *shape) pad() {
	if s.upperSet || s.align == 0 {
		return
	}
	if excess := (s.upper - s.lower) % s.align; excess > 0 {
		s.upper += s.align - excess
	}
}

// A union collects shapes in the order in which they are packed.
type union struct {
	all    shape // its body holds only the size
	joiner joiner
}

func (u *union) add(s *shape) {
	all := &u.all
	if s.empty() || all.overflow {
		return
	}
	u.joiner.add(s.body)
	if all.empty() {
		*all = *s
		return
	}
	if lead := s.claim(s.lowerSet) - all.claim(all.lowerSet); lead > 0 || lead == 0 && s.lower < all.lower {
		all.lower, all.lowerSet = s.lower, s.lowerSet
	}
	if lead := s.claim(s.upperSet) - all.claim(all.upperSet); lead > 0 || lead == 0 && s.upper > all.upper {
		all.upper, all.upperSet = s.upper, s.upperSet
	}
	if all.body.size == 0 {
		all.trueLower, all.trueUpper = s.trueLower, s.trueUpper
	} else if s.body.size > 0 {
		all.trueLower, all.trueUpper = min(all.trueLower, s.trueLower), max(all.trueUpper, s.trueUpper)
	}
	all.body.size += s.body.size
	all.align = max(all.align, s.align)
	all.overflow = s.overflow || !inRange(all.body.size)
}

func (u *union) shape() shape {
	u.all.body = u.joiner.span()
	u.all.check()
	return u.all
}
