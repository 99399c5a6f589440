// Package spinlock has the lock of a rank's engine.
package spinlock

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Mutex costs one atomic instruction where a sync.Mutex costs two, and works in a direct call.
// The price is that unlocking wakes no contender, so one waiter at a time has to poll. That suits the engine,
// which holds its lock only briefly, or else calls LetOthersIn.
type Mutex struct {
	held       atomic.Uint32
	contenders atomic.Int32

	// The lock covers these. woken counts the sleepers from WakeOnUnlock until they have the lock again.
	woken              int
	toWake, lastToWake goruntime.Unowned[Sleeper]

	// Contenders that have stopped spinning wait in a queue, of which only the first polls. Direct calls have their own,
	// which keeps them out of the runtime.
	goroutines, threads struct {
		goruntime.Mutex
		nap goruntime.Parker
	}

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

// Unlock wakes no contender.
func (l *Mutex) Unlock() {
	if l.toWake != (goruntime.Unowned[Sleeper]{}) {
		l.unlockAndWake()
		return
	}
	cacheline.Release(&l.held, 0)
}

// A Sleeper is a thread that has given up the lock to wait for something. Its owner keeps it alive as long as the lock.
type Sleeper struct {
	parker goruntime.Parker
	next   goruntime.Unowned[Sleeper]
}

// WakeOnUnlock is the holder's way to wake one. The kernel often gives a woken thread the waker's own core, where it
// could do nothing until the waker had that back and unlocked.
func (l *Mutex) WakeOnUnlock(s *Sleeper) {
	if s.next.Set(nil); l.toWake.Get() == nil {
		l.toWake.Set(s)
	} else {
		l.lastToWake.Get().next.Set(s)
	}
	l.lastToWake.Set(s)
	l.woken++
}

// LockWhenWoken sleeps until then, and takes the lock.
func (l *Mutex) LockWhenWoken(s *Sleeper) {
	s.parker.Park()
	l.Lock()
	l.woken--
}

//go:noinline
func (l *Mutex) unlockAndWake() {
	next := l.toWake.Get()
	l.toWake.Set(nil)
	cacheline.Release(&l.held, 0)
	for s := next; s != nil; s = next {
		next = s.next.Get() // once it is awake, it may be listed anew
		s.parker.Unpark()
	}
}

func (l *Mutex) contend() {
	if first := l.contenders.Add(1) == 1; !first || !l.spin() {
		l.queueUp()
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
	queue := &l.goroutines
	if goruntime.Direct() {
		queue = &l.threads
	}
	queue.Lock()
	for tries, nap := 0, firstNap; l.held.Load() != 0 || !l.TryLock(); tries++ {
		if tries == 0 || tries < yields && !l.Crowded {
			yield()
		} else if !queue.nap.ParkFor(nap) {
			// The holder has lost its core. If hundreds of ranks kept looking, it would never get one back.
			nap = min(2*nap, max(firstNap, l.LongestNap))
		}
	}
	queue.Unlock()
}

func yield() {
	if !goruntime.Direct() {
		goruntime.Enter(runtime.Gosched)
	}
	goruntime.YieldCore()
}

// Contended reports, to the holder, whether anyone wants the lock.
func (l *Mutex) Contended() bool {
	return int(l.contenders.Load())|l.woken != 0
}

// LetOthersIn lends the lock to whoever wants it. Unlocking alone would let the caller take it straight back.
func (l *Mutex) LetOthersIn() {
	if l.Contended() {
		l.stepAside()
	}
}

func (l *Mutex) stepAside() {
	const spins, yields = 16, 20
	expected := l.woken > 0
	l.Unlock()
	l.goroutines.nap.UnparkIfAsleep()
	l.threads.nap.UnparkIfAsleep()
	if expected {
		yield()
	}
	for tries := 0; tries < yields && l.contenders.Load() > 0 && l.held.Load() == 0; tries++ {
		if tries < spins {
			cacheline.Pause()
		} else {
			yield()
		}
	}
	l.Lock()
}
