package mpi

import "time"

// Traffic counts messages and the bytes in them.
type Traffic struct{ Messages, Bytes int64 }

// Stats holds one rank's counters since the job began, over all of its communicators.
type Stats struct {
	Eager    Traffic // sent whole, without waiting for a receive
	Staged   Traffic // received in pieces, through shared memory
	Attached Traffic // received by one copy, straight from the sender's buffer

	// The library's memory in bytes, now and at most: requests, messages and scratch space.
	Memory, PeakMemory int64
	// The part of it that SLUICE_BUDGET bounds: messages that have arrived and not yet matched.
	Held, PeakHeld int64
	// The part beyond the budget: copies of sends that were proved or guessed to be in a cycle.
	Stretched, PeakStretched int64

	// CreditStall is how long sends have waited for room in their receivers' budgets.
	CreditStall time.Duration
}

// Stats returns the calling rank's counters. It involves no other rank.
func (c *Comm) Stats() Stats {
	s := c.origin.engine.Stats()
	return Stats{
		Eager: Traffic(s.Eager), Staged: Traffic(s.Staged), Attached: Traffic(s.Attached),
		Memory: s.Memory, PeakMemory: s.PeakMemory,
		Held: s.Held, PeakHeld: s.PeakHeld,
		Stretched: s.Stretched, PeakStretched: s.PeakStretched,
		CreditStall: s.CreditStall,
	}
}
