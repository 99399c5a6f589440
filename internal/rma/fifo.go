package rma

import "github.com/sluice-mpi/sluice/internal/base/goruntime"

// A fifo is a queue in a ring that grows as needed.
type fifo[T any] struct {
	ring      []T
	head, len int
}

func (f *fifo[T]) front() *T { return &f.ring[f.head] }

// push and pop need the runtime.
func (f *fifo[T]) push(item *T) { *f.extend() = *item }

func (f *fifo[T]) pop() {
	clear(f.ring[f.head:][:1])
	f.skip()
}

// extend adds an item, which has whatever skip left in its place.
func (f *fifo[T]) extend() *T {
	if f.len == len(f.ring) {
		goruntime.Enter(func() {
			grown := make([]T, max(2, 2*f.len))
			copy(grown[copy(grown, f.ring[f.head:]):], f.ring[:f.head])
			f.ring, f.head = grown, 0
		})
	}
	f.len++
	return &f.ring[(f.head+f.len-1)&(len(f.ring)-1)]
}

// skip drops the first item without clearing it.
func (f *fifo[T]) skip() { f.head, f.len = (f.head+1)&(len(f.ring)-1), f.len-1 }
