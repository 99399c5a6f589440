package model

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// These stand in for package sync/atomic, and have the sizes of its types.
type (
	Uint32         = Word[uint32]
	Uint64         = Word[uint64]
	Int32          = Word[int32]
	Int64          = Word[int64]
	Bool           struct{ word Uint32 }
	Pointer[T any] = atomic.Pointer[T]
)

// A Word is memory that threads share. Each access but Release is a step, and each write is a fence.
type Word[T uint32 | uint64 | int32 | int64] struct{ value T }

func (w *Word[T]) Load() T {
	step(nil)
	if t := x.running; t != nil {
		t.history = mix(t.history, x.writers[unsafe.Pointer(w)])
	}
	return w.value
}

func (w *Word[T]) Store(v T)  { step(nil); w.set(v) }
func (w *Word[T]) Swap(v T) T { was := w.Load(); w.set(v); return was }
func (w *Word[T]) Add(v T) T  { w.set(w.Load() + v); return w.value }
func (w *Word[T]) Or(v T) T   { was := w.Load(); w.set(was | v); return was }
func (w *Word[T]) And(v T) T  { was := w.Load(); w.set(was & v); return was }

func (w *Word[T]) CompareAndSwap(was, v T) bool {
	swapped := w.Load() == was
	if swapped {
		w.set(v)
	}
	return swapped
}

func (w *Word[T]) set(v T) {
	if t := x.running; t != nil {
		t.fence()
		t.history = mix(t.history, 1)
		x.memory += t.history - x.writers[unsafe.Pointer(w)]
		x.writers[unsafe.Pointer(w)] = t.history
	}
	w.value = v
}

func (b *Bool) Load() bool       { return b.word.Load() != 0 }
func (b *Bool) Store(v bool)     { b.word.Store(bit(v)) }
func (b *Bool) Swap(v bool) bool { return b.word.Swap(bit(v)) != 0 }

func bit(v bool) uint32 {
	if v {
		return 1
	}
	return 0
}

// Release is a store that is no fence. Its thread must not load the word again before one.
func Release(w *Uint32, v uint32) {
	if t := x.running; t != nil && x.Reorder {
		t.stores = append(t.stores, func() { w.set(v) })
	} else {
		w.Store(v)
	}
}

func (t *thread) fence() {
	stores := t.stores
	t.stores = nil
	for _, store := range stores {
		store()
	}
}

// When blocks until a condition holds, and stores a value in the same step.
func (w *Word[T]) When(ready func() bool, v T) {
	Await(ready)
	w.Swap(v)
}

// Lock blocks where the real one spins.
func Lock(w *Uint32) { w.When(func() bool { return w.value == 0 }, 1) }

// Unlock needs no step of its own, unless others could otherwise not run before the stores ahead of it are seen.
func Unlock(w *Uint32) {
	if t := x.running; t != nil && t.stores != nil {
		step(nil)
	}
	w.set(0)
}

// FutexWait sleeps until FutexWake, if the word has the value.
func FutexWait(w *Uint32, while uint32) {
	if t := x.running; w.Add(0) == while {
		t.futex = unsafe.Pointer(w)
		Await(func() bool { return t.futex == nil })
	}
}

// FutexWake may zero the word in the same step.
func FutexWake(w *Uint32, zero bool) {
	w.And(bit(zero) - 1)
	for _, t := range x.threads {
		if t.futex == unsafe.Pointer(w) {
			t.futex = nil
		}
	}
}

// Await blocks until a condition holds. The condition may read anything, but takes no step.
func Await(ready func() bool) {
	if step(ready); x.running != nil {
		x.running.chosen = true
	}
}

// Now gives each thread a clock of its own, on which much time passes between two readings.
func Now() time.Duration {
	if x.running == nil {
		return 1
	}
	x.running.clock += 60 * time.Microsecond
	return x.running.clock
}

// Sleep is a timer for the calling thread.
func Sleep(d time.Duration) {
	t := x.running
	x.remove(t)
	t.delay, x.threads = d, append(x.threads, t)
	Await(nil)
}

// Go starts a thread that may stay blocked for ever.
func Go(name string, body func()) { spawn(&thread{name: name, body: body}) }

// Program starts one that must return.
func Program(name string, body func()) {
	x.programs++
	spawn(&thread{name: name, body: body, program: true})
}

func spawn(t *thread) *thread {
	if t.history = mix(2, uint64(len(x.threads))); x.running != nil {
		t.history, x.running.history = mix(x.running.history, 2), mix(x.running.history, 3)
	}
	x.threads = append(x.threads, t)
	return t
}

// A Timer stands in for time.Timer.
type Timer struct {
	ring func()
	due  *thread
}

func AfterFunc(d time.Duration, ring func()) *Timer {
	t := &Timer{ring: ring}
	t.Reset(d)
	return t
}

func (t *Timer) Reset(d time.Duration) {
	t.Stop()
	t.due = spawn(&thread{name: "a timer", body: t.ring, delay: d})
}

func (t *Timer) Stop() {
	if t.due != nil && t.due.delay > 0 {
		x.remove(t.due)
	}
}

// Without names the safeguard that is left out, if any.
var Without string
