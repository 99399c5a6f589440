package mpi

import (
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Send sends buf to rank dest, and returns once buf may be changed. That can be before the message is
// received, or only after. The tag is from 0 to [MaxTag].
func Send[T any](c *Comm, buf []T, dest, tag int) error {
	if hasPointers[T]() {
		return pointerError[T]("SendValue")
	}
	return c.send(bytesOf(buf), dest, tag, engine.Standard)
}

// Ssend is [Send], but returns only after a receive has matched the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int) error {
	if hasPointers[T]() {
		return pointerError[T]("SendValue")
	}
	return c.send(bytesOf(buf), dest, tag, engine.Synchronous)
}

// Isend starts a [Send] and never blocks. The caller must not change buf until the request has
// finished. Errors surface when it is waited for.
func Isend[T any](c *Comm, buf []T, dest, tag int) Request {
	if hasPointers[T]() {
		return failed(pointerError[T]("SendValue"))
	}
	return c.isend(bytesOf(buf), dest, tag, engine.Standard)
}

// Issend is [Isend], but the request finishes only after a receive has matched the message.
func Issend[T any](c *Comm, buf []T, dest, tag int) Request {
	if hasPointers[T]() {
		return failed(pointerError[T]("SendValue"))
	}
	return c.isend(bytesOf(buf), dest, tag, engine.Synchronous)
}

func (c *Comm) send(buf datatype.Buffer, dest, tag int, mode engine.Mode) error {
	space, err := c.space()
	if err != nil {
		return err
	}
	return c.origin.engine.Send(space, buf, dest, tag, mode)
}

func (c *Comm) isend(buf datatype.Buffer, dest, tag int, mode engine.Mode) Request {
	space, err := c.space()
	if err != nil {
		return failed(err)
	}
	handle, err := c.origin.engine.Isend(space, buf, dest, tag, mode)
	return c.request(handle, err, 1)
}
