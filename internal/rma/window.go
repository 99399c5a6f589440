package rma

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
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

// A Window is one rank's end of a window.
type Window struct {
	targets   []target      // by rank
	fence     atomic.Uint32 // noFence, idleFence or usedFence
	locks     atomic.Int32  // that this rank holds or waits for; LockAll counts as one
	barsLock  atomic.Bool   // an epoch of Start or LockAll is open, so Lock and Unlock are errors
	freed     atomic.Bool
	fenced    atomic.Bool // other ranks may access this one in a fence's epoch
	allMapped bool        // every part is mapped here, so the window never sends a frame
	flavor    Flavor

	rank       int
	group      *comm.Group
	engine     *engine.Engine
	dispatcher *dispatcher
	wide       Wide
	maxPayload int // the longest that every member accepts in a frame

	segment     segment
	onHost      []int32    // the job ranks of the members on this host, including this one
	across      *comm.Comm // for barriers; nil if all members are on this host
	arrivalsDue uint64     // the segment's count of arrivals once the latest barrier is complete

	// These change under the engine's lock.
	channels   atomic.Pointer[channel] // the head of a list of those made so far
	regions    *region
	operations [8]*Operation // the latest that other ranks have asked for

	mu        spinlock.Mutex // covers what follows; never held in a wait
	lockedAll bool
	started   groupEpoch // of Start
	posted    groupEpoch // of Post
	completes uint64     // calls of Complete that all calls of Post so far ask for

	// Every flush writes this count, so it lies away from the fields that every access reads.
	memoryBarriers atomic.Uint32
	copied         volume
}

// A target is what this rank knows of one member's part.
type target struct {
	base  unsafe.Pointer // nil unless the part is mapped here
	size  int
	unit  int
	sync  *syncState    // nil on another host
	epoch atomic.Uint32 // that this rank has open on it, other than a fence's

	id        uint32      // by which the member knows the window
	address   uintptr     // of the part, in the member's own process
	starts    uint64      // calls of Start that had it as a target
	hostIndex int32       // in onHost; -1 on another host
	exposed   atomic.Bool // it is an origin of the open epoch of Post

	channel atomic.Pointer[channel] // made when the first frame goes to it or comes from it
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
	t := w.target(rank)
	if t == nil {
		return nil, 0, 0, w.errTarget(rank)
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

func (w *Window) own() *target { return &w.targets[w.rank] }

// target returns nil if the rank is no member or the window was freed. The call should then return errTarget.
func (w *Window) target(rank int) *target {
	if uint(rank) >= uint(len(w.targets)) || w.freed.Load() {
		return nil
	}
	return &w.targets[rank]
}

// errTarget is nil for ProcNull, on which a call does nothing.
func (w *Window) errTarget(rank int) error {
	if rank == engine.ProcNull || uint(rank) < uint(len(w.targets)) {
		return w.usable()
	}
	return goruntime.NewError(func() error {
		return fault.New(fault.Rank, "rank %d is out of range; use 0 to %d, or ProcNull", rank, len(w.targets)-1)
	})
}

func (w *Window) jobRank(rank int) int32 { return w.group.Members()[rank] }

// await returns once a word has reached a value. blame lists the job ranks that may be holding it up.
func (w *Window) await(word *atomic.Uint64, atLeast uint64, blame []int32) error {
	if w.allMapped || word.Load() >= atLeast {
		return w.engine.WaitFor(word, atLeast, blame)
	}
	// WaitFor spins without reading frames, and the rank that would raise the word may be waiting for this one's reply.
	return w.engine.BlockFor(engine.OwnContextID, engine.Condition{Word: word, AtLeast: atLeast, Blame: blame})
}

// wait takes the results of a call that starts a request, and waits for the request if there is one.
func (w *Window) wait(q engine.Request, err error) error {
	if q == 0 {
		return err
	}
	return goruntime.NewError(func() error {
		_, err := w.engine.Wait(q)
		return err
	})
}

// barrier waits for all members. It also orders each one's earlier loads and stores before every one's later ones.
func (w *Window) barrier() error {
	if w.across != nil {
		return goruntime.NewError(func() error {
			team, err := w.across.Team()
			if err != nil {
				return err
			}
			return team.Barrier()
		})
	}
	w.arrivalsDue += uint64(len(w.onHost))
	arrivals := w.segment.arrivals()
	if arrivals.Add(1) == w.arrivalsDue {
		w.engine.Wake(w.onHost...)
		return nil
	}
	return w.await(arrivals, w.arrivalsDue, w.onHost)
}

// CheckIdle returns an error if the window was freed, or has an open epoch that forbids Free.
func (w *Window) CheckIdle() error {
	w.mu.Lock()
	err := w.checkInactive("Free")
	w.mu.Unlock()
	return err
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
	if w.dispatcher.remove(w) {
		w.segment.close()
	}
	if w.across != nil {
		if err := w.across.Free(); err != nil {
			return err
		}
	}
	return flushErr
}
