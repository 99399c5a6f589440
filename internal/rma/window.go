// Package rma holds windows, for the Go face and the C face alike. Every method is safe from any goroutine.
//
// An origin reaches a target's memory by one of three routes:
//
//   - Mapped: the memory is this rank's own, or was allocated in the host's shared segment. The call copies.
//   - Attached: it is the private memory of a rank of this host, and the kernel copies a contiguous Put or Get.
//   - Served: the request travels in frames over a link, and the target's engine carries it out as it arrives.
//
// Invariants:
//
//  1. Every accumulate holds the target's guard, whoever carries it out, so all are atomic with each other.
//  2. All accumulates of one origin on one target take one route, so they keep their order.
//  3. The origin checks the epoch and the range before it touches anything. A target checks both again for
//     each request that it serves, and trusts nothing in a frame.
//  4. A lock lies in the segment of its target's host. The target queues there for origins on other hosts.
package rma

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Flavor says where a window's memory came from.
type Flavor uint8

// The flavors.
const (
	Created Flavor = iota
	Allocated
	Shared
	Dynamic
)

// A Window is one rank's end of a window. The C library's shim reads the first fields, as struct sluice_window.
type Window struct {
	fence   atomic.Uint32 // noFence, idleFence or usedFence
	locks   atomic.Int32  // that this rank holds or awaits; LockAll counts as one
	targets []Target
	pauses  atomic.Uint32
	barred  atomic.Bool // an epoch of Start or LockAll is open
	mapped  bool        // all targets are, so nothing is ever served

	freed   atomic.Bool
	fenced  atomic.Bool // origins may be in a fence's epoch
	flavor  Flavor
	rank    int
	group   *comm.Group
	engine  *engine.Engine
	service *service
	wide    Wide
	frame   int // the longest payload that every rank accepts

	segment  segment
	mates    []int32    // the job ranks of the members on this host, this one too
	across   *comm.Comm // for barriers; nil if all members are on this host
	barriers uint64

	// Under the engine's lock.
	regions    regions
	operations map[uint32]*Operation // those that were served

	mu        sync.Mutex // covers what follows; never held in a wait
	lockedAll bool
	started   []int // the targets of Start; nil outside its epoch
	posted    []int // the origins of Post, likewise
	completes uint64
}

// A Target is what a rank knows of one member's part. The shim reads the first fields, as struct sluice_target.
type Target struct {
	base    unsafe.Pointer // nil unless the memory is mapped here
	size    int
	unit    int
	control *control // nil on another host
	epoch   atomic.Uint32

	id      uint32  // under which its service knows the window
	address uintptr // in its own process
	seat    int     // its place among the mates
	starts  uint64
	exposed atomic.Bool

	copies, allowance atomic.Int32 // short ones by attach: since the last flush, and yet to be made

	issued, settled atomic.Uint64 // operations given to the link, and known to be complete
	link            *link         // under the engine's lock; made on first use
}

// Rank returns the caller's number in the window's group.
func (w *Window) Rank() int { return w.rank }

// Group returns the members.
func (w *Window) Group() *comm.Group { return w.group }

// Flavor returns how the window was made.
func (w *Window) Flavor() Flavor { return w.flavor }

// Local returns this rank's memory and its displacement unit. A dynamic window has none.
func (w *Window) Local() (base unsafe.Pointer, size, unit int) {
	t := w.own()
	return t.base, t.size, t.unit
}

// Query returns a member's size and displacement unit, and its memory if that is mapped here.
// ProcNull stands for the first member that has any.
func (w *Window) Query(rank int) (base unsafe.Pointer, size, unit int, err error) {
	if rank == engine.ProcNull {
		for rank = 0; rank < len(w.targets)-1 && w.targets[rank].size == 0; {
			rank++
		}
	}
	t, err := w.target(rank)
	if err != nil {
		return nil, 0, 0, err
	}
	return t.base, t.size, t.unit, nil
}

var errFreed = fault.New(fault.Window, "the window was freed")

func (w *Window) usable() error {
	if w.freed.Load() {
		return errFreed
	}
	return nil
}

func (w *Window) own() *Target { return &w.targets[w.rank] }

func (w *Window) target(rank int) (*Target, error) {
	if uint(rank) >= uint(len(w.targets)) {
		return nil, fault.New(fault.Rank, "rank %d is out of range; use 0 to %d, or ProcNull", rank, len(w.targets)-1)
	}
	return &w.targets[rank], w.usable()
}

func (w *Window) jobRank(rank int) int32 { return w.group.Members()[rank] }

// await returns once a word has reached a value. blame lists the job ranks that may be holding it up.
func (w *Window) await(word *atomic.Uint64, atLeast uint64, blame []int32) error {
	if w.mapped || word.Load() >= atLeast {
		return w.engine.WaitFor(word, atLeast, blame)
	}
	// WaitFor spins without reading frames, and whoever raises the word may first need to be served.
	return w.wait(w.engine.Watch(word, atLeast, blame))
}

func (w *Window) wait(q engine.Request, err error) error {
	if q != 0 {
		_, err = w.engine.Wait(q)
	}
	return err
}

// barrier also orders each rank's loads and stores before it with every rank's after it.
func (w *Window) barrier() error {
	if w.across != nil {
		team, err := w.across.Team()
		if err != nil {
			return err
		}
		return team.Barrier()
	}
	w.barriers += uint64(len(w.mates))
	arrivals := w.segment.arrivals()
	if arrivals.Add(1) == w.barriers {
		w.engine.Wake(w.mates...)
		return nil
	}
	return w.await(arrivals, w.barriers, w.mates)
}

// CheckIdle returns the error that Free would give at once.
func (w *Window) CheckIdle() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.checkInactive("Free")
}

// Free ends the window once every member has called it, and gives back the memory that it allocated.
func (w *Window) Free() error {
	if err := w.CheckIdle(); err != nil {
		return err
	}
	if w.freed.Swap(true) {
		return errFreed
	}
	w.fence.Store(noFence)
	flushErr := w.flushAll(flushFrame)
	if err := w.barrier(); err != nil {
		return err
	}
	if w.service.withdraw(w) {
		w.segment.close()
	}
	if w.across != nil {
		if err := w.across.Free(); err != nil {
			return err
		}
	}
	return flushErr
}
