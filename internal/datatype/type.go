package datatype

import (
	"cmp"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// MaxDepth is how deeply derived types may nest.
const MaxDepth = 4096

// A Type is an MPI datatype.
type Type struct {
	shape
	signature
	row    *Layout // of consecutive elements; nil if they form one run
	depth  int
	recipe Recipe

	onlyMember [1]member // spares most types an allocation
}

// A Kind says how the bytes of a scalar are to be read.
type Kind uint8

// The kinds of scalar. Each comes in the sizes that C, Fortran or Go give it.
const (
	Byte            Kind = iota + 1 // never interpreted
	Character                       // text
	Signed                          // an integer
	Unsigned                        // an integer
	Logical                         // false if all bits are zero
	Float                           // IEEE 754 binary
	Complex                         // two of Float
	Extended                        // C's long double
	ExtendedComplex                 // two of Extended
	BrainFloat                      // the upper half of a 4-byte Float
)

// A Scalar is one of MPI's basic elements.
type Scalar struct {
	Kind Kind
	Size int
}

// parts is how many numbers of equal size make up the scalar.
func (s Scalar) parts() int {
	if s.Kind == Complex || s.Kind == ExtendedComplex {
		return 2
	}
	return 1
}

// Basic returns a new predefined type, whose elements take externalSize bytes in external32.
func Basic(kind Kind, size, externalSize int) *Type {
	scalar := Scalar{kind, size}
	t := &Type{
		shape:     shape{body: span{size: size}, upper: size, trueUpper: size, align: size / scalar.parts()},
		signature: signature{scalar: scalar, elements: 1, external: externalSize},
	}
	t.unit = t
	return t
}

// Pair returns a new predefined type for MinLoc and MaxLoc: a C struct of two basic types.
func Pair(value, index *Type) *Type {
	offset := (value.Size() + index.align - 1) / index.align * index.align
	var u union
	second := index.shape
	second.displace(offset)
	u.add(&value.shape)
	u.add(&second)
	t := &Type{shape: u.shape()}
	t.pad()
	t.addMember(value, 1)
	t.addMember(index, 1)
	t.row, t.unit, t.pair = t.body.row(t.Extent()), t, [2]Scalar{value.scalar, index.scalar}
	return t
}

// Marker returns MPI_LB or MPI_UB, which hold no data and set one bound of a struct.
func Marker(upper bool) *Type { return &Type{shape: shape{lowerSet: !upper, upperSet: upper}} }

// Size returns the packed bytes of one element.
func (t *Type) Size() int { return t.body.size }

// Lower returns the lower bound.
func (t *Type) Lower() int { return t.lower }

// Extent returns the distance from one element to the next, which may be negative.
func (t *Type) Extent() int { return t.upper - t.lower }

// TrueLower returns the offset of the lowest byte of data.
func (t *Type) TrueLower() int { return t.trueLower }

// TrueExtent returns the bytes from the lowest byte of data to the highest, inclusive.
func (t *Type) TrueExtent() int { return t.trueUpper - t.trueLower }

// Dense reports whether any number of elements is one run of bytes that starts at the origin.
func (t *Type) Dense() bool { return t.row == nil && t.body.offset == 0 }

// Bytes returns the packed size of count elements.
func (t *Type) Bytes(count int) (int, error) {
	if uint(count|t.Size()|t.Extent()) < 1<<30 {
		return count * t.Size(), nil
	}
	return t.manyBytes(count)
}

func (t *Type) manyBytes(count int) (int, error) {
	size := product(count, t.Size())
	if count < 0 || !inRange(size) || size > 0 && !inRange(product(count, t.Extent())) {
		return 0, goruntime.NewError(func() error { return t.badCount(count) })
	}
	return size, nil
}

func (t *Type) badCount(count int) error {
	return cmp.Or(checkCount(count),
		fault.New(fault.Count, "%d elements of size %d and extent %d pass the limit of 2^60 bytes", count, t.Size(), t.Extent()))
}

// Buffer returns count elements, the first with its origin displacement bytes after base. Only the
// address of the first packed byte is ever formed, so the origin need not be valid: with a nil base,
// which is MPI_BOTTOM, the displacements are addresses.
func (t *Type) Buffer(base unsafe.Pointer, displacement, count int) (Buffer, error) {
	size, err := t.Bytes(count)
	if size == 0 {
		return Buffer{}, err
	}
	offset := displacement + t.body.offset
	if lowest := int(uintptr(base)) + displacement + t.trueLower + min(0, (count-1)*t.Extent()); lowest < firstAddress {
		return Buffer{}, goruntime.NewError(func() error {
			return fault.New(fault.Buffer,
				"the data would lie at address %#x; a null buffer needs a count of 0 or a type of absolute addresses", lowest)
		})
	}
	return Buffer{Base: unsafe.Add(base, offset), Len: size, Layout: t.body.along(t.row, count).layout}, nil
}

// firstAddress is the end of the page that is never mapped. Go's runtime dies of a pointer into it.
const firstAddress = 4096

// Footprint returns the memory that count elements touch, as an offset from their origin and a size.
// Bytes must have accepted the count.
func (t *Type) Footprint(count int) (lower, size int) {
	if count == 0 || t.Size() == 0 {
		return 0, 0
	}
	last := (count - 1) * t.Extent()
	return t.trueLower + min(last, 0), t.TrueExtent() + max(last, -last)
}
