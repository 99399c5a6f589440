package job

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/network"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

// launcherFirst is how long a rank waits after it loses a peer. The launcher knows better why a rank died, and
// usually ends the job meanwhile.
const launcherFirst = time.Second

// streams are a rank's end of TCP or libfabric.
type streams interface {
	network.Streams
	Card() string
	Start()
	Connections() int
}

func (m *Member) lost(err error, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(launcherFirst):
		// After a signal to the job, a peer may exit while this rank still writes its checkpoint.
		if !m.leaving.Load() && !m.launcher.Leaving() && !m.launcher.Interrupted() {
			go m.Abort(1, err.Error()) // which may need the engine, whose Close waits for this goroutine
		}
	}
}

// listen opens the rank's ports.
func (m *Member) listen(config tcp.Config, settings *params.Settings) error {
	config.Timeout, config.Lost = settings.HostTimeout, m.lost
	opened, err := tcp.Listen(config)
	if err != nil {
		return fault.New(fault.Launch, "rank %d: %w", config.Rank, err)
	}
	m.streams = opened
	return nil
}

// withNetwork returns the transport that reaches all ranks. Every rank's card must be there to be had.
func (m *Member) withNetwork(local *shm.Transport, hosts []int) transport.Transport {
	if m.streams == nil {
		return local
	}
	allowConnections(m.Engine.Rank(), hosts)
	m.streams.Start()
	e := m.Engine
	return network.New(local, m.streams, network.Config{
		Rank: e.Rank(), Hosts: hosts, Window: e.Settings().Window, Host: local.Pacing(), Wake: local.WakeAt,
		Place: e.Place, Polling: e.Polling, Unsettled: e.Unsettled, Grew: e.Grew,
	})
}
