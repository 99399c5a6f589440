// Package job assembles one rank from its settings, its launcher, a transport and an engine.
package job

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/boot"
	"github.com/sluice-mpi/sluice/internal/engine"
	"github.com/sluice-mpi/sluice/internal/fault"
	"github.com/sluice-mpi/sluice/internal/monitor"
	"github.com/sluice-mpi/sluice/internal/params"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A Member is one rank of a job.
type Member struct {
	Engine *engine.Engine
	App    int // which of the job's programs this rank runs

	launcher *boot.Job // nil if the ranks are goroutines

	// fence returns when every rank has called it, without help from the engine.
	fence, leave func() error
	abort        func(code int, reason string)
	monitor      atomic.Pointer[monitor.Monitor] // nil until the engine is connected
	finalizing   atomic.Bool
	began        time.Time
	leaving      atomic.Bool // from here on, a peer may close its connections
	streams      streams     // nil in a job on one host
}

// Abort ends the whole job. After Join it does not return.
func (m *Member) Abort(code int, reason string) {
	m.Monitor().Fail(reason)
	m.abort(code, reason)
}

// Finalize waits for every rank to call it, and closes the engine.
func (m *Member) Finalize() error {
	if m.finalizing.Swap(true) {
		return fault.New(fault.Finalized, "Finalize may be called once")
	}
	defer m.Monitor().Close()
	defer m.Engine.Close()
	m.Engine.AwaitWork() // or a write to a file would be cut short, with nobody to tell
	m.launcher.EnterFinalize()
	// The barrier shows the search for cycles that this rank is blocked. A peer may still need an answer
	// from this rank's helper to get through it, which the fence waits for.
	if err := barrier(m.Engine); err != nil {
		return err
	}
	m.tellTuner()
	m.Monitor().Finish()
	// A monitor's last call may open a connection, and a rank in the fence cannot ask its launcher who is dialling.
	if m.streams != nil {
		if err := barrier(m.Engine); err != nil {
			return err
		}
	}
	m.leaving.Store(true)
	if err := m.fence(); err != nil {
		return err
	}
	return m.leave()
}

func ringsOf(ranks int, s *params.Settings) shm.Config {
	return shm.Config{Ranks: ranks, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: min(s.Lanes, ranks-1)}
}

// newEngine completes a config with what every kind of job shares.
func (m *Member) newEngine(config engine.Config, ranksOnHost int) {
	if s := &config.Settings; s.BudgetMax == 0 {
		s.BudgetMax = max(s.Budget, usableMemory()/2/ranksOnHost)
	}
	config.Warn = warn
	config.Fatal = func(text string) { m.Abort(1, text) }
	m.Engine, m.began = engine.New(config), time.Now()
}

func warn(text string) { fmt.Fprintf(os.Stderr, "sluice: warning: %s.\n", text) }
