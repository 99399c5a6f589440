// Package engine is point-to-point communication as the floors above see it: the calls of one rank.
//
// Each call checks its arguments, takes the rank's lock, uses the layers in package progress's Core, and leaves.
// Every method is safe from any goroutine, and errors are of the classes in package fault.
//
// The calls in send.go, receive.go, wait.go and persistent.go work in a direct call from C, unless they say otherwise.
package engine

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport/router"
)

// These are explained in package request.
type (
	Request = request.Handle
	Status  = request.Status
	Result  = request.Result
	State   = request.State
	Traffic = request.Traffic
)

// Config describes a rank and its surroundings.
type Config = progress.Config

// The states of a request.
const (
	Inactive = request.Inactive
	Pending  = request.Pending
	Finished = request.Done
)

// An Engine is one rank.
type Engine struct {
	core progress.Core
	// abandoned keeps the buffers of blocking calls that failed, since a peer may still attach to them.
	// Being stored here also puts every such buffer on the heap, where it cannot move.
	abandoned []unsafe.Pointer
	counters

	contextID atomic.Uint32
	working   sync.WaitGroup // the goroutines of Go
	contexts  atomic.Pointer[func(id uint32) ContextInfo]
}

// New returns an engine that is not yet connected.
func New(config Config) *Engine {
	e := &Engine{}
	e.core.Init(config)
	e.core.Memory.Exhausted = e.exhausted
	e.contextID.Store(FirstContextID)
	return e
}

// Connect gives the engine its transport, and starts the helper.
func (e *Engine) Connect(r *router.Router) {
	e.core.Connect(r)
	e.core.Lock()
	defer e.core.Unlock()
	e.openCounters()
}

// Core is for the transport, which calls back into it under its lock, and for diagnosis.
func (e *Engine) Core() *progress.Core { return &e.core }

// Rank returns this rank's number in the job.
func (e *Engine) Rank() int { return e.core.Config.Rank }

// Size returns the number of ranks in the job.
func (e *Engine) Size() int { return e.core.Config.Size }

// Host returns a number that is equal for ranks that share memory.
func (e *Engine) Host(jobRank int) int { return e.core.Config.Hosts[jobRank] }

// Crowding returns the number of ranks for each core of this host. All of its ranks get the same.
func (e *Engine) Crowding() float64 { return e.core.Config.Crowding }

// InProcess reports whether all ranks are goroutines of this process.
func (e *Engine) InProcess() bool { return e.core.Config.InProcess }

// Settings returns the rank's settings, which must not be changed.
func (e *Engine) Settings() *params.Settings { return &e.core.Config.Settings }

// Fail makes every call return err from now on, blocked ones too. The first error stays.
func (e *Engine) Fail(err error) {
	e.core.Lock()
	e.core.FailAndUnlock(err)
}

// Close ends the rank's part in the job. No peer may still need it.
func (e *Engine) Close() {
	e.Fail(fault.New(fault.Finalized, "no MPI call is allowed once the rank has finalized"))
	e.core.Close()
}

// exhausted is called under the lock, in the middle of a step that cannot go on.
func (e *Engine) exhausted(bytes int, err error) {
	text := "out of memory: the system refused " + params.FormatSize(bytes) + " more for the library (" + err.Error() + ")"
	e.core.FailAndUnlock(fault.New(fault.Limit, "%s", text))
	e.core.Config.Fatal(text)
}

// abandon follows a blocking call on a rank that has failed.
func (e *Engine) abandon(buf datatype.Buffer) {
	goruntime.Enter(func() { e.abandoned = append(e.abandoned, buf.Base) })
}

// Stats are a rank's counters since it started.
type Stats struct {
	// Eager counts at the sender. Staged and Attached count at the receiver, which picks between them.
	Eager, Staged, Attached Traffic
	// Memory is what is mapped for requests, unexpected messages, copies of sends and scratch.
	Memory, PeakMemory int64
	// Held is charged to the budget, for unexpected messages.
	Held, PeakHeld int64
	// Stretched is beyond the budget, for copies of sends that were blocked in a cycle.
	Stretched, PeakStretched int64
	// Cycles counts those that were proved. Copies made with none were for a guess.
	Cycles int64
	// CreditStall is the time during which some send lacked credit.
	CreditStall time.Duration
	// Watches is how many words of shared memory each poll looks at.
	Watches int
}

// Stats returns the counters. It works after Close too.
func (e *Engine) Stats() Stats {
	c := &e.core
	c.Lock()
	defer c.Unlock()
	s := Stats{
		Eager: c.Eager.Sent, Staged: c.Rendezvous.Staged, Attached: c.Rendezvous.Attached, Memory: c.Memory.InUse, PeakMemory: c.Memory.Peak,
		Stretched: c.Requests.CopiedBytes, PeakStretched: c.Requests.PeakCopiedBytes, Cycles: c.Cycles, CreditStall: c.Eager.CreditStall(),
	}
	s.Held, s.PeakHeld = c.Eager.Flow.Held()
	if c.Err == nil {
		s.Watches = c.Tasks.Watches()
	}
	return s
}
