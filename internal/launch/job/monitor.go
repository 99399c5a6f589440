package job

import "github.com/sluice-mpi/sluice/internal/diagnose/monitor"

// Monitor returns what watches the rank for deadlock.
func (m *Member) Monitor() *monitor.Monitor { return m.monitor.Load() }

// startMonitor follows the engine's Connect. launcher is as in monitor.Config.
func (m *Member) startMonitor(launcher func(piece []byte) error) error {
	started, err := monitor.Start(monitor.Config{Engine: m.Engine, Abort: m.Abort, Warn: warn, Launcher: launcher, Finalizing: m.finalizing.Load})
	m.monitor.Store(started)
	return err
}
