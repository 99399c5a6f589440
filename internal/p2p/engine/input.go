package engine

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// framesInTurn is how many frames are read before other work gets a turn.
const framesInTurn = 64

// readFrames handles a turn of frames, and reports whether there was any.
func (e *Engine) readFrames() bool {
	for n := 0; n < framesInTurn; n++ {
		h, payload := e.transport.Next()
		if h == nil {
			return n > 0
		}
		e.dispatch(h, payload)
		e.transport.Consume()
		n += e.transport.Batch(framesInTurn-n-1, e.dispatch)
	}
	return true
}

func (e *Engine) dispatch(h *transport.Header, payload []byte) {
	switch h.Kind {
	case frameEager, frameEnvelope:
		e.arrive(h, payload)
	case frameData:
		e.unstage(h.ID, int(h.Offset()), payload)
	case frameLead:
		if id := e.peers[h.Source].led; id != 0 {
			e.unstage(id, int(h.Offset()), payload)
		}
	case framePulled:
		e.onPulled(h, payload)
	case frameService:
		if e.service != nil {
			e.service.Receive(h, payload)
		}
	case frameAside:
		e.takeAside(h, payload)
	case frameWarning:
		e.passWarning(string(payload))
	case frameReport:
		e.onReport(h, payload)
	default:
		e.onNote(h.Source, &note{kind: h.Kind, flags: h.Flags, id: h.ID, context: h.Context, tag: h.Tag, body: readBody(payload)})
	}
}

func (e *Engine) onNote(peer int32, n *note) {
	switch n.kind {
	case frameSignal:
		e.onSignal(peer, n.signal())
	case frameDone:
		e.endSend(n.id, e.at(n.id))
		for _, id := range n.moreDone()[:n.flags] {
			e.endSend(id, e.at(id))
		}
	case frameClear:
		e.onClear(n)
	case frameExpose:
		e.onExpose(n)
	case frameExposed:
		e.onExposed(n)
	case frameConceal:
		e.onConceal(n)
	case frameHelp:
		e.onHelp(n)
	case frameCopied:
		e.endReceive(n.id, e.at(n.id))
	case frameRetract:
		e.onRetract(origin{peer, n.id})
	case frameRetracted:
		e.at(n.id).flags |= cancelled
		e.endSend(n.id, e.at(n.id))
	case frameMove:
		e.onMove(origin{peer, n.id}, n.address)
	case frameMoved:
		e.adoptSpare(n.id, e.at(n.id))
	case frameAdd:
		e.tellPeer(peer, e.added(n))
	case frameSum:
		e.onSum(n)
	case frameQuery:
		n.kind = frameReport
		e.tellPeer(peer, n)
	default:
		panic(fmt.Sprintf("sluice: frame of unknown kind %d from rank %d", n.kind, peer))
	}
}

func (e *Engine) onSignal(peer int32, s credit.Signal) {
	e.flow.Handle(peer, s)
	e.noteStarving(peer)
	if e.flow.Lent() {
		e.Grew()
	}
	if e.awaitsAnswer {
		e.awaitsAnswer = false
		e.stir()
	}
}
