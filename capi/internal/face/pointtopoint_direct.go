package face

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These translate arguments that are right, and call the engine. The rest they decline.

// comm returns nil unless the handle names a communicator that may be used.
func (a Arguments) comm(i int) (c *Comm) {
	goruntime.Inline(func() {
		if c = process.world; a.Int(i) != worldWord {
			c = usableComm(a.Handle(i))
		}
	})
	return c
}

// worldWord is MPI_COMM_WORLD as an argument while that is valid, and otherwise no handle.
var worldWord = noWorld

const noWorld = 1 << 40

//go:noinline
func usableComm(h Handle) *Comm {
	if c := comms.findInline(h); c != nil && c.Err() == nil {
		return c
	}
	return nil
}

// plainSizes has the size of each predefined datatype that has no gaps, by the last byte of its handle.
var plainSizes [256]struct {
	handle int // plus one, so that no handle matches an empty entry
	size   int
}

// contiguous reads an address, a count and a datatype. The length is negative unless they are right and have no gaps.
func (a Arguments) contiguous(i int) (buf datatype.Buffer) {
	goruntime.Inline(func() {
		address, count, h := a.Address(i), a.Int(i+1), a.Handle(i+2)
		if plain := &plainSizes[uint8(h)]; plain.handle == int(h)+1 && int(address) >= firstPage && uint(count) < 1<<30 {
			buf.Base, buf.Len = address.pointer(), count*plain.size
		} else {
			buf.Base, buf.Len = otherContiguous(address, count, h)
		}
	})
	return buf
}

func otherContiguous(address Address, count int, h Handle) (unsafe.Pointer, int) {
	switch t := datatypes.find(h); {
	case t.isContiguous(address, count):
		return address.pointer(), count * t.Size()
	case count == 0:
		return nil, 0
	}
	return nil, -1
}

// invalid is below every special rank and tag.
const invalid = -1 << 30

func (a Arguments) dest(i int) int {
	switch rank := a.Int(i); {
	case rank >= 0:
		return rank
	case rank == abi.procNull:
		return engine.ProcNull
	}
	return invalid
}

// pattern reads a source and a tag. The source is invalid if either is.
func (a Arguments) pattern(i int) (source, tag int) {
	goruntime.Inline(func() {
		if source, tag = a.Int(i), a.Int(i+1); source|tag >= 0 {
			return
		}
		if source == abi.anySource {
			source = engine.AnySource
		} else {
			source = a.dest(i)
		}
		if tag == abi.anyTag {
			tag = engine.AnyTag
		} else if tag < 0 {
			source = invalid
		}
	})
	return source, tag
}

// started stores the handle of a request of the communicator's.
func (c *Comm) started(id engine.Request, to Address) {
	goruntime.Inline(func() {
		handle := requestBits | Handle(id.Index())
		if index := id.Index(); index-1 < uint32(len(lowRequests)-1) && c.plain.borrowed {
			lowRequests[index].set(Request{id, c.plain})
		} else if id != request.SentAtOnce {
			handle = c.publishRarely(id)
		}
		Ref{to, abi.handleWidth}.setHandle(handle)
	})
}

func (c *Comm) publishRarely(id engine.Request) (h Handle) {
	c.plain.borrowed = true
	if int(id.Index()) >= len(lowRequests) && originAt(id.Index()) == c.plain {
		return requestBits | Handle(id.Index())
	}
	goruntime.Enter(func() { h = Request{id, c.plain}.publish() })
	return h
}

func DirectSend(a Arguments, form Form, _ bool) error { return a.send(form, engine.Standard) }

func DirectSsend(a Arguments, form Form, _ bool) error { return a.send(form, engine.Synchronous) }

func (a Arguments) send(form Form, mode engine.Mode) error {
	buf, held := a.buffer(0)
	dest, c, err := a.dest(3), a.comm(5), ErrDeclined
	switch {
	case buf.Len < 0 || dest == invalid || c == nil:
	case form == Blocking:
		err = process.engine.Send(c.Context(), buf, dest, a.Int(4), mode)
	case form == Nonblocking && a.Address(6) >= firstPage:
		var id engine.Request
		id, err = process.engine.IsendForeign(c.Context(), buf, dest, a.Int(4), mode)
		c.started(id, a.Address(6))
	}
	held.end()
	return err
}

func DirectRecv(a Arguments, _ bool) error {
	buf, held := a.buffer(0)
	c := a.comm(5)
	source, tag := a.pattern(3)
	if buf.Len < 0 || source == invalid || c == nil {
		held.end()
		return ErrDeclined
	}
	got, err := process.engine.Recv(c.Context(), buf, source, tag)
	a.Status(6).set(got)
	held.end()
	return err
}

func DirectIrecv(a Arguments, _ bool) error {
	buf, held := a.buffer(0)
	c := a.comm(5)
	source, tag := a.pattern(3)
	if buf.Len < 0 || source == invalid || c == nil || a.Address(6) < firstPage {
		held.end()
		return ErrDeclined
	}
	id, err := process.engine.IrecvForeign(c.Context(), buf, source, tag)
	c.started(id, a.Address(6))
	held.end()
	return err
}

func DirectSendrecv(a Arguments, _ bool) error {
	out, heldOut := a.buffer(0)
	in, heldIn := a.buffer(5)
	dest, c, err := a.dest(3), a.comm(10), ErrDeclined
	if source, tag := a.pattern(8); out.Len|in.Len >= 0 && dest != invalid && source != invalid && c != nil {
		var got engine.Status
		got, err = process.engine.Sendrecv(c.Context(), out, dest, a.Int(4), in, source, tag)
		a.Status(11).set(got)
	}
	heldOut.end()
	heldIn.end()
	return err
}

func DirectProbe(a Arguments) error {
	c := a.comm(2)
	source, tag := a.pattern(0)
	if source == invalid || c == nil {
		return ErrDeclined
	}
	got, err := process.engine.Probe(c.Context(), source, tag)
	a.Status(3).set(got)
	return err
}

func DirectIprobe(a Arguments) error {
	c := a.comm(2)
	source, tag := a.pattern(0)
	if source == invalid || c == nil || a.Address(3) < firstPage {
		return ErrDeclined
	}
	got, found, err := process.engine.Iprobe(c.Context(), source, tag)
	if *at[int32](a.Address(3)) = int32(flag(found)); found {
		a.Status(4).set(got)
	}
	return err
}
