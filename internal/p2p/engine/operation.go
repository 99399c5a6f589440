package engine

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A Task is an operation of several steps. Advance is called with no lock held, by one goroutine at a time:
// first inside StartTask, and then whenever the request that it returned has finished, by whichever caller
// is inside the library or by the helper. It never blocks, and collects its own requests. It ends the task
// by returning no request.
type Task interface {
	Advance() (next Request, result Result)
}

// An operation is the part of a request, other than a send or receive, that holds pointers.
type operation struct {
	task   Task
	start  func() (Request, error)
	child  Request // what a task or an active persistent request waits for
	result Result
	worked bool // by a goroutine of Go

	word    *atomic.Uint64
	atLeast uint64
	blame   []int32
	context uint32
}

type tasks struct {
	ready      match.List // tasks to advance
	advancing  bool       // a goroutine is doing so
	setAside   match.List // ready tasks that only a caller may advance; see ConfinedTask
	running    int
	watches    []slab.ID
	operations []*operation // unused
}

// In a record's notify, this bit marks a task's record; without it the value names a waiter.
const notifyTask = 1 << 31

func (e *Engine) operationOf(id slab.ID) *operation { return (*operation)(e.pinOf(id).base) }

func (e *Engine) newOperation(k kind, s stage) (Request, *record, *operation) {
	var o *operation
	if last := len(e.operations) - 1; last >= 0 {
		o, e.operations = e.operations[last], e.operations[:last]
	} else {
		o = new(operation)
	}
	id, r := e.newRecord(k, s, 0)
	e.pin(id, r).base = unsafe.Pointer(o)
	if s != stageOver {
		e.pending++
	}
	return e.handle(id, r), r, o
}

func (e *Engine) recycle(o *operation) {
	const kept = 64
	if len(e.operations) < kept {
		*o = operation{}
		e.operations = append(e.operations, o)
	}
}

// Persistent returns an inactive request. Each Start calls start, with no lock held, and then stands for its result.
func (e *Engine) Persistent(start func() (Request, error)) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.unlock()
	q, _, o := e.newOperation(kindPersistent, stageOver)
	o.start = start
	return q, nil
}

// IsPersistent reports whether a request came from Persistent and is not freed.
func (e *Engine) IsPersistent(q Request) bool {
	e.lock()
	r := e.lookup(q)
	is := r != nil && r.kind == kindPersistent
	e.unlock()
	return is
}

// Start makes a persistent request active.
func (e *Engine) Start(q Request) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.unlock()
	r := e.lookup(q)
	switch {
	case r == nil && q != 0:
		return errStale()
	case r == nil || r.kind != kindPersistent:
		return fault.New(fault.Request, "only a persistent request can be started")
	}
	o := e.operationOf(q.Index())
	if o.child != 0 || r.flags&asked != 0 {
		return fault.New(fault.Request, "the persistent request is active; complete it before starting it again")
	}
	r.flags |= asked
	start := o.start
	e.unlock()
	child, err := start()
	e.lock()
	if e.lookup(q) != nil {
		r.flags &^= asked
		o.child = child
	} else if orphan := e.lookup(child); orphan != nil {
		e.release(child.Index(), orphan)
	}
	return err
}

// Manual returns a request that Complete finishes.
func (e *Engine) Manual() (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.unlock()
	q, _, _ := e.newOperation(kindManual, stageOver)
	return q, nil
}

// Complete finishes a request from Manual.
func (e *Engine) Complete(q Request, result Result) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.leave()
	r := e.lookup(q)
	if r == nil {
		return errStale()
	}
	if r.kind != kindManual || r.flags&finished != 0 {
		return fault.New(fault.Request, "only a generalized request can be completed by hand, and only once")
	}
	e.operationOf(q.Index()).result = result
	e.finish(r)
	return nil
}

// StartTask takes a task's first step, and returns the request that stands for it.
func (e *Engine) StartTask(t Task) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	q, r, o := e.newOperation(kindTask, stageQueued)
	o.task = t
	e.running++
	e.advance(q.Index(), r)
	e.leaveWith(r.stage != stageOver)
	return q, nil
}

// advance runs a task until it ends or has to wait.
func (e *Engine) advance(id slab.ID, r *record) {
	o := e.operationOf(id)
	for {
		o.child = 0
		e.unlock()
		next, result := o.task.Advance()
		e.lock()
		if e.err != nil {
			next, result = 0, Result{noStatus, e.err}
		}
		if next == 0 {
			o.result = result
			e.running--
			e.conclude(id, r)
			return
		}
		if _, child, state := e.resolve(next); state == Pending {
			o.child, child.notify = next, notifyTask|id
			return
		}
	}
}

func (e *Engine) advanceTasks() bool {
	if e.advancing {
		return false
	}
	e.advancing = true
	for id := e.ready.Head; id != 0; id = e.ready.Head {
		r := e.at(id)
		e.ready.Remove(&e.records, match.Order, &r.Node)
		e.advanceOrSetAside(id, r)
	}
	e.advancing = false
	return true
}

// Watch returns a request that finishes once a word of shared memory has reached a value. Whoever raises
// the word calls Wake afterwards. blame lists every job rank that could raise it, or none if that is not known.
func (e *Engine) Watch(word *atomic.Uint64, atLeast uint64, blame []int32) (Request, error) {
	return e.WatchIn(OwnContextID, word, atLeast, blame)
}

// WatchIn is Watch on behalf of a context, which State then names.
func (e *Engine) WatchIn(context uint32, word *atomic.Uint64, atLeast uint64, blame []int32) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	q := e.startWatch(context, word, atLeast, blame)
	e.leave()
	return q, nil
}

func (e *Engine) startWatch(context uint32, word *atomic.Uint64, atLeast uint64, blame []int32) Request {
	q, _, o := e.newOperation(kindWatch, stageQueued)
	o.context, o.word, o.atLeast, o.blame = context, word, atLeast, blame
	e.watches = append(e.watches, q.Index())
	return q
}

// WaitFor is Watch and Wait in one, and costs nothing more than the load when the word is there in time.
func (e *Engine) WaitFor(word *atomic.Uint64, atLeast uint64, blame []int32) error {
	return e.WaitIn(OwnContextID, word, atLeast, blame)
}

// WaitIn is to WaitFor as WatchIn is to Watch.
func (e *Engine) WaitIn(context uint32, word *atomic.Uint64, atLeast uint64, blame []int32) error {
	for spins := e.quickSpins; spins >= 0; spins-- {
		if word.Load() >= atLeast {
			return nil
		}
		cacheline.Pause()
	}
	if err := e.admit(maxRecords); err != nil {
		return err
	}
	_, err := e.wait(e.startWatch(context, word, atLeast, blame))
	e.leave()
	return err
}

func (e *Engine) checkWatches() bool {
	kept := e.watches[:0]
	for _, id := range e.watches {
		if o := e.operationOf(id); o.word.Load() < o.atLeast {
			kept = append(kept, id)
		} else {
			e.conclude(id, e.at(id))
		}
	}
	some := len(kept) < len(e.watches)
	e.watches = kept
	return some
}
