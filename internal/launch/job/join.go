package job

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/network"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

// Join joins the job that launched this process, or makes a job of one rank. environ is as from os.Environ.
func Join(environ []string) (*Member, error) { return JoinThrough(boot.Join, environ) }

// JoinThrough is Join with another way to reach the launcher.
func JoinThrough(reach func(environ []string) (*boot.Job, error), environ []string) (*Member, error) {
	loaded, err := params.Load(environ, nil)
	if err != nil {
		return nil, err
	}
	b, err := reach(environ)
	if err != nil {
		return nil, err
	}
	if b.Rank == 0 {
		loaded.Warn(os.Stderr)
	}
	// The helper needs a P while the program keeps one busy.
	if runtime.GOMAXPROCS(0) < 2 {
		runtime.GOMAXPROCS(2)
	}
	m := &Member{App: b.App, launcher: b, fence: b.LastFence, leave: b.Finalize, abort: b.Abort}
	j := &joining{Job: b, member: m, settings: &loaded.Settings, neighbours: ranksOn(b.Hosts, b.Rank), hosts: b.Hosts}
	j.chosen = len(loaded.Given["SLUICE_TRANSPORTS"]) > 0
	if b.Size > 1 {
		if err := j.meet(); err != nil {
			return nil, err
		}
		goruntime.CalmSysmon()
	}
	if err := j.checkFabric(); err != nil {
		return nil, err
	}
	crowding := float64(len(j.neighbours)) / float64(j.cores())
	if len(loaded.Given["SLUICE_SPIN"]) == 0 && b.Size > 1 && cpuQuota() < float64(min(len(j.neighbours), j.cores())) {
		loaded.Settings.Spin = rationedSpin
	}
	if crowding <= 1 && b.Size > 1 {
		shortenSleeps()
	}
	if !b.FenceExpires {
		m.patience = finalizePatience(crowding)
	}
	m.newEngine(engine.Config{
		Rank: b.Rank, Size: b.Size, Hosts: j.hosts, Settings: loaded.Settings, Crowding: crowding, SpareCores: b.SpareCores,
	}, len(j.neighbours))
	if j.segment == nil {
		j.segment, j.neighbours = shm.Heap(ringsOf(1, j.settings)), []int{b.Rank}
	}
	local := j.segment.Open(b.Rank, shm.Options{
		Grew: m.Engine.Core().Grew, SpareP: crowding > 1 || runtime.GOMAXPROCS(0) > runtime.NumCPU(), Neighbours: j.neighbours,
	})
	m.Engine.Connect(m.route(local, j.hosts))
	j.watchOtherHosts()
	var launcher func(piece []byte) error
	if loaded.Settings.Report != "" || loaded.Settings.Trace != "" {
		launcher = b.Recorder()
	}
	if err := m.startMonitor(launcher); err != nil {
		return nil, err
	}
	return m, nil
}

// rationedSpin is for ranks whose CPU quota is less than they could use, so that polling takes time from those that work.
// A quota is not counted as crowding: a crowded rank yields, which on an idle core is polling too.
const rationedSpin = 50 * time.Microsecond

// joining is a rank on its way into a job.
type joining struct {
	*boot.Job
	member     *Member
	settings   *params.Settings
	neighbours []int        // the ranks that the launcher put on this host
	segment    *shm.Segment // theirs, or nil if this rank shares none
	unshared   error        // why it does not
	hosts      []int        // equal for the ranks that do share memory
	job        peer.Job     // its name on the network, which rank 0 picks
	chosen     bool         // SLUICE_TRANSPORTS was given
}

const settingsKey = "settings"

// meet takes two fences in a job that shares one segment, and a third where it needs the network.
func (j *joining) meet() error {
	if j.Rank == 0 {
		// The job's name travels in front of the settings, which every rank fetches anyway.
		if err := errors.Join(j.Put(settingsKey, fmt.Sprint(rand.Uint64(), " ", params.Agreed(j.settings))), j.tellOfAdapter()); err != nil {
			return err
		}
	}
	if err := j.share(); err != nil {
		return err
	}
	if j.segment != nil && len(j.neighbours) == j.Size && len(j.apart()) == 0 {
		return nil
	}
	if used, err := j.meetOnFabric(); err != nil {
		return err
	} else if used {
		return j.findHosts()
	}
	if !j.settings.Uses("tcp") {
		return j.lacksNetwork()
	}
	if err := j.member.listen(j.tcpConfig(cardKey)); err != nil {
		return err
	}
	if err := j.Put(cardKey(j.Rank), j.member.streams.Card()); err != nil {
		return err
	}
	return j.findHosts()
}

func cardKey(rank int) string { return fmt.Sprint("tcp", rank) }

func (j *joining) identity(key func(rank int) string) network.Identity {
	card := func(rank int) (string, error) { return j.Get(rank, key(rank)) }
	return j.member.identity(peer.Name{Job: j.job, Rank: int32(j.Rank)}, j.Size, j.settings, card)
}

func (j *joining) tcpConfig(key func(rank int) string) tcp.Config {
	return tcp.Config{Identity: j.identity(key), Interfaces: params.Words(j.settings.Interfaces)}
}

// checkSettings also learns the job's name.
func (j *joining) checkSettings() error {
	text, err := j.Get(0, settingsKey)
	if err != nil {
		return err
	}
	name, theirs, _ := strings.Cut(text, " ")
	if _, err := fmt.Sscan(name, &j.job); err != nil {
		return fault.New(fault.Launch, "rank 0 runs another version of Sluice than rank %d", j.Rank)
	}
	return params.CheckAgreed(j.Rank, params.Agreed(j.settings), 0, theirs)
}

func (j *joining) lacksNetwork() error {
	if j.unshared != nil {
		return fault.New(fault.Launch, "%w; or add tcp to SLUICE_TRANSPORTS", j.unshared)
	}
	return fault.New(fault.Setting, "not all ranks share memory, and SLUICE_TRANSPORTS=%s has no way between them; add tcp", j.settings.Transports)
}

// cores returns how many the ranks of this host have among them.
func (j *joining) cores() int {
	// Only Sluice's launcher tells of the cores that no rank is bound to.
	switch own, _ := cpuset.Allowed(); {
	case j.segment != nil:
		return max(1, len(j.segment.Cores()), len(j.Cores))
	case j.Cores != nil:
		return max(1, len(j.Cores))
	case len(own) == 1:
		return len(j.neighbours) // another launcher has bound each rank to one
	}
	return runtime.NumCPU()
}

// ranksOn returns the ranks on the host of one.
func ranksOn(hosts []int, rank int) (ranks []int) {
	for other, host := range hosts {
		if host == hosts[rank] {
			ranks = append(ranks, other)
		}
	}
	return ranks
}
