package mpi

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Probe waits for a message that [Recv] would take, and describes it without receiving it. Count is in
// elements of T. Another goroutine's receive may take the message first; [Mprobe] prevents that.
func Probe[T any](c *Comm, source, tag int) (Status, error) {
	space, err := probeSpace[T](c)
	if err != nil {
		return emptyStatus(), err
	}
	status, err := c.origin.engine.Probe(space, source, tag)
	return statusOf(status, sizeOf[T]()), err
}

// Iprobe is [Probe], but never blocks. Called in a loop, it finds any message that has been sent.
func Iprobe[T any](c *Comm, source, tag int) (status Status, found bool, err error) {
	space, err := probeSpace[T](c)
	if err != nil {
		return emptyStatus(), false, err
	}
	raw, found, err := c.origin.engine.Iprobe(space, source, tag)
	if !found {
		return emptyStatus(), false, err
	}
	return statusOf(raw, sizeOf[T]()), true, err
}

// A Message is one that a matched probe has set aside, so that no receive or probe can see it.
// Exactly one call of [Mrecv] or [Imrecv] must receive it.
type Message struct {
	comm   *Comm
	handle engine.Message
	bytes  int
}

// Mprobe is [Probe], but also sets the message aside for the caller.
func Mprobe[T any](c *Comm, source, tag int) (Message, Status, error) {
	space, err := probeSpace[T](c)
	if err != nil {
		return Message{}, emptyStatus(), err
	}
	handle, status, err := c.origin.engine.Mprobe(space, source, tag)
	if err != nil {
		return Message{}, emptyStatus(), err
	}
	return Message{c, handle, status.Bytes}, statusOf(status, sizeOf[T]()), nil
}

// Improbe is [Mprobe], but never blocks.
func Improbe[T any](c *Comm, source, tag int) (message Message, status Status, found bool, err error) {
	space, err := probeSpace[T](c)
	if err != nil {
		return Message{}, emptyStatus(), false, err
	}
	handle, raw, err := c.origin.engine.Improbe(space, source, tag)
	if err != nil || handle == 0 {
		return Message{}, emptyStatus(), false, err
	}
	return Message{c, handle, raw.Bytes}, statusOf(raw, sizeOf[T]()), true, nil
}

// Mrecv is [Recv] for a message that was set aside. One that was received before gives [ErrRequest].
func Mrecv[T any](message Message, buf []T) (Status, error) {
	return Imrecv(message, buf).Wait()
}

// Imrecv starts an [Mrecv] and never blocks.
func Imrecv[T any](message Message, buf []T) Request {
	bytes, err := bufferOf(buf, "RecvValue")
	if err != nil {
		return failed(err)
	}
	if message.comm == nil {
		return failed(fault.New(fault.Request, "cannot receive the zero Message; use one that Mprobe or Improbe found"))
	}
	handle, err := message.comm.origin.engine.Imrecv(message.handle, bytes)
	return message.comm.request(handle, err, sizeOf[T]())
}

func probeSpace[T any](c *Comm) (*engine.Context, error) {
	if err := checkPlain[T]("RecvValue"); err != nil {
		return nil, err
	}
	return c.space()
}
