package datatype

// A Section is a part of a Fortran array that MPI treats as if it were contiguous. It consists of runs of bytes, which
// are repeated along each dimension, the first fastest.
type Section struct {
	Run            int
	Extents, Steps []int // of each dimension; the steps in bytes
}

// offset returns where a byte of the contiguous form lies.
func (s *Section) offset(position int) int {
	offset, index := position%s.Run, position/s.Run
	for i, extent := range s.Extents {
		offset, index = offset+index%extent*s.Steps[i], index/extent
	}
	return offset
}

// InSection returns a type of which one element is count elements of t in a section, which they must not leave.
// Its origin is the section's first byte. It has their signature, and decodes as Contiguous(count, t).
func (t *Type) InSection(count int, s Section) (*Type, error) {
	place, err := t.Place(count)
	if err != nil {
		return nil, err
	}
	var pieces union
	place.Stripes(0, place.Len, func(position, size, repeats, stride int) bool {
		for ; repeats > 0; repeats, position = repeats-1, position+stride {
			for from, end := position, position+size; from < end; {
				n := min(end-from, s.Run-from%s.Run)
				piece := shape{body: span{size: n}, upper: n, trueUpper: n, align: 1}
				piece.displace(s.offset(from))
				pieces.add(&piece)
				from += n
			}
		}
		return true
	})
	return (&Type{shape: pieces.shape(), recipe: Recipe{CombinerContiguous, []int{count}, []*Type{t}}}).finish()
}
