package datatype

import "sort"

// A signature is the sequence of basic elements in a type, without their places.
type signature struct {
	scalar   Scalar    // of a basic type
	pair     [2]Scalar // of a predefined pair
	members  []member  // of any but a basic type; none is empty
	unit     *Type     // the predefined type of which all the data consists, if there is one
	elements int
	external int // bytes in external32
}

// A member is some consecutive elements of an older type. Its totals count earlier members too.
type member struct {
	of              *Type
	bytes, elements int
}

func (s *signature) addMember(old *Type, count int) {
	if count == 0 || old.Size() == 0 {
		return
	}
	var last member
	if n := len(s.members); n == 0 {
		s.unit = old.unit
	} else if last = s.members[n-1]; last.of == old {
		s.members = s.members[:n-1]
	}
	if s.unit != old.unit {
		s.unit = nil
	}
	s.elements += count * old.elements
	s.external += count * old.external
	s.members = append(s.members, member{old, last.bytes + count*old.Size(), s.elements})
}

// before returns the totals of the members that come before member i.
func (s *signature) before(i int) member {
	if i == 0 {
		return member{}
	}
	return s.members[i-1]
}

// Scalars returns what a predefined type holds. The index is zero unless it is a pair.
func (t *Type) Scalars() (value, index Scalar) {
	if t.scalar.Kind != 0 {
		return t.scalar, Scalar{}
	}
	return t.pair[0], t.pair[1]
}

// ElementSize returns the size of each basic element, or 0 unless they are all of one basic type.
func (t *Type) ElementSize() int {
	if t.unit == nil {
		return 0
	}
	return t.unit.scalar.Size
}

// Elements returns the basic elements in so many packed bytes, and whether the last of them is whole.
func (t *Type) Elements(bytes int) (elements int, whole bool) {
	for t.Size() > 0 {
		elements, bytes = elements+bytes/t.Size()*t.elements, bytes%t.Size()
		if bytes == 0 || len(t.members) == 0 {
			break
		}
		i := sort.Search(len(t.members), func(i int) bool { return t.members[i].bytes > bytes })
		elements, bytes, t = elements+t.before(i).elements, bytes-t.before(i).bytes, t.members[i].of
	}
	return elements, bytes == 0
}

// ElementBytes returns the packed size of the first so many basic elements, and false past MaxBytes.
func (t *Type) ElementBytes(elements int) (bytes int, ok bool) {
	for t.Size() > 0 {
		bytes, elements = bytes+product(elements/t.elements, t.Size()), elements%t.elements
		if elements == 0 {
			break
		}
		i := sort.Search(len(t.members), func(i int) bool { return t.members[i].elements > elements })
		elements, bytes, t = elements-t.before(i).elements, bytes+t.before(i).bytes, t.members[i].of
	}
	return bytes, inRange(bytes)
}

// walk visits, in order, each run of one basic type in count elements of t, until visit returns false.
func (t *Type) walk(count int, visit func(basic *Type, count int) bool) bool {
	if t.Size() == 0 {
		return true
	}
	if t.unit != nil && t.unit.members == nil {
		return visit(t.unit, count*t.elements)
	}
	for range count {
		for i, m := range t.members {
			if !m.of.walk((m.bytes-t.before(i).bytes)/m.of.Size(), visit) {
				return false
			}
		}
	}
	return true
}
