package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
	"github.com/sluice-mpi/sluice/internal/transport/router"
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
}

// lost ends the job, unless the peer had a right to leave. done closes with the rank's streams.
func (m *Member) lost(err error, done <-chan struct{}) {
	lasts := func(d time.Duration) bool {
		select {
		case <-done:
			return false
		case <-time.After(d):
			return true
		}
	}
	if !lasts(launcherFirst) {
		return
	}
	// Only the end of the fence tells a peer that has finalized from one that has died, and the network may delay it.
	if m.fencing.Load() && !lasts(cmp.Or(m.Engine.Settings().HostTimeout, params.Default().HostTimeout)) {
		return
	}
	// After a signal to the job, a peer may exit while this rank still writes its checkpoint.
	if !m.leaving.Load() && !m.launcher.Leaving() && !m.launcher.Interrupted() {
		go m.Abort(1, err.Error()) // which may need the engine, whose Close waits for this goroutine
	}
}

// identity returns what the rank's streams must know. card returns that of a rank of this job.
func (m *Member) identity(name peer.Name, size int, settings *params.Settings, card func(rank int) (string, error)) network.Identity {
	return network.Identity{
		Name: name, Directory: peer.NewDirectory(name.Job, size), Timeout: settings.HostTimeout, Lost: m.lost,
		Card: func(name peer.Name) (string, error) { return card(int(name.Rank)) },
	}
}

// listen opens the rank's ports.
func (m *Member) listen(config tcp.Config) error {
	opened, err := tcp.Listen(config)
	if err != nil {
		return fault.New(fault.Launch, "rank %d: %w", config.Name.Rank, err)
	}
	m.streams = opened
	return nil
}

// route returns the router that reaches all ranks. Every rank's card must be there to be had.
func (m *Member) route(host *shm.Transport, hosts []int) *router.Router {
	if m.streams == nil {
		return router.New(host)
	}
	e := m.Engine
	allowConnections(e.Rank(), hosts)
	m.streams.Start()
	var local []peer.ID
	for _, rank := range ranksOn(hosts, e.Rank()) {
		local = append(local, peer.ID(rank))
	}
	config := network.Config{
		Self: peer.ID(e.Rank()), Local: local, Locate: locator(hosts, e.Rank()), Window: e.Settings().Window,
		Host: host.Pacing(), Wake: host.WakeAt, Ring: host.Ring,
		Place: e.Core().Rendezvous.Place, Polling: e.Core().Polling, Unsettled: e.Core().Unsettled, Grew: e.Core().Grew,
	}
	return router.WithNetwork(host, local, network.New(m.streams, config))
}

// locator tells a rank where its peers are. The ring has the hosts in the order of their numbers.
func locator(hosts []int, rank int) func(peer.ID) network.Location {
	ranksOn := map[int]int{}
	for _, host := range hosts {
		ranksOn[host]++
	}
	ring := slices.Sorted(maps.Keys(ranksOn))
	own := slices.Index(ring, hosts[rank])
	return func(id peer.ID) network.Location {
		place, _ := slices.BinarySearch(ring, hosts[id])
		ranks := ranksOn[hosts[id]]
		return network.Location{Place: (place - own + len(ring)) % len(ring), Pairs: ranks * (len(hosts) - ranks)}
	}
}
