// Package job assembles one rank from its settings, its launcher, a transport and an engine.
package job

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/monitor"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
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
	patience     time.Duration // in Finalize, before the rank enters the fence in any case; 0 for never
	began        time.Time
	fencing      atomic.Bool // it has entered the fence early, so a peer may be out of it first
	leaving      atomic.Bool // from here on, a peer may close its connections
	streams      streams     // nil in a job on one host
}

// Abort ends the whole job. After Join it does not return.
func (m *Member) Abort(code int, reason string) {
	m.Monitor().Fail(reason)
	m.abort(code, reason)
}

func ringsOf(ranks int, s *params.Settings) shm.Config {
	return shm.Config{Ranks: ranks, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: min(s.Lanes, ranks-1)}
}

// newEngine completes a config with what every kind of job shares.
func (m *Member) newEngine(config engine.Config, ranksOnHost int) {
	if s := &config.Settings; s.BudgetMax == 0 {
		s.BudgetMax = max(s.Budget, usableMemory()/2/ranksOnHost)
	}
	config.Fatal = func(text string) { m.Abort(1, text) }
	m.Engine, m.began = engine.New(config), time.Now()
}

func warn(text string) { fmt.Fprintf(os.Stderr, "sluice: warning: %s.\n", text) }
