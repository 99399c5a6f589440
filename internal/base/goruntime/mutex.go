package goruntime

import (
	"sync"
	"sync/atomic"
)

// A Mutex is a lock whose contenders sleep. They must all be goroutines, or all be direct calls.
type Mutex struct {
	goroutines sync.Mutex
	threads    atomic.Uint32
}

// The values of threads.
const (
	unlocked = iota
	locked
	contended // someone may be asleep on it
)

// Lock waits for the lock.
func (m *Mutex) Lock() {
	if !Direct() {
		Enter(m.goroutines.Lock)
	} else if !m.threads.CompareAndSwap(unlocked, locked) {
		for m.threads.Swap(contended) != unlocked {
			futexWait(&m.threads, contended, 0)
		}
	}
}

// Unlock wakes a contender.
func (m *Mutex) Unlock() {
	if !Direct() {
		Enter(m.goroutines.Unlock)
	} else if m.threads.Swap(unlocked) == contended {
		futexWake(&m.threads)
	}
}
