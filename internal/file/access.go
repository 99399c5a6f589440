package file

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Place says where an access starts.
type Place uint8

// The places. A collective access at the shared pointer goes in the order of ranks.
const (
	AtOffset Place = iota
	AtPointer
	AtSharedPointer
)

// An Access is a read or a write.
type Access struct {
	Write, Collective bool
	Place             Place
	Offset            int // in etypes
	Buffer            datatype.Buffer
	Type              *datatype.Type // of the buffer's elements; only a Representation needs it
	Face              any            // the face's own, for its Representation
	Err               error          // an error that the face has found in the arguments, which must fail the other ranks too
}

// A transfer is an access that has its place in the stream.
type transfer struct {
	Access
	options
	file             *File
	representation   Representation // the view's, or a fileForm
	position, length int
	previous, own    turn // of a collective
}

// Do returns the bytes of the buffer that it moved. They are fewer than all only after an error, or when
// a read meets the end of the file.
func (f *File) Do(a Access) (int, error) {
	t := transfer{Access: a, file: f}
	if err := t.begin(); err != nil {
		return 0, err
	}
	defer t.end()
	f.await(t.previous)
	moved, inFile, err := t.run()
	if t.Place == AtPointer && inFile < t.length {
		f.mu.Lock()
		if f.view == t.view && f.position == t.position+t.length {
			f.position = t.view.roundUp(t.position + inFile)
		}
		f.mu.Unlock()
	}
	return moved, err
}

// Start moves the pointer, and leaves the rest to the background. A collective access at the shared pointer first waits
// for every rank to start it.
func (f *File) Start(a Access) (engine.Request, error) {
	t := &transfer{Access: a, file: f}
	if err := t.begin(); err != nil {
		return 0, err
	}
	if r, ok := t.representation.(ConfinedRepresentation); ok && r.Confined() {
		return t.startConfined(r)
	}
	return t.startInBackground()
}

func (t *transfer) startInBackground() (engine.Request, error) {
	f := t.file
	request, err := f.engine.Go(func() (int, error) {
		defer t.end()
		if t.previous.wait(); !t.Collective {
			f.workers <- struct{}{}
			defer func() { <-f.workers }()
		}
		goruntime.ExpectFaults() // not before its turn, since that takes a large stack
		moved, _, err := t.run()
		return moved, err
	})
	if err != nil {
		t.previous.wait()
		t.end()
	}
	return request, err
}

// begin finds where the access starts. A collective one with bad arguments keeps the error in Err, and goes on to tell the other ranks.
func (t *transfer) begin() (err error) {
	f := t.file
	if t.options, err = f.current(); err != nil {
		return err
	}
	if t.representation = t.view.Representation; t.Err == nil {
		t.Err = t.measure() // may call the program, and so holds no lock
	}
	f.mu.Lock()
	if f.closed {
		f.mu.Unlock()
		return errClosed
	}
	f.active.Add(1)
	if t.Collective {
		t.previous, t.own = f.queue()
	}
	if t.Place == AtPointer {
		t.position = f.position
		if t.Err = cmp.Or(t.Err, t.view.holds(t.position, t.length)); t.Err == nil {
			f.position += t.length
		}
	}
	f.mu.Unlock()

	if t.Err != nil {
		t.length = 0
	}
	if t.Place == AtSharedPointer && t.Collective {
		f.await(t.previous)
		t.position, err = f.advanceSharedInOrder(t.length)
	} else if t.Place == AtSharedPointer && t.length > 0 {
		t.position, err = f.advanceShared(t.length)
	}
	if t.Err = cmp.Or(t.Err, err, t.view.holds(t.position, t.length)); t.Err != nil && !t.Collective {
		t.end()
		return t.Err
	}
	return nil
}

func (t *transfer) end() {
	if t.own != nil {
		close(t.own)
	}
	t.file.active.Done()
}

// measure makes the checks that need no pointer.
func (t *transfer) measure() (err error) {
	if err = t.file.mode.allows(t.Write); err == nil && t.Place != AtSharedPointer {
		err = t.file.mode.allowsSeeking()
	}
	if err == nil && t.Place == AtOffset {
		t.position, err = t.view.positionOf(t.Offset)
	}
	if err != nil || !t.Write && t.view.Filetype.Size() == 0 {
		t.Buffer = datatype.Buffer{}
		return err
	}
	if t.length = t.Buffer.Len; t.length > 0 && t.view.Representation != nil {
		if t.length, err = t.representedLength(); err != nil {
			return err
		}
	}
	if t.length%t.view.unit != 0 {
		return fault.New(fault.Type, "%d bytes are not a whole number of the view's etypes of %d bytes", t.length, t.view.unit)
	}
	return nil
}

// run returns how many bytes it moved, as counted in memory and in the file.
func (t *transfer) run() (inMemory, inFile int, err error) {
	if t.Collective && t.file.size > 1 && !t.atomic && t.buffering() != disable {
		if t.view.Representation != nil {
			return t.convertCollective()
		}
		inFile, _, err = t.collective(t.Buffer, t.position, t.Err)
		return inFile, inFile, err
	}
	if err = t.Err; err == nil && t.length > 0 {
		inMemory, inFile, err = t.runIndependent()
	}
	if t.Collective {
		err = t.file.agree(err)
	}
	return inMemory, inFile, err
}

func (t *transfer) buffering() choice {
	if t.Write {
		return t.hints.Writes
	}
	return t.hints.Reads
}

func (t *transfer) runIndependent() (inMemory, inFile int, err error) {
	if !t.atomic {
		return t.convertIndependent()
	}
	from, to := t.view.bounds(t.position, t.length)
	excluding := t.file.exclusively(t.Write, from, to, func() { inMemory, inFile, err = t.convertIndependent() })
	return inMemory, inFile, cmp.Or(err, excluding)
}

func (t *transfer) convertIndependent() (inMemory, inFile int, err error) {
	if t.view.Representation != nil {
		return t.convert(t.independent)
	}
	inFile, err = t.independent(t.Buffer, t.position)
	return inFile, inFile, err
}
