package engine

import (
	"runtime/debug"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A Task is an operation of several steps. It may also implement task.Confined.
type Task = request.Steps

// StartTask takes a task's first step, and returns the request that stands for it.
func (e *Engine) StartTask(t Task) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	q, r := e.core.Tasks.Start(t)
	e.core.LeaveStarted(r.Stage != request.Over)
	return q, nil
}

// Manual returns a request that Complete finishes.
func (e *Engine) Manual() (Request, error) { return e.manual(false) }

func (e *Engine) manual(worked bool) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.core.Unlock()
	q, _, o := e.core.Requests.NewOperation(request.Manual)
	o.Worked = worked
	return q, nil
}

// Complete finishes a request from Manual.
func (e *Engine) Complete(q Request, result Result) error {
	if err := e.core.Enter(); err != nil {
		return err
	}
	defer e.core.Leave()
	switch {
	case e.core.Requests.Complete(q, result):
		return nil
	case e.core.Requests.Lookup(q) == nil:
		return request.ErrStale
	}
	return fault.New(fault.Request, "only a generalized request can be completed by hand, and only once")
}

// Go runs work that may block, as on a disk, in a goroutine of its own. The request reports the bytes that it moved.
func (e *Engine) Go(work func() (bytes int, err error)) (Request, error) {
	q, err := e.manual(true)
	if err != nil {
		return 0, err
	}
	e.core.Workers.Add(1)
	e.working.Go(func() {
		defer e.core.Workers.Add(-1)
		debug.SetPanicOnFault(true)
		defer e.core.ReportBadBuffer()
		result := Result{Status: request.NoStatus()}
		result.Bytes, result.Err = work()
		_ = e.Complete(q, result) // fails only if the request was freed, or the job is over
	})
	return q, nil
}

// AwaitWork returns once all that Go has started is over, whether or not anybody waits for its request.
func (e *Engine) AwaitWork() { e.working.Wait() }

// CollectAll is TryWaitAll for a task, which neither waits nor makes progress. If the first request that it leaves is
// pending, it also returns that.
func (e *Engine) CollectAll(requests []Request, statuses []Status) (well int, pending Request) {
	if e.core.Lock(); e.core.Err == nil {
		well, pending = e.core.Requests.TryCollectAll(requests, statuses)
	}
	e.core.Unlock()
	return well, pending
}
