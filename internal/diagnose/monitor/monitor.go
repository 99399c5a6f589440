// Package monitor is the part of a rank that answers for it: it watches for deadlock, describes the job to
// "sluice status", and sends on the figures for the report and the events for the trace.
//
// Monitors talk by active messages, so they work over any transport and under any launcher. Until a call has
// been blocked for seconds, a report is wanted, or somebody asks, a monitor does nothing.
package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/observe"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/diagnose/status"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/diagnose/waits"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Config connects a monitor with its rank.
type Config struct {
	Engine *engine.Engine
	// Abort ends the job, and Warn shows a line of this rank's.
	Abort func(code int, reason string)
	Warn  func(text string)
	// Launcher takes the pieces of the report and the trace. If it is nil, rank 0 writes the files.
	Launcher func(piece []byte) error
	// Finalizing reports whether the program has called Finalize.
	Finalizing func() bool
}

// A Monitor belongs to one rank.
type Monitor struct {
	Config
	rank  int32
	host  string
	alive context.Context // until Close
	close context.CancelFunc
	// inJob ends when every rank has reached Finalize, after which a peer may go.
	inJob    context.Context
	finish   context.CancelFunc
	listener io.Closer
	tracker  *waits.Tracker
	observer *observe.Observer // nil unless there is a report or a trace

	calls
	census
	watchdog
	recording *recording // nil unless there is a report or a trace

	mu      sync.Mutex // covers the fields of calls, census and watchdog, and additions to running
	running sync.WaitGroup
}

// Start comes before the rank's first request.
func Start(config Config) (*Monitor, error) {
	e := config.Engine
	m := &Monitor{Config: config, rank: int32(e.Rank())}
	m.host, _ = os.Hostname()
	m.alive, m.close = context.WithCancel(context.Background())
	m.inJob, m.finish = context.WithCancel(m.alive)
	tracking := waits.Config{Engine: e, Warn: m.Warn, MayCall: m.mayCall, LongWait: longWait}
	if e.Settings().Deadlock != "off" {
		tracking.OnLongWait = m.watch
	}
	m.tracker = waits.Start(tracking)
	if err := m.startRecording(); err != nil {
		return nil, err
	}
	// One rank answers for its host. A launcher that wants last figures must reach each, whichever has died.
	if !e.InProcess() && (m.firstOfHost() || m.recording != nil && m.Launcher != nil) {
		m.listener, _ = status.Listen(m.answer) // the job matters more than its status
	}
	return m, nil
}

func (m *Monitor) firstOfHost() bool {
	for other := range m.Engine.Rank() {
		if m.Engine.Host(other) == m.Engine.Host(m.Engine.Rank()) {
			return false
		}
	}
	return true
}

// spawn runs work in a goroutine that Close waits for.
func (m *Monitor) spawn(work func()) {
	if m.enter() {
		go func() {
			defer m.running.Done()
			work()
		}()
	}
}

// enter reports whether the monitor is still open, and then counts the caller as running.
func (m *Monitor) enter() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	open := m.alive.Err() == nil
	if open {
		m.running.Add(1)
	}
	return open
}

// Finish follows the barrier of Finalize, and comes before the fence that lets ranks go.
func (m *Monitor) Finish() {
	if m.recording != nil {
		m.send(m.alive, finished)
	}
	m.finish()
}

// Close follows the engine's.
func (m *Monitor) Close() {
	m.mu.Lock()
	m.close()
	m.mu.Unlock()
	if m.listener != nil {
		_ = m.listener.Close()
	}
	m.tracker.Close()
	m.running.Wait()
	m.closeFiles("")
}

func (m *Monitor) answer(q status.Question) []byte {
	if !m.enter() {
		return nil
	}
	defer m.running.Done()
	switch {
	case q == status.Describe:
		if job := m.Describe(); len(job.Processes) > 0 || m.inJob.Err() == nil {
			answer, _ := json.Marshal(job)
			return answer
		}
	case q == status.Flush && m.recording != nil:
		m.send(m.alive, failing)
	}
	return nil
}

func program() string {
	if len(os.Args) == 0 {
		return ""
	}
	return filepath.Base(os.Args[0])
}

// State returns what this rank is doing, without its host, its process and who is free.
func (m *Monitor) State() (waitfor.State, error) { return m.tracker.State() }

// Describe says what each rank of the job is doing.
func (m *Monitor) Describe() status.Job {
	var job status.Job
	ranks := m.survey(nil)
	if len(ranks) == 0 {
		return job
	}
	for _, r := range ranks {
		job.Processes = append(job.Processes, status.Process{Host: r.Host, PID: r.PID})
	}
	job.Text = fmt.Sprintf("%s, %s; rank %d is process %d on %s\n%s", program(), report.Count(m.Engine.Size(), "rank"),
		ranks[0].Rank, ranks[0].PID, ranks[0].Host, waitfor.Picture(m.Engine.Size(), ranks))
	return job
}

// survey returns the states of the ranks that answer soon, apart from those that are known.
func (m *Monitor) survey(known waitfor.Set) (states []waitfor.State) {
	ctx, cancel := context.WithTimeout(m.inJob, m.patience())
	defer cancel()
	others := slices.DeleteFunc(m.everyone(), known.Has)
	answers, errs := callEach[waitfor.State](ctx, m, others, lookCall, false)
	for i, state := range answers {
		if errs[i] == nil {
			states = append(states, state)
		}
	}
	return states
}

// patience is how long to wait for ranks that may be dead or stopped.
func (m *Monitor) patience() time.Duration {
	return 2*time.Second + min(time.Duration(m.Engine.Size())*5*time.Millisecond, 3*time.Second)
}

func (m *Monitor) everyone() []int32 {
	ranks := make([]int32, m.Engine.Size())
	for i := range ranks {
		ranks[i] = int32(i)
	}
	return ranks
}
