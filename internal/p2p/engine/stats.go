package engine

import "time"

// Traffic counts the messages of one protocol.
type Traffic struct{ Messages, Bytes int64 }

func (t *Traffic) add(bytes int64) {
	t.Messages++
	t.Bytes += bytes
}

// Stats are a rank's counters since it started.
type Stats struct {
	// Eager counts at the sender. Staged and Attached count at the receiver, which picks between them.
	Eager, Staged, Attached Traffic
	// Memory is what is mapped for requests, held messages, copies of sends and scratch.
	Memory, PeakMemory int64
	// Held is charged to the budget, for messages that have arrived and are not matched.
	Held, PeakHeld int64
	// Stretched is beyond the budget, for copies of sends that were blocked in a cycle.
	Stretched, PeakStretched int64
	// Cycles counts those that were proved. Copies made with none were for a guess.
	Cycles int64
	// CreditStall is the time during which some send lacked credit.
	CreditStall time.Duration
}

// Stats returns the counters. It works after Close too.
func (e *Engine) Stats() Stats {
	e.lock()
	defer e.unlock()
	s := e.stats
	s.Memory, s.PeakMemory = e.memory.InUse, e.memory.Peak
	s.Held, s.PeakHeld = e.flow.Held()
	if e.starvingPeers > 0 {
		s.CreditStall += e.now() - e.starvingSince
	}
	return s
}

// noteStarving follows each call that may have changed whether sends to a peer lack credit.
func (e *Engine) noteStarving(rank int32) {
	p := &e.peers[rank]
	if p.starving == e.flow.Starving(rank) {
		return
	}
	if p.starving = !p.starving; p.starving {
		if e.starvingPeers++; e.starvingPeers == 1 {
			e.starvingSince = e.now()
		}
	} else if e.starvingPeers--; e.starvingPeers == 0 {
		e.stats.CreditStall += e.now() - e.starvingSince
	}
}
