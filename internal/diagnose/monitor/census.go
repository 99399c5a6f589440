package monitor

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// A census finds out who could make a new call while a rank's calls are blocked. That is what tells a proof from a guess.
type census struct {
	threads func() callers.Threads // nil for a Go program
	lineage callers.Lineage        // of a rank that shares its process
	// Until then the last answer, that somebody could, is repeated. It errs on the safe side.
	freeUntil time.Time
}

// CountThreads says that the program is not written in Go, and how to learn which of its threads may call MPI.
func (m *Monitor) CountThreads(threads func() callers.Threads) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threads = threads
}

// RunsOn names the goroutines of a rank that shares its process with others.
func (m *Monitor) RunsOn(lineage callers.Lineage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lineage = lineage
}

func (m *Monitor) currentCensus() census {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.census
}

// overruled reports whether other threads are not to be waited for: the user has said so, or MPI forbids them further calls.
func (m *Monitor) overruled() bool { return m.Engine.Settings().Deadlock == "end" || m.Finalizing() }

// free tells who could make a new call while some of the program's are blocked.
func (m *Monitor) free(blocked int) (free callers.Free) {
	switch c := m.currentCensus(); {
	case c.threads != nil:
		free = c.threads().Free(blocked)
	case m.Engine.InProcess():
		free = callers.FreeBeside(c.lineage)
	default:
		free = callers.FreeInProcess()
	}
	if m.overruled() {
		free.Doubt = min(free.Doubt, callers.Formal)
	}
	return free
}

// mayCall reports whether free would find a real doubt. A correct threaded program may be asked for each of its
// sends, so the counting is held to a small share of the time.
func (m *Monitor) mayCall(blocked int) bool {
	const restPerCount = 16
	c, began := m.currentCensus(), time.Now()
	switch {
	case m.overruled(), c.threads != nil && c.threads().Promised(blocked):
		return false
	case began.Before(c.freeUntil):
		return true
	case m.free(blocked).Doubt < callers.Real:
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.freeUntil = began.Add(restPerCount * time.Since(began))
	return true
}
