package face

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/compound"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Send serves ready sends too.
func Send(form Form, buf datatype.Buffer, dest, tag int, c *Comm) (Request, error) {
	return c.send(form, buf, dest, tag, engine.Standard)
}

func Ssend(form Form, buf datatype.Buffer, dest, tag int, c *Comm) (Request, error) {
	return c.send(form, buf, dest, tag, engine.Synchronous)
}

func (c *Comm) send(form Form, buf datatype.Buffer, dest, tag int, mode engine.Mode) (Request, error) {
	switch form {
	case Blocking:
		return Request{}, process.engine.Send(c.Context(), buf, dest, tag, mode)
	case Nonblocking:
		return c.request(process.engine.Isend(c.Context(), buf, dest, tag, mode))
	default:
		return c.inactive(process.engine.SendInit(c.Context(), buf, dest, tag, mode))
	}
}

func Recv(buf datatype.Buffer, source, tag int, c *Comm, status Status) error {
	got, err := process.engine.Recv(c.Context(), buf, source, tag)
	status.set(got)
	return err
}

func Irecv(buf datatype.Buffer, source, tag int, c *Comm) (Request, error) {
	return c.request(process.engine.Irecv(c.Context(), buf, source, tag))
}

func RecvInit(buf datatype.Buffer, source, tag int, c *Comm) (Request, error) {
	return c.inactive(process.engine.RecvInit(c.Context(), buf, source, tag))
}

func Sendrecv(out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int, c *Comm, status Status) error {
	got, err := process.engine.Sendrecv(c.Context(), out, dest, sendTag, in, source, recvTag)
	status.set(got)
	return err
}

func Isendrecv(out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int, c *Comm) (Request, error) {
	return c.request(compound.Isendrecv(process.engine, c.Context(), out, dest, sendTag, in, source, recvTag))
}

func SendrecvReplace(buf datatype.Buffer, dest, sendTag, source, recvTag int, c *Comm, status Status) error {
	got, err := compound.SendrecvReplace(process.engine, c.Context(), buf, dest, sendTag, source, recvTag)
	status.set(got)
	return err
}

func IsendrecvReplace(buf datatype.Buffer, dest, sendTag, source, recvTag int, c *Comm) (Request, error) {
	return c.request(compound.IsendrecvReplace(process.engine, c.Context(), buf, dest, sendTag, source, recvTag))
}

func Probe(source, tag int, c *Comm, status Status) error {
	got, err := process.engine.Probe(c.Context(), source, tag)
	status.set(got)
	return err
}

func Iprobe(source, tag int, c *Comm, status Status) (bool, error) {
	got, found, err := process.engine.Iprobe(c.Context(), source, tag)
	if found {
		status.set(got)
	}
	return found, err
}

func Mprobe(source, tag int, c *Comm, handle Ref, status Status) error {
	_, err := c.matchedProbe(process.engine.Mprobe, source, tag, handle, status)
	return err
}

func Improbe(source, tag int, c *Comm, handle Ref, status Status) (bool, error) {
	return c.matchedProbe(process.engine.Improbe, source, tag, handle, status)
}

var fromNoProcess = engine.Status{Source: engine.ProcNull, Tag: engine.AnyTag}

type prober func(c *engine.Context, source, tag int) (engine.Message, engine.Status, error)

func (c *Comm) matchedProbe(probe prober, source, tag int, handle Ref, status Status) (bool, error) {
	if source == engine.ProcNull {
		handle.setHandle(abi.messageNoProc)
		status.set(fromNoProcess)
		return true, nil
	}
	message, got, err := probe(c.Context(), source, tag)
	if message == 0 {
		handle.setHandle(abi.messageNull)
		return false, err
	}
	handle.setHandle(Request{engine.Request(message), c.plain}.publish())
	status.set(got)
	return true, err
}

func Imrecv(buf datatype.Buffer, handle Ref) (Request, error) {
	if handle.handle() == abi.messageNoProc {
		handle.setHandle(abi.messageNull)
		return process.self.request(process.engine.Irecv(process.self.Context(), buf, engine.ProcNull, engine.AnyTag))
	}
	message, err := findRequest(handle.handle())
	if err != nil || message.id == 0 {
		return Request{}, fault.New(fault.Request, "%#x is not the handle of any message from a matched probe", uint32(handle.handle()))
	}
	id, err := process.engine.Imrecv(engine.Message(message.id), buf)
	if err == nil {
		handle.setHandle(abi.messageNull)
	}
	return Request{id, message.origin}, message.route(err)
}

func Mrecv(buf datatype.Buffer, handle Ref, status Status) error {
	r, err := Imrecv(buf, handle)
	if err != nil {
		return err
	}
	got, err := process.engine.Wait(r.id)
	status.set(got)
	return r.route(err)
}
