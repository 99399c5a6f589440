package mpi

import (
	"context"
	"errors"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/compound"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Recv waits for a message from rank source with the tag, and stores it at the start of buf. The source
// may be [AnySource] and the tag [AnyTag]. A shorter message leaves the rest of buf alone. A longer one
// fills buf and gives [ErrTruncate]; the rest of it is dropped.
func Recv[T any](c *Comm, buf []T, source, tag int) (Status, error) {
	if hasPointers[T]() {
		return emptyStatus(), pointerError[T]("RecvValue")
	}
	space, err := c.space()
	if err != nil {
		return emptyStatus(), err
	}
	// Not c.recv: here the size is a constant, which makes the division a shift.
	status, err := c.origin.engine.Recv(space, bytesOf(buf), source, tag)
	return statusOf(status, sizeOf[T]()), err
}

// RecvContext is [Recv], but gives up with the context's error if the context ends before a message has
// matched. No message is lost, and buf is the caller's again whenever it returns.
func RecvContext[T any](ctx context.Context, c *Comm, buf []T, source, tag int) (Status, error) {
	request := Irecv(c, buf, source, tag)
	if request.handle != 0 && c.origin.engine.Await(ctx, request.handle) != nil {
		// If Cancel fails, Wait fails alike.
		_ = request.Cancel()
	}
	status, err := request.Wait()
	if errors.Is(err, ErrCancelled) {
		return emptyStatus(), ctx.Err()
	}
	return status, err
}

// RecvNew is [Recv] into a new slice as long as the message. A message that is not a whole number of
// elements is dropped, and gives [ErrType].
func RecvNew[T any](c *Comm, source, tag int) ([]T, Status, error) {
	message, status, err := Mprobe[T](c, source, tag)
	if err != nil {
		return nil, status, err
	}
	if status.Count == Undefined {
		if _, err := Mrecv[T](message, nil); !errors.Is(err, ErrTruncate) {
			return nil, status, err
		}
		return nil, status, fault.New(fault.Type,
			"the message from rank %d with tag %d has %d bytes, but an element of %T has %d; receive the type that was sent",
			status.Source, status.Tag, message.bytes, []T(nil), sizeOf[T]())
	}
	buf := make([]T, status.Count)
	if status, err = Mrecv(message, buf); err != nil {
		return nil, status, err
	}
	return buf, status, nil
}

// Irecv starts a [Recv] and never blocks. The caller must not use buf until the request has finished.
// Errors surface when it is waited for.
func Irecv[T any](c *Comm, buf []T, source, tag int) Request {
	if hasPointers[T]() {
		return failed(pointerError[T]("RecvValue"))
	}
	return c.irecv(bytesOf(buf), source, tag, sizeOf[T]())
}

// Sendrecv sends from one buffer and receives into another at the same time, so that ranks can shift
// data along a chain or around a ring in any order. Buffers that overlap give
// [ErrBuffer]; see [SendrecvReplace].
func Sendrecv[S, R any](c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int) (Status, error) {
	switch {
	case hasPointers[S]():
		return emptyStatus(), pointerError[S]("SendValue")
	case hasPointers[R]():
		return emptyStatus(), pointerError[R]("RecvValue")
	}
	space, err := c.space()
	if err != nil {
		return emptyStatus(), err
	}
	sent, received := bytesOf(send), bytesOf(recv)
	if shared := spanOf(sent).shared(spanOf(received)); shared > 0 && dest != ProcNull && source != ProcNull {
		return emptyStatus(), fault.New(fault.Buffer,
			"the buffers of Sendrecv share %d bytes; use separate ones, or SendrecvReplace", shared)
	}
	status, err := c.origin.engine.Sendrecv(space, sent, dest, sendTag, received, source, recvTag)
	return statusOf(status, sizeOf[R]()), err
}

// SendrecvReplace is [Sendrecv] with one buffer, at the cost of a copy of it.
func SendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int) (Status, error) {
	if hasPointers[T]() {
		return emptyStatus(), pointerError[T]("SendValue and RecvValue")
	}
	if err := c.usable(); err != nil {
		return emptyStatus(), err
	}
	status, err := compound.SendrecvReplace(c.origin.engine, c.core.Context(), bytesOf(buf), dest, sendTag, source, recvTag)
	return statusOf(status, sizeOf[T]()), err
}

func (c *Comm) recv(buf datatype.Buffer, source, tag, elementSize int) (Status, error) {
	space, err := c.space()
	if err != nil {
		return emptyStatus(), err
	}
	status, err := c.origin.engine.Recv(space, buf, source, tag)
	return statusOf(status, elementSize), err
}

func (c *Comm) irecv(buf datatype.Buffer, source, tag, elementSize int) Request {
	space, err := c.space()
	if err != nil {
		return failed(err)
	}
	handle, err := c.origin.engine.Irecv(space, buf, source, tag)
	return c.request(handle, err, elementSize)
}
