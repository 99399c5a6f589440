package spinlock

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestOneHolderAtATime(t *testing.T) {
	const holders, rounds = 6, 2000
	for _, crowded := range []bool{false, true} {
		l, count := Mutex{Crowded: crowded}, 0
		var all sync.WaitGroup
		for range holders {
			all.Go(func() {
				for i := range rounds {
					if !l.TryLock() {
						l.Lock()
					}
					if i%3 == 0 {
						l.LetOthersIn()
					}
					seen := count
					if i%100 == 0 {
						runtime.Gosched()
					}
					count = seen + 1
					l.Unlock()
				}
			})
		}
		if all.Wait(); count != holders*rounds || l.contenders.Load() != 0 || !l.TryLock() {
			t.Errorf("crowded %t: %d of %d additions, and %d contenders are left", crowded, count, holders*rounds, l.contenders.Load())
		}
	}
}

func TestAHolderThatNeverUnlocksLetsASleepingContenderIn(t *testing.T) {
	l, entered := Mutex{Crowded: true, LongestNap: time.Hour}, false
	l.Lock()
	go func() {
		l.Lock()
		entered = true
		l.Unlock()
	}()
	for !l.goroutines.nap.Asleep() {
		runtime.Gosched()
	}
	for !entered {
		l.LetOthersIn()
	}
	if l.TryLock() {
		t.Error("LetOthersIn returned without the lock")
	}
}
