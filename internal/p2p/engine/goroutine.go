package engine

import (
	"fmt"
	"runtime/debug"
)

// Go runs work that may block, as on a disk, in a goroutine of its own. The request reports the bytes that it moved.
func (e *Engine) Go(work func() (bytes int, err error)) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	q, _, o := e.newOperation(kindManual, stageOver)
	o.worked = true
	e.unlock()
	e.working.Add(1)
	e.workers.Add(1)
	go func() {
		defer e.working.Done()
		defer e.workers.Add(-1)
		debug.SetPanicOnFault(true)
		defer e.reportBadBuffer()
		result := Result{Status: noStatus}
		result.Bytes, result.Err = work()
		_ = e.Complete(q, result) // fails only if the request was freed, or the job is over
	}()
	return q, nil
}

// leftToWorker reports whether a goal is the end of one goroutine of Go. Its caller then parks and never polls:
// the goroutine polls whenever it waits, and would otherwise have to be woken for each of its messages.
func (e *Engine) leftToWorker(g *goal) bool {
	if len(g.requests) != 1 {
		return false
	}
	id, r, state := e.resolve(g.requests[0])
	return state == Pending && r.kind == kindManual && e.operationOf(id).worked
}

// AwaitWork returns once all that Go has started is over, whether or not anybody waits for its request.
func (e *Engine) AwaitWork() { e.working.Wait() }

// reportBadBuffer is deferred by a goroutine that touches a C program's buffers, which should hear of a bad one in one line.
func (e *Engine) reportBadBuffer() {
	cause := recover()
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		e.config.Fatal(fmt.Sprintf("the buffer of a pending request includes address %#x, which is not accessible", fault.Addr()))
	}
	if cause != nil {
		panic(cause)
	}
}
