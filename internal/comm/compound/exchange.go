// Package compound builds the point-to-point operations that take several of the engine's requests:
// exchanges that do not block, buffered sends and partitioned transfers.
package compound

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// sent is the status of a send.
var sent = engine.Status{Source: engine.AnySource, Tag: engine.AnyTag}

// Finished returns a request that has already succeeded.
func Finished(e *engine.Engine) (engine.Request, error) {
	r, err := e.Manual()
	if err != nil {
		return 0, err
	}
	return r, e.Complete(r, engine.Result{Status: sent})
}

func isPending(e *engine.Engine, r engine.Request) bool {
	state, _ := e.Peek(r)
	return state == engine.Pending
}

// snapshot packs a buffer into library memory, which the caller gives back with release.
func snapshot(e *engine.Engine, buf datatype.Buffer) []byte {
	if buf.Len == 0 {
		return nil
	}
	packed := e.Scratch(buf.Len)
	buf.Pack(packed, 0)
	return packed
}

func release(e *engine.Engine, packed []byte) {
	if packed != nil {
		e.ReleaseScratch(packed)
	}
}

// An exchange is the task that ends when a send and a receive both have.
type exchange struct {
	engine        *engine.Engine
	send, receive engine.Request
	packed        []byte // what the send reads, if it is a copy
}

func (x *exchange) Advance() (engine.Request, engine.Result) {
	for _, r := range [...]engine.Request{x.receive, x.send} {
		if isPending(x.engine, r) {
			return r, engine.Result{}
		}
	}
	_, sendErr := x.engine.Wait(x.send)
	status, err := x.engine.Wait(x.receive)
	release(x.engine, x.packed)
	return 0, engine.Result{Status: status, Err: cmp.Or(err, sendErr)}
}

func (x *exchange) start(c *engine.Context, out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int) (engine.Request, error) {
	err := cmp.Or(c.Check(dest, sendTag, false), c.Check(source, recvTag, true))
	if err == nil {
		x.receive, err = x.engine.Irecv(c, in, source, recvTag)
	}
	if err == nil {
		if x.send, err = x.engine.Isend(c, out, dest, sendTag, engine.Standard); err != nil {
			abandon(x.engine, x.receive)
		}
	}
	if err != nil {
		release(x.engine, x.packed)
		return 0, err
	}
	return x.engine.StartTask(x)
}

// abandon gives up a receive. The engine's errors would only say that it is closed.
func abandon(e *engine.Engine, receive engine.Request) {
	_ = e.Cancel(receive)
	_ = e.Free(receive)
}

// Isendrecv starts a send and a receive. The request has the status of the receive.
func Isendrecv(e *engine.Engine, c *engine.Context, out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int) (engine.Request, error) {
	return (&exchange{engine: e}).start(c, out, dest, sendTag, in, source, recvTag)
}

// IsendrecvReplace is Isendrecv on one buffer.
func IsendrecvReplace(e *engine.Engine, c *engine.Context, buf datatype.Buffer, dest, sendTag, source, recvTag int) (engine.Request, error) {
	x := &exchange{engine: e, packed: snapshot(e, buf)}
	return x.start(c, datatype.Bytes(x.packed), dest, sendTag, buf, source, recvTag)
}

// SendrecvReplace is the blocking form of IsendrecvReplace.
func SendrecvReplace(e *engine.Engine, c *engine.Context, buf datatype.Buffer, dest, sendTag, source, recvTag int) (engine.Status, error) {
	packed := snapshot(e, buf)
	defer release(e, packed)
	return e.Sendrecv(c, datatype.Bytes(packed), dest, sendTag, buf, source, recvTag)
}
