package mpi

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

// SendInit returns an inactive persistent request. Each [Request.Start] of it is an [Isend] of what
// buf holds then. Errors in the arguments surface in Start. [Request.Free] releases it.
func SendInit[T any](c *Comm, buf []T, dest, tag int) Request {
	return sendInit(c, buf, dest, tag, engine.Standard)
}

// SsendInit is [SendInit] for [Issend].
func SsendInit[T any](c *Comm, buf []T, dest, tag int) Request {
	return sendInit(c, buf, dest, tag, engine.Synchronous)
}

func sendInit[T any](c *Comm, buf []T, dest, tag int, mode engine.Mode) Request {
	bytes, err := bufferOf(buf, "SendValue")
	if err != nil {
		return failed(err)
	}
	space, err := c.space()
	if err != nil {
		return failed(err)
	}
	handle, err := c.origin.engine.SendInit(space, bytes, dest, tag, mode)
	return c.request(handle, err, sizeOf[T]())
}

// RecvInit is [SendInit] for [Irecv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) Request {
	bytes, err := bufferOf(buf, "RecvValue")
	if err != nil {
		return failed(err)
	}
	space, err := c.space()
	if err != nil {
		return failed(err)
	}
	handle, err := c.origin.engine.RecvInit(space, bytes, source, tag)
	return c.request(handle, err, sizeOf[T]())
}

// Start begins the operation of an inactive persistent request. Any other request gives [ErrRequest].
func (r Request) Start() error {
	if r.handle == 0 {
		return r.unusable("start")
	}
	return r.origin.engine.Start(r.handle)
}

// StartAll starts persistent requests in order, and stops at the first error.
func StartAll(requests ...Request) error {
	for _, r := range requests {
		if err := r.Start(); err != nil {
			return err
		}
	}
	return nil
}
