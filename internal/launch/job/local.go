package job

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

// Aborted is the error of every call in a job inside one process, once a rank has aborted it.
type Aborted struct {
	Rank, Code int
	Reason     string
}

func (a *Aborted) Error() string {
	return fmt.Sprintf("rank %d aborted the job with code %d: %s", a.Rank, a.Code, a.Reason)
}

// Local makes a whole job inside this process, on the shared-memory transport over heap memory. If the
// settings leave that out, each rank is a host of its own.
func Local(ranks int, settings params.Settings) ([]*Member, error) {
	if !settings.Uses("shm") {
		return Spread(eachAlone(max(0, ranks)), settings)
	}
	return Spread(make([]int, max(0, ranks)), settings)
}

// Spread is Local with each rank on the host that hosts gives it, and TCP or libfabric on loopback between those.
func Spread(hosts []int, settings params.Settings) ([]*Member, error) {
	j, err := newLocalJob(hosts, settings, float64(len(hosts))/float64(runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, err
	}
	return j.connect(j.route)
}

// A Route opens a rank's end of its host's segment, and returns its router.
type Route func(e *engine.Engine, segment *shm.Segment) *router.Router

// Routed makes a job on one host inside this process, whose routers the caller makes.
func Routed(ranks int, settings params.Settings, crowding float64, route Route) ([]*Member, error) {
	j, err := newLocalJob(make([]int, max(0, ranks)), settings, crowding)
	if err != nil {
		return nil, err
	}
	return j.connect(route)
}

func newLocalJob(hosts []int, settings params.Settings, crowding float64) (*localJob, error) {
	ranks := len(hosts)
	if ranks < 1 {
		return nil, fault.New(fault.Argument, "a job of %d ranks is not possible; it needs at least 1", ranks)
	}
	j := &localJob{hosts: hosts, members: make([]*Member, ranks), missing: ranks, over: make(chan struct{})}
	for rank := range j.members {
		m := &Member{fence: j.fence, leave: func() error { return nil }}
		m.abort = func(code int, reason string) { j.abort(&Aborted{rank, code, reason}) }
		m.newEngine(engine.Config{Rank: rank, Size: ranks, Hosts: hosts, Settings: settings, Crowding: crowding, InProcess: true}, ranks)
		j.members[rank] = m
	}
	if slices.Min(hosts) != slices.Max(hosts) {
		if err := j.listen(&settings); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *localJob) route(e *engine.Engine, segment *shm.Segment) *router.Router {
	host := segment.Open(e.Rank(), shm.Options{Grew: e.Core().Grew, Neighbours: ranksOn(j.hosts, e.Rank())})
	return j.members[e.Rank()].route(host, j.hosts)
}

func (j *localJob) connect(route Route) ([]*Member, error) {
	segments := map[int]*shm.Segment{}
	for rank, m := range j.members {
		host := j.hosts[rank]
		if segments[host] == nil {
			segments[host] = shm.Heap(ringsOf(len(ranksOn(j.hosts, rank)), m.Engine.Settings()))
		}
		m.Engine.Connect(route(m.Engine, segments[host]))
	}
	for _, m := range j.members {
		if err := m.startMonitor(nil); err != nil { // only rank 0's can fail
			for _, m := range j.members {
				m.Engine.Close()
			}
			return nil, err
		}
	}
	return j.members, nil
}

func (j *localJob) listen(settings *params.Settings) error {
	card := func(rank int) (string, error) { return j.members[rank].streams.Card(), nil }
	job := peer.Job(rand.Uint64())
	for rank, m := range j.members {
		var err error
		identity := m.identity(peer.Name{Job: job, Rank: int32(rank)}, len(j.members), settings, card)
		if loopback := []string{"127.0.0.1"}; settings.Uses("ofi") {
			err = m.useFabric(ofi.Config{Identity: identity}, params.Words(cmp.Or(settings.Interfaces, loopback[0])), settings)
		} else {
			err = m.listen(tcp.Config{Identity: identity, Interfaces: loopback})
		}
		if err != nil {
			for _, m := range j.members[:rank] {
				m.streams.Close()
			}
			return err
		}
	}
	return nil
}

// A localJob stands in for the launcher.
type localJob struct {
	hosts   []int
	members []*Member
	over    chan struct{}

	mu      sync.Mutex
	missing int // from the fence
	aborted error
}

func (j *localJob) fence() error {
	j.mu.Lock()
	if j.missing--; j.missing == 0 && j.aborted == nil {
		close(j.over)
	}
	j.mu.Unlock()
	<-j.over
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.aborted
}

func (j *localJob) abort(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.aborted != nil || j.missing == 0 {
		return
	}
	j.aborted = err
	close(j.over)
	for _, m := range j.members {
		m.Engine.Fail(err)
	}
}
