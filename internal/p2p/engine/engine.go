// Package engine runs one rank's requests: it sends and matches messages, moves large ones, and makes
// progress while the program waits or computes.
//
// One lock covers all of it. It is never held during a long copy, a sleep or a call out to a Task.
// Every method is safe from any goroutine, and errors are of the classes in package fault.
//
// A small message goes from send.go through output.go to the transport, and comes up through input.go to
// receive.go. A large one sends only its envelope that way, and transfer.go fetches the rest.
package engine

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// Config describes a rank and its surroundings.
type Config struct {
	Rank, Size int
	Hosts      []int
	// Settings has BudgetMax resolved to a number of bytes.
	Settings params.Settings
	// Crowding is the number of ranks for each core of this host.
	Crowding float64
	// InProcess says that all ranks are goroutines of this process.
	InProcess bool
	// SpareCores are those on which the helper should run, because no rank is bound to them.
	SpareCores []int
	// Warn shows a line to the user. Fatal ends the job; it is called with no lock held.
	Warn, Fatal func(text string)
}

// An Engine is one rank.
type Engine struct {
	spinLock

	// All below is under the lock, apart from what never changes.
	err       error // once set, every call returns it
	observer  *observer
	transport *router.Router
	network   transport.Network // the router's, or nil
	flow      *credit.Flow
	peers     []peer
	records   slab.Pool
	pins      []*pinChunk

	generation  uint32
	events      uint64 // counts whatever may end a wait
	pending     int    // requests whose work is not over
	eagerLimit  int
	mostRecords int // zero once err is set, and while there is an observer

	progress
	output
	transfers
	tasks
	rescue
	searcher
	stalls
	counters
	stats Stats

	blocks   slab.Pool // payloads of held messages
	arena    slab.Arena
	memory   slab.Memory
	claimed  match.List         // messages taken by a matched probe
	byOrigin map[origin]slab.ID // held and claimed messages; built only when a sender asks for one
	trimmer

	service   Service
	host      *shm.Transport
	config    Config
	contextID atomic.Uint32
	working   sync.WaitGroup // the goroutines of Go
	workers   atomic.Int32   // how many there are
	epoch     time.Time

	vigil
	asides
}

// A peer is what the engine keeps about another rank, or its own.
type peer struct {
	notes     match.List // control frames that lacked room; nothing passes them
	pieces    match.List // parts of sends that are being staged
	listed    bool       // in output.blocked
	served    bool       // the service has frames for it
	starving  bool
	contacted bool // by the service
	matchMark uint64
	matchedAt time.Duration
	takesLead bool    // it staged the last send from the moment that the envelope arrived
	led       slab.ID // the receive that takes its lead
	meter     *meter
}

// New returns an engine that is not yet connected. Its Grew method is for the transport's options.
func New(config Config) *Engine {
	e := &Engine{config: config, peers: make([]peer, config.Size), epoch: time.Now()}
	e.memory = slab.Memory{Heap: config.InProcess, Grew: e.Grew, Exhausted: e.exhausted}
	e.records = slab.NewPool(&e.memory, unsafe.Sizeof(record{}))
	e.blocks = slab.NewPool(&e.memory, unsafe.Sizeof(block{}))
	e.arena, e.copies = slab.NewArena(&e.memory), slab.NewArena(&e.memory)
	e.flow = credit.New(config.Size, int64(config.Settings.Budget), &e.records, &e.memory, (*wire)(e))
	e.contextID.Store(FirstContextID)
	e.allowance.Most, e.allowance.EagerLimit = int64(config.Settings.BudgetMax-config.Settings.Budget), int64(config.Settings.EagerLimit)
	e.mostRecords = MaxRequests
	return e
}

// Connect gives the engine its transport, and starts the helper.
func (e *Engine) Connect(t *router.Router) {
	e.transport, e.host, e.network = t, t.Host, t.Network
	e.eagerLimit = min(e.config.Settings.EagerLimit, t.MaxPayload())
	e.flow.EagerCost = credit.Cost(e.eagerLimit)
	e.startTransfers()
	e.startProgress()
}

// Rank returns this rank's number in the job.
func (e *Engine) Rank() int { return e.config.Rank }

// Size returns the number of ranks in the job.
func (e *Engine) Size() int { return e.config.Size }

// Host returns a number that is equal for ranks that share memory.
func (e *Engine) Host(jobRank int) int { return e.config.Hosts[jobRank] }

// Crowding returns the number of ranks for each core of this host. All of its ranks get the same.
func (e *Engine) Crowding() float64 { return e.config.Crowding }

// Settings returns the rank's settings, which must not be changed.
func (e *Engine) Settings() *params.Settings { return &e.config.Settings }

// now returns the time since the engine was made. It is never zero.
func (e *Engine) now() time.Duration { return time.Since(e.epoch) | 1 }

// enter takes the lock, unless the engine has failed or is closed.
func (e *Engine) enter() error {
	e.lock()
	err := e.err
	if err != nil {
		e.unlock()
	}
	return err
}

// Fail makes every call return err from now on, blocked ones too. The first error stays.
func (e *Engine) Fail(err error) {
	e.lock()
	if e.err == nil {
		e.err, e.mostRecords = err, 0
		e.stir()
		e.ticker.Stop()
		e.searchAlarm.stop()
		e.trimAlarm.stop()
		e.vigilAlarm.stop()
	}
	e.unlock()
	e.transport.Rouse(transport.Caller)
	e.transport.Rouse(transport.Helper)
}

// Close ends the rank's part in the job. No peer may still need it.
func (e *Engine) Close() {
	e.Fail(fault.New(fault.Finalized, "no MPI call is allowed once the rank has finalized"))
	<-e.helperDone
	e.lock()
	defer e.unlock()
	e.transport.Close()
	e.trimPools()
	e.trimPools()
}

// exhausted is called under the lock.
func (e *Engine) exhausted(bytes int, err error) {
	e.config.Fatal("out of memory: the system refused " + params.FormatSize(bytes) + " more for the library (" + err.Error() + ")")
}

// An alarm is a timer that is made on first use. It is set under the engine's lock.
type alarm struct {
	timer *time.Timer
	ring  func()
}

func (a *alarm) set(delay time.Duration) {
	switch {
	case a.timer != nil:
		a.timer.Reset(delay)
	case a.ring != nil:
		a.timer = time.AfterFunc(delay, a.ring)
	}
}

// stop is for good.
func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	*a = alarm{}
}
