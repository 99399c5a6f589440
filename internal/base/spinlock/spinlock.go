// Package spinlock has the lock of a rank's engine.
package spinlock

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Mutex costs one atomic instruction where a sync.Mutex costs two, and works in a direct call.
// The price is that unlocking wakes nobody, so one waiter at a time has to poll. That suits the engine,
// which holds its lock only briefly, or else calls LetOthersIn.
type Mutex struct {
	held       atomic.Uint32
	contenders atomic.Int32

	queue   sync.Mutex                 // of the contenders that have stopped spinning
	napping atomic.Pointer[time.Timer] // what the first of them sleeps on

	// LongestNap bounds the sleep between two looks at a lock whose holder has lost its core.
	LongestNap time.Duration
	// Crowded says that threads outnumber cores, so that each yield costs a turn of the run queue.
	Crowded bool
}

const firstNap = 20 * time.Microsecond

// TryLock reports whether it took the lock.
func (l *Mutex) TryLock() bool { return l.held.CompareAndSwap(0, 1) }

// Lock waits for the lock.
func (l *Mutex) Lock() {
	if !l.held.CompareAndSwap(0, 1) {
		l.contend()
	}
}

// Unlock wakes nobody.
func (l *Mutex) Unlock() { cacheline.Release(&l.held, 0) }

func (l *Mutex) contend() {
	if first := l.contenders.Add(1) == 1; !first || !l.spin() {
		goruntime.Enter(l.queueUp)
	}
	l.contenders.Add(-1)
}

func (l *Mutex) spin() bool {
	const spins = 64
	for range spins {
		if l.held.Load() == 0 && l.TryLock() {
			return true
		}
		cacheline.Pause()
	}
	return false
}

func (l *Mutex) queueUp() {
	const yields = 192
	l.queue.Lock()
	defer l.queue.Unlock()
	if l.spin() {
		return
	}
	for tries, nap := 0, firstNap; l.held.Load() != 0 || !l.TryLock(); tries++ {
		if tries == 0 || tries < yields && !l.Crowded {
			yield()
		} else if l.nap(nap) {
			// The holder has lost its core. If hundreds of ranks kept looking, it would never get one back.
			nap = min(2*nap, max(firstNap, l.LongestNap))
		}
	}
}

func yield() {
	runtime.Gosched()
	goruntime.YieldCore()
}

// nap reports whether it lasted its whole length.
func (l *Mutex) nap(length time.Duration) bool {
	timer := time.NewTimer(length)
	l.napping.Store(timer)
	<-timer.C
	return l.napping.Swap(nil) != nil
}

// Contended reports whether anyone waits for the lock.
func (l *Mutex) Contended() bool { return l.contenders.Load() != 0 }

// LetOthersIn lends the lock to whoever wants it. Unlocking alone would let the caller take it straight back.
func (l *Mutex) LetOthersIn() {
	if l.Contended() {
		l.stepAside()
	}
}

func (l *Mutex) stepAside() {
	const spins, yields = 16, 20
	l.Unlock()
	if l.napping.Load() != nil {
		goruntime.Enter(l.endNap)
	}
	for tries := 0; tries < yields && l.contenders.Load() > 0 && l.held.Load() == 0; tries++ {
		if tries < spins {
			cacheline.Pause()
		} else {
			goruntime.Enter(yield)
		}
	}
	l.Lock()
}

func (l *Mutex) endNap() {
	if timer := l.napping.Swap(nil); timer != nil {
		timer.Reset(0)
	}
}
