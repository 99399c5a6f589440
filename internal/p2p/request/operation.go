package request

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// Steps are the work of a task, such as a nonblocking collective. Advance is called with no lock held, by one
// goroutine at a time: first as the task starts, and then whenever the request that it returned has finished, by
// whichever caller is inside the library or by the helper. It never blocks, and collects its own requests.
// It ends the task by returning no request.
type Steps interface {
	Advance() (next Handle, result Result)
}

// An Operation is the part of a request, other than a send or receive, that holds pointers.
type Operation struct {
	Result Result
	// Restart makes the request that a persistent one stands for.
	Restart func() (Handle, error)
	// Continuation is what each start of a persistent request runs, if it has no Restart.
	Continuation *Continuation
	// Worked says that a goroutine of the library will finish a manual request.
	Worked bool

	Steps   Steps
	Awaited Handle // by a task
}

// NewOperation is New for the kinds of request that have an Operation. It needs the runtime.
func (t *Table) NewOperation(kind Kind) (Handle, *Record, *Operation) {
	q, r := t.New(kind, 0)
	return q, r, t.attachOperation(q.Index(), r)
}

func (t *Table) attachOperation(id slab.ID, r *Record) (o *Operation) {
	if last := len(t.operations) - 1; last >= 0 {
		o, t.operations = t.operations[last], t.operations[:last]
	} else {
		o = new(Operation)
	}
	t.Pin(id, r, unsafe.Pointer(o))
	return o
}

// Operation returns the one that belongs to a live record.
func (t *Table) Operation(id slab.ID) *Operation { return (*Operation)(t.pinAt(id).object) }

func (t *Table) dropOperation(id slab.ID) {
	const kept = 64
	goruntime.Enter(func() {
		if o := t.Operation(id); len(t.operations) < kept {
			*o = Operation{}
			t.operations = append(t.operations, o)
		}
		t.pinAt(id).object = nil
	})
}

// Complete finishes a manual request, and reports whether there was one to finish. It needs the runtime.
func (t *Table) Complete(q Handle, result Result) bool {
	r := t.Lookup(q)
	if r == nil || r.Kind != Manual || r.Flags&Finished != 0 {
		return false
	}
	t.Operation(q.Index()).Result = result
	t.Finish(q.Index(), r)
	return true
}

// Innermost returns the pending record that a request waits for, through any tasks, or nil.
func (t *Table) Innermost(q Handle) (id slab.ID, r *Record) {
	for {
		nextID, next, state := t.Resolve(q)
		if state != Pending {
			return id, r
		}
		if id, r = nextID, next; r.Kind != Task {
			return id, r
		}
		q = t.Operation(id).Awaited
	}
}
