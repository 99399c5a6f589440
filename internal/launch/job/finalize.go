package job

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// Finalize waits for every rank to call it, and closes the engine.
//
// The ranks meet in the engine, and then in the launcher's fence. But a C program may finalize in a signal handler that
// interrupted its engine, and such a rank comes only to the fence. So a rank that has waited long in the engine enters
// the fence meanwhile. Once that is over, all ranks have finalized, and no message matters any more.
func (m *Member) Finalize() error {
	if m.finalizing.Swap(true) {
		return fault.New(fault.Finalized, "Finalize may be called once")
	}
	defer m.Monitor().Close()
	defer m.Engine.Close()
	m.Engine.AwaitWork() // or a write to a file would be cut short, with nobody to tell
	m.launcher.EnterFinalize()
	met, left := make(chan error, 1), make(chan error, 1)
	go func() { left <- m.depart(met) }() // it goes on even if a handler interrupts this thread, and never returns
	err := m.meetInEngine()
	if met <- err; err != nil && !m.leaving.Load() {
		return err
	}
	return <-left
}

func (m *Member) meetInEngine() error {
	// The barrier shows the search for cycles that this rank is blocked. A peer may still need an answer
	// from this rank's helper to get through it, which the fence waits for.
	if err := barrier(m.Engine); err != nil {
		return err
	}
	m.tellTuner()
	m.Monitor().Finish()
	if m.streams == nil {
		return nil
	}
	return barrier(m.Engine) // a monitor's last call may open a connection, which needs the launcher at both ends
}

// depart takes the rank through the fence and out of the job. met delivers the result of meetInEngine.
func (m *Member) depart(met <-chan error) error {
	var waitedLong <-chan time.Time
	if m.patience > 0 {
		waitedLong = time.After(m.patience)
	}
	select {
	case err := <-met:
		if err != nil {
			return err
		}
		m.leaving.Store(true)
		if err := m.fence(); err != nil {
			return err
		}
	case <-waitedLong:
		m.fencing.Store(true)
		if err := m.fence(); err != nil {
			go m.Engine.Fail(err)
			return err
		}
		m.leaving.Store(true)
		select {
		case <-met:
		case <-time.After(m.lastFigures()):
			go m.Engine.Fail(fault.New(fault.Finalized, "all ranks have finalized"))
		}
	}
	return m.leave()
}

// lastFigures is how long a rank stays after the fence, in case the meeting in the engine is merely slow.
func (m *Member) lastFigures() time.Duration {
	if m.Records() {
		return 5*time.Second + m.patience
	}
	return m.patience
}

// Records reports whether the job has a report or a trace, for which a rank sends figures as it ends.
func (m *Member) Records() bool {
	s := m.Engine.Settings()
	return s.Report != "" || s.Trace != ""
}

// finalizePatience is far longer than a barrier takes among ranks that have all arrived.
func finalizePatience(crowding float64) time.Duration {
	return time.Duration(min(max(crowding, 1), 20) * float64(250*time.Millisecond))
}
