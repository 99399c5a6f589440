package router

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Polling the network is a system call. So a rank with peers on its host does it ever more rarely while it finds
// nothing, down to once in this many polls. A flood from the host leaves the network as many turns.
const rarestPoll = 32

type input struct {
	arrived bool // frame and payload, from the network, are next
	alone   bool // no other rank is local
	skipped int  // polls since the network's last turn
	frame   *transport.Header
	payload []byte
}

// Next returns a frame that has arrived, or nil. It stays valid, and next, until Consume.
func (r *Router) Next() (h *transport.Header, payload []byte) {
	goruntime.Inline(func() {
		if r.Networked() {
			h, payload = r.nextOfBoth()
		} else {
			h, payload = r.Host.Next()
		}
	})
	return h, payload
}

func (r *Router) nextOfBoth() (*transport.Header, []byte) {
	if !r.buffered() {
		if r.skipped++; r.skipped <= rarestPoll {
			if h, payload := r.Host.Next(); h != nil {
				return h, payload
			}
		}
		if !r.pollNetwork() {
			return r.Host.Next()
		}
	}
	return r.frame, r.payload
}

// Consume ends the use of the frame from Next.
func (r *Router) Consume() {
	if r.arrived {
		r.arrived = false
	} else {
		r.Host.Consume()
	}
}

// Batch passes up to most frames that the network has already read to handle, consumes them, and returns how many.
// It enters the runtime once, where Next would for each.
func (r *Router) Batch(most int, handle func(*transport.Header, []byte)) (n int) {
	if r.state.Work == transport.Buffered {
		goruntime.Enter(func() {
			for ; n < most && r.buffered(); n++ {
				handle(r.frame, r.payload)
				r.arrived = false
			}
		})
	}
	return n
}

// buffered reports whether the network has a frame without polling.
func (r *Router) buffered() bool {
	return r.arrived || r.state.Work == transport.Buffered && r.receive()
}

// pollNetwork reports whether a frame has arrived. It does not look unless it is the network's turn.
func (r *Router) pollNetwork() bool {
	s := r.state
	if !r.alone && s.Work == transport.Idle && r.skipped < min(s.EmptyPolls/rarestPoll, rarestPoll) && !s.Due.Load() {
		return false
	}
	if r.skipped = 0; !r.receive() {
		s.EmptyPolls++
	}
	return r.arrived
}

func (r *Router) receive() bool {
	goruntime.Enter(func() { r.frame, r.payload = r.Network.Receive() })
	r.arrived = r.frame != nil
	return r.arrived
}

// Spin reports whether Next is likely to return a frame. A patient call first spins for under a microsecond.
func (r *Router) Spin(patient bool) (ready bool) {
	goruntime.Inline(func() {
		if r.Networked() {
			ready = r.spinOnBoth(patient)
		} else {
			ready = r.Host.Spin(patient)
		}
	})
	return ready
}

func (r *Router) spinOnBoth(patient bool) bool {
	r.unwatch()
	if r.buffered() || r.Host.Spin(patient && !r.alone && r.state.EmptyPolls > rarestPoll) {
		return true
	}
	r.skipped++
	return r.pollNetwork()
}

// Run returns the next frames of one local peer while they are plain and short. It is a shortcut, and may decline
// at any time.
func (r *Router) Run(most int, patient bool) []transport.Short {
	if r.Networked() {
		if r.skipped++; r.alone || r.arrived || r.skipped > rarestPoll {
			return nil
		}
		patient = patient && r.state.EmptyPolls > rarestPoll
	}
	return r.Host.Run(most, patient)
}

// Skip consumes the first n frames from Run.
func (r *Router) Skip(n int) { r.Host.Skip(n) }
