package file

import (
	"iter"
	"slices"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A Representation is a form that data takes in a file, other than the one in memory.
type Representation interface {
	// Size returns the bytes of a basic type in the file.
	Size(basic *datatype.Type) (int, error)
	// Convert fills the piece's File for a write, and its Memory for a read.
	Convert(a *Access, p *Piece) error
}

// A Piece is some consecutive basic elements of an access.
type Piece struct {
	Memory       datatype.Buffer
	File         []byte
	First, Count int // in basic elements

	runs []run
}

// A run is count elements of one basic type, which take size bytes each in the file.
type run struct {
	basic       *datatype.Type
	count, size int
}

// External32 is MPI's portable representation.
type External32 struct{}

// Size implements Representation.
func (External32) Size(basic *datatype.Type) (int, error) { return basic.ExternalBytes(1) }

// Convert implements Representation.
func (External32) Convert(a *Access, p *Piece) (err error) {
	done, position := 0, 0
	for _, r := range p.runs {
		memory := p.Memory.Slice(done, r.count*r.basic.Size())
		if a.Write {
			position, err = r.basic.PackExternal(memory, p.File, position)
		} else {
			position, err = r.basic.UnpackExternal(memory, p.File, position)
		}
		if done += memory.Len; err != nil {
			break
		}
	}
	return err
}

// Represented returns a type as it lies in a file. The representation is nil for native.
func Represented(t *datatype.Type, r Representation) (*datatype.Type, error) {
	if r == nil {
		return t, nil
	}
	return t.Represented(r.Size)
}

func (t *transfer) representedLength() (int, error) {
	inFile, err := Represented(t.Type, t.view.Representation)
	if err != nil {
		return 0, err
	}
	return inFile.Bytes(t.Buffer.Len / t.Type.Size())
}

const mostRuns = 1 << 15

// pieces cuts the access into parts of about a chunk. It reuses one Piece.
func (t *transfer) pieces() iter.Seq2[*Piece, error] {
	return func(yield func(*Piece, error) bool) {
		if t.length == 0 {
			return
		}
		var p Piece
		done, inMemory, inFile := 0, 0, 0
		emit := func() bool {
			p.Memory, p.File = t.Buffer.Slice(done, inMemory), slices.Grow(p.File[:0], inFile)[:inFile]
			more := yield(&p, nil)
			done, inMemory, inFile = done+inMemory, 0, 0
			p.First, p.Count, p.runs = p.First+p.Count, 0, p.runs[:0]
			return more
		}
		for basic, count := range t.Type.Basics(t.Buffer.Len / t.Type.Size()) {
			size, err := t.view.Representation.Size(basic)
			if err != nil {
				yield(nil, err)
				return
			}
			for count > 0 {
				n := min(count, max(1, (t.hints.Chunk-inFile)/max(1, size)))
				p.runs, p.Count, count = append(p.runs, run{basic, n, size}), p.Count+n, count-n
				inMemory, inFile = inMemory+n*basic.Size(), inFile+n*size
				if (inFile >= t.hints.Chunk || len(p.runs) == mostRuns) && !emit() {
					return
				}
			}
		}
		if p.Count > 0 {
			emit()
		}
	}
}

// shorten keeps the whole elements in the first n bytes of File.
func (p *Piece) shorten(n int) {
	inMemory, inFile := 0, 0
	p.Count = 0
	for i := range p.runs {
		r := &p.runs[i]
		short := r.count*r.size > n-inFile
		if short {
			r.count = (n - inFile) / r.size
		}
		p.Count, inMemory, inFile = p.Count+r.count, inMemory+r.count*r.basic.Size(), inFile+r.count*r.size
		if short {
			p.runs = p.runs[:i+1]
			break
		}
	}
	p.Memory, p.File = p.Memory.Slice(0, inMemory), p.File[:inFile]
}

// convert passes the access, piece by piece, through a function that moves native bytes.
func (t *transfer) convert(move func(b datatype.Buffer, position int) (int, error)) (inMemory, inFile int, err error) {
	for p, err := range t.pieces() {
		if err == nil && t.Write {
			err = t.representation.Convert(&t.Access, p)
		}
		if err != nil {
			return inMemory, inFile, err
		}
		n, err := move(datatype.Bytes(p.File), t.position+inFile)
		short := n < len(p.File)
		if short {
			p.shorten(n)
		}
		if err == nil && !t.Write && p.Count > 0 {
			err = t.representation.Convert(&t.Access, p)
		}
		if inMemory, inFile = inMemory+p.Memory.Len, inFile+len(p.File); short || err != nil {
			return inMemory, inFile, err
		}
	}
	return inMemory, inFile, nil
}

// convertCollective makes a collective access of each piece. A rank that has finished joins
// the others' accesses with an empty buffer.
func (t *transfer) convertCollective() (inMemory, inFile int, err error) {
	var common error
	if err = t.Err; err == nil {
		inMemory, inFile, err = t.convert(func(b datatype.Buffer, position int) (n int, _ error) {
			if b.Len > 0 {
				n, _, common = t.collective(b, position, nil)
			}
			return n, common
		})
	}
	for anyHasData := true; anyHasData && common == nil; {
		_, anyHasData, common = t.collective(datatype.Buffer{}, 0, err)
	}
	return inMemory, inFile, common
}
