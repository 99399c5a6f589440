package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A spinLock costs one atomic instruction where a sync.Mutex costs two, which is a sixth of a small message.
// The price is that unlocking wakes nobody, so one waiter at a time has to poll. That suits the engine,
// which holds its lock only briefly, or else looks at contenders.
type spinLock struct {
	held       atomic.Uint32
	contenders atomic.Int32
	queue      sync.Mutex                 // of the contenders
	napping    atomic.Pointer[time.Timer] // what the first of them sleeps on
	longestNap time.Duration
	napsEarly  bool // each yield would cost a turn of the run queue
}

func (l *spinLock) tryLock() bool { return l.held.CompareAndSwap(0, 1) }

func (l *spinLock) lock() {
	if !l.held.CompareAndSwap(0, 1) {
		l.contend()
	}
}

func (l *spinLock) unlock() { cacheline.Release(&l.held, 0) }

func (l *spinLock) contend() {
	const spins, yields = 64, 256
	l.contenders.Add(1)
	l.queue.Lock()
	for tries, nap := 0, patience; l.held.Load() != 0 || !l.held.CompareAndSwap(0, 1); tries++ {
		switch {
		case tries < spins:
			cacheline.Pause()
		case tries < yields && (!l.napsEarly || tries == spins):
			runtime.Gosched()
			goruntime.YieldCore()
		default:
			// The holder has lost its core. If hundreds of ranks kept looking, it would never get one back.
			if l.nap(nap) {
				nap = min(2*nap, max(patience, l.longestNap))
			}
		}
	}
	l.queue.Unlock()
	l.contenders.Add(-1)
}

// nap reports whether it lasted its whole length.
func (l *spinLock) nap(length time.Duration) bool {
	timer := time.NewTimer(length)
	l.napping.Store(timer)
	<-timer.C
	return l.napping.Swap(nil) != nil
}

// letOthersIn gives the lock to goroutines that want it. Unlocking alone would let this one take it straight back.
func (l *spinLock) letOthersIn() {
	if l.contenders.Load() != 0 {
		l.stepAside()
	}
}

func (l *spinLock) stepAside() {
	const spins, yields = 16, 20
	l.unlock()
	if timer := l.napping.Swap(nil); timer != nil {
		timer.Reset(0)
	}
	for tries := 0; tries < yields && l.contenders.Load() > 0 && l.held.Load() == 0; tries++ {
		if tries < spins {
			cacheline.Pause()
		} else {
			runtime.Gosched()
			goruntime.YieldCore()
		}
	}
	l.lock()
}
