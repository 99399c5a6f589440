package file

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A ConfinedRepresentation may call code of a program that expects no other threads. A nonblocking access then keeps
// a copy of its data in the file's form. A write converts as it starts, and a read in a later call that waits or tests.
// So the goroutine of the access never waits for the program, which may itself be waiting for that goroutine.
type ConfinedRepresentation interface {
	Representation
	// Confined reports whether the program expects no other threads.
	Confined() bool
	// MayRunHere is as in task.Confined.
	MayRunHere() bool
}

// A fileForm stands in for such a representation in the background, where it only copies. Pieces come in order.
type fileForm struct {
	ConfinedRepresentation // whose sizes are known by now
	data                   []byte
}

// Convert implements Representation.
func (f *fileForm) Convert(a *Access, p *Piece) error {
	if a.Write {
		f.data = f.data[copy(p.File, f.data):]
	} else {
		f.data = append(f.data, p.File...)
	}
	return nil
}

// startConfined is startInBackground for such a representation.
func (t *transfer) startConfined(r ConfinedRepresentation) (engine.Request, error) {
	form, background := &fileForm{r, make([]byte, 0, t.length)}, *t
	background.representation = form
	if !t.Write {
		read, err := background.startInBackground()
		if err != nil {
			return 0, err
		}
		return t.file.engine.StartTask(&conversion{fileForm: form, of: t, read: read})
	}
	if t.Err == nil {
		_, _, background.Err = t.convert(func(b datatype.Buffer, _ int) (int, error) {
			form.data = append(form.data, b.Contiguous()...)
			return b.Len, nil
		})
	}
	return background.startInBackground()
}

// A conversion is the confined task that follows a read.
type conversion struct {
	*fileForm
	of      *transfer
	read    engine.Request
	started bool
}

// Advance implements engine.Task.
func (c *conversion) Advance() (engine.Request, engine.Result) {
	if !c.started {
		c.started = true
		return c.read, engine.Result{}
	}
	status, err := c.of.file.engine.Wait(c.read) // it has finished
	moved, _, failure := c.of.convert(func(b datatype.Buffer, _ int) (int, error) {
		n := copy(b.Contiguous(), c.data)
		c.data = c.data[n:]
		return n, nil
	})
	status.Bytes = moved
	return 0, engine.Result{Status: status, Err: cmp.Or(err, failure)}
}
