// Package progress drives a rank's protocols. It reads frames and hands each to its layer, and resumes what lacked room
// (work.go). A blocked call does that while it waits (wait.go), and otherwise the helper does (helper.go).
//
// One lock covers all the layers. It is never held during a long copy, a sleep or a step of a task.
//
// Invariants:
//
//  1. At most one call polls. Any other blocked call is parked, and is woken when its request finishes or to take over.
//  2. Nobody sleeps without arming the doorbell first and then looking for work once more, under the lock.
//  3. Work that a call leaves behind is covered: a call polls, or the tick is running, or the helper is armed for it.
//     Each call that may have made work therefore ends with Leave, and not with Unlock.
//
// The exported methods work in a direct call, unless they say otherwise.
package progress

import (
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/rendezvous"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/p2p/task"
	"github.com/sluice-mpi/sluice/internal/transport/router"
)

// Config describes a rank and its surroundings.
type Config struct {
	Rank, Size int
	// Hosts has a number for each rank, which is equal for ranks that share memory.
	Hosts []int
	// Settings has BudgetMax resolved to a number of bytes.
	Settings params.Settings
	// Crowding is the number of ranks for each core of this host.
	Crowding float64
	// InProcess says that all ranks are goroutines of this process.
	InProcess bool
	// SpareCores are those on which the helper should run, because no rank is bound to them.
	SpareCores []int
	// Fatal ends the job; it is called with no lock held.
	Fatal func(text string)
}

// A Core is the layers of one rank, each of which uses only those above it in this list, and what drives them.
type Core struct {
	spinlock.Mutex
	Err    error // once set, every call returns it
	Router *router.Router

	Requests   request.Table
	Outbox     outbox.Outbox
	Rendezvous rendezvous.Protocol
	Eager      eager.Protocol
	Tasks      task.Scheduler
	Active     active.Table

	callers
	crowd
	emptyPolls
	background
	Diagnosis
	trimmer

	// Workers counts the library's goroutines that run blocking work, such as a write to a file. It needs no lock.
	Workers    atomic.Int32
	Memory     slab.Memory
	Config     Config // never changes
	crowded    bool   // ranks outnumber cores
	sharesCore bool   // crowded, or in one process with the others
}

// Init comes first. From then on Grew may be passed to the transport.
func (c *Core) Init(config Config) {
	c.Config, c.crowded = config, config.Crowding > 1
	c.sharesCore = c.crowded || config.InProcess
	c.Memory = slab.Memory{Heap: config.InProcess, Grew: c.Grew}
	c.scratch = slab.NewArena(&c.Memory)
	c.Requests.Init(&c.Memory, c.notify)
	c.Tasks.Init(&c.Mutex, &c.Requests, &c.Err, c.WakeAll)
	c.LongestNap, c.Crowded = c.Scaled(fastestTick)/4, c.crowded
}

// Connect gives the rank its transport, and starts the helper.
func (c *Core) Connect(r *router.Router) {
	s := &c.Config.Settings
	c.Router = r
	c.Outbox.Init(&c.Requests, r)
	c.Active.Init(&c.Outbox)
	c.Rendezvous.Init(rendezvous.Config{
		Rank: int32(c.Config.Rank), Copy: s.Copy, Chunk: s.ChunkSize, Crowding: c.Config.Crowding, SpareCores: len(c.Config.SpareCores) > 0,
	}, &c.Mutex, &c.Requests, &c.Outbox)
	c.Eager.Init(eager.Config{Rank: c.Config.Rank, Ranks: c.Config.Size, Settings: s, Crowded: c.crowded}, &c.Memory, &c.Requests, &c.Outbox, &c.Rendezvous)
	c.Eager.WakeProbes = c.wakeProbes
	c.spin, c.spins = c.Scaled(s.Spin), !c.sharesCore && s.Spin > 0
	c.trimAlarm.Ring = c.trim
	c.joinCrowd()
	c.startHelper()
}

// Scaled stretches a delay by the time that a rank may have to wait for a core.
func (c *Core) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * max(1, c.Config.Crowding))
}

// Enter takes the lock, unless the rank has failed or is closed.
func (c *Core) Enter() error {
	c.Lock()
	err := c.Err
	if err != nil {
		c.Unlock()
	}
	return err
}

// FailAndUnlock makes every call return err from now on, blocked ones too. The first error stays. It needs the runtime.
func (c *Core) FailAndUnlock(err error) {
	if c.Err == nil {
		c.Err = err
		c.WakeAll()
		c.tickAlarm.Stop()
		c.trimAlarm.Stop()
	}
	c.Unlock()
	c.wakeSleepers()
}

// Close follows FailAndUnlock. It needs the runtime.
func (c *Core) Close() {
	<-c.helperDone
	c.Lock()
	defer c.Unlock()
	c.Router.Close()
	for range 2 { // a pool gives back what it has not needed since the last time
		c.Requests.Trim()
		c.Eager.TrimBlocks()
		c.scratch.Trim()
	}
}

// An Alarm is a timer that is made on first use. It is set under the lock, and inside the runtime.
type Alarm struct {
	Ring  func()
	timer *time.Timer
}

// Set has Ring called after a delay, in place of any earlier setting.
func (a *Alarm) Set(delay time.Duration) {
	switch {
	case a.timer != nil:
		a.timer.Reset(delay)
	case a.Ring != nil:
		a.timer = time.AfterFunc(delay, a.Ring)
	}
}

// Stop also makes every later Set do nothing.
func (a *Alarm) Stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	*a = Alarm{}
}
