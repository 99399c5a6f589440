package request

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// A Condition holds once a word of shared memory has reached a value. Whoever raises the word wakes the watchers afterwards.
type Condition struct {
	Word    *atomic.Uint64
	AtLeast uint64
	// Blame lists every peer that could raise it, or none if that is not known.
	Blame []int32
}

// A Continuation does the work that a watch has waited for. It is a task's Steps for code that works in a direct call,
// and unlike those it runs under the lock. Continue returns the next condition, or one with no Word when the request has ended.
type Continuation interface {
	Continue() (Condition, error)
}

// SetCondition has a watch wait for something new. The record keeps nothing of it alive.
func (t *Table) SetCondition(r *Record, c Condition) {
	r.base, r.Transfer = uintptr(unsafe.Pointer(c.Word)), c.AtLeast
	r.Capacity, r.Rank = int64(uintptr(unsafe.Pointer(unsafe.SliceData(c.Blame)))), int32(len(c.Blame))
	t.Clock++
	r.Serial = t.Clock
}

// PinCondition keeps a watch's condition alive until the record is freed. It needs the runtime.
func (t *Table) PinCondition(id slab.ID, r *Record, c Condition) {
	t.Pin(id, r, unsafe.Pointer(c.Word))
	t.pinAt(id).layout = unsafe.Pointer(unsafe.SliceData(c.Blame))
}

// Holds reports whether a watch's condition does.
func (r *Record) Holds() bool { return (*atomic.Uint64)(r.Base()).Load() >= r.Transfer }

// Blame returns that of a watch's condition, and the table's clock when the wait for it began.
func (r *Record) Blame() (peers []int32, since uint32) {
	return unsafe.Slice(*(**int32)(unsafe.Pointer(&r.Capacity)), r.Rank), r.Serial
}

// SetContinuation takes nil too. It must be on the heap, and the record does not keep it alive.
func (r *Record) SetContinuation(c *Continuation) { r.Size = int64(uintptr(unsafe.Pointer(c))) }

// Continuation returns a watch's.
func (r *Record) Continuation() *Continuation { return *(**Continuation)(unsafe.Pointer(&r.Size)) }

// SetError makes a watch that is about to be concluded a task that has failed. It needs the runtime.
func (t *Table) SetError(id slab.ID, r *Record, err error) {
	r.Kind = Task
	t.attachOperation(id, r).Result = Result{Status: NoStatus(), Err: err}
}
