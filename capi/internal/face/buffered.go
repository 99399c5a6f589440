package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/compound"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// An attachment is the place for a buffer of buffered sends: the process's, a session's or a communicator's.
type attachment struct{ current atomic.Pointer[attached] }

type attached struct {
	*compound.AttachedBuffer
	address Address
	size    int
}

func (a *attachment) attach(address Address, size int) error {
	capacity := size
	switch {
	case address == Address(constant("MPI_BUFFER_AUTOMATIC")):
		size, capacity = 0, compound.Unlimited
	case size < 0:
		return blame("size", fault.New(fault.Argument, "it is %d, and must not be negative", size))
	case size > 0 && address == 0:
		return fault.New(fault.Buffer, "it is null, and the size is %d", size)
	}
	if !a.current.CompareAndSwap(nil, &attached{compound.NewAttachedBuffer(process.engine, capacity), address, size}) {
		return fault.New(fault.Buffer, "a buffer is attached already; detach it first")
	}
	return nil
}

// detach waits for the messages in the buffer, if there is one.
func (a *attachment) detach() (Address, int, error) {
	old := a.current.Swap(nil)
	if old == nil {
		return 0, 0, nil
	}
	return old.address, old.size, old.Flush()
}

func (a *attachment) flush() error {
	if current := a.current.Load(); current != nil {
		return current.Flush()
	}
	return nil
}

func (a *attachment) startFlush(c *Comm) (Request, error) {
	if current := a.current.Load(); current != nil {
		return c.request(current.StartFlush())
	}
	return c.request(compound.Finished(process.engine))
}

func (c *Comm) bufferedSend(buf datatype.Buffer, dest, tag int) error {
	if dest == engine.ProcNull {
		return nil
	}
	current := c.buffer.current.Load()
	if current == nil && c.session != nil {
		current = c.session.buffer.current.Load()
	}
	if current == nil {
		current = process.buffer.current.Load()
	}
	if current == nil {
		return fault.New(fault.Buffer, "no buffer is attached; call MPI_Buffer_attach first")
	}
	return current.Send(c.Context(), buf, dest, tag)
}

func Bsend(form Form, buf datatype.Buffer, dest, tag int, c *Comm) (Request, error) {
	if err := c.Context().Check(dest, tag, false); err != nil {
		return Request{}, err
	}
	if form == Blocking {
		return Request{}, c.bufferedSend(buf, dest, tag)
	}
	start := func() (engine.Request, error) {
		if err := c.bufferedSend(buf, dest, tag); err != nil {
			return 0, err
		}
		return compound.Finished(process.engine)
	}
	if form == Persistent {
		return c.persistent(start)
	}
	return c.request(start())
}

func BufferAttach(address Address, size int) error { return process.buffer.attach(address, size) }
func BufferDetach() (Address, int, error)          { return process.buffer.detach() }
func BufferFlush() error                           { return process.buffer.flush() }
func BufferIflush() (Request, error)               { return process.buffer.startFlush(process.self) }

func CommAttachBuffer(c *Comm, address Address, size int) error {
	return c.buffer.attach(address, size)
}
func CommDetachBuffer(c *Comm) (Address, int, error) { return c.buffer.detach() }
func CommFlushBuffer(c *Comm) error                  { return c.buffer.flush() }
func CommIflushBuffer(c *Comm) (Request, error)      { return c.buffer.startFlush(c) }

func SessionAttachBuffer(s *Session, address Address, size int) error {
	return s.buffer.attach(address, size)
}
func SessionDetachBuffer(s *Session) (Address, int, error) { return s.buffer.detach() }
func SessionFlushBuffer(s *Session) error                  { return s.buffer.flush() }
func SessionIflushBuffer(s *Session) (Request, error)      { return s.buffer.startFlush(process.self) }
