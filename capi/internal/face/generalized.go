package face

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// requestCallbacks are the functions of a generalized request. MPICH's extension adds poll.
type requestCallbacks struct{ queryFn, freeFn, cancelFn, pollFn Address }

// A generalized request is an operation of the program's own.
type generalized struct {
	requestCallbacks
	state   Address
	scratch [8]int32 // a status for the callbacks when the program ignores its own
	dropped atomic.Bool
	fortran bool // the callbacks are subroutines

	mu                   sync.Mutex
	completed, abandoned bool
}

// polledRequests counts the live requests that finish only when polled.
var polledRequests atomic.Int64

func (callbacks requestCallbacks) start(state Address) (Request, error) {
	if callbacks.queryFn == 0 || callbacks.freeFn == 0 || callbacks.cancelFn == 0 {
		return Request{}, fault.New(fault.Argument, "query_fn, free_fn and cancel_fn must not be null")
	}
	id, err := process.engine.Manual()
	if err == nil && callbacks.pollFn != 0 {
		polledRequests.Add(1)
	}
	return Request{id, &origin{special: &generalized{requestCallbacks: callbacks, state: state}}}, err
}

// call runs a callback. Fortran takes by reference those arguments after the state that byReference marks.
func (g *generalized) call(function Address, byReference uint, arguments ...int) error {
	arguments = append([]int{int(g.state)}, arguments...)
	if g.fortran {
		return callbackError(callFortran(function, byReference<<1, arguments...))
	}
	return callbackError(callC(function, arguments...))
}

func (g *generalized) withStatus(function Address, status Status) error {
	if status == 0 {
		status = Status(addressOf(&g.scratch))
	}
	defer runtime.KeepAlive(g)
	return g.call(function, 0, int(status))
}

func (g *generalized) query(status Status) error {
	status.set(engine.Status{Source: engine.AnySource, Tag: engine.AnyTag})
	return g.withStatus(g.queryFn, status)
}

func (g *generalized) drop() error {
	if g.dropped.Swap(true) {
		return nil
	}
	if g.pollFn != 0 {
		polledRequests.Add(-1)
	}
	return g.call(g.freeFn, 0)
}

func (g *generalized) isCompleted() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.completed
}

func (g *generalized) cancel() error {
	if g.dropped.Load() {
		return fault.New(fault.Request, "it was already completed or freed")
	}
	return g.call(g.cancelFn, 1, flag(g.isCompleted()))
}

// abandon is MPI_Request_free. The program's copy of the handle stays good until it completes the request.
func (g *generalized) abandon(r Request) error {
	g.mu.Lock()
	g.abandoned = true
	completed := g.completed
	g.mu.Unlock()
	if !completed {
		return nil
	}
	return g.end(r)
}

func (g *generalized) end(r Request) error {
	if err := process.engine.Free(r.id); err != nil {
		return err
	}
	return g.drop()
}

func GrequestStart(query, free, cancel, state Address) (Request, error) {
	return requestCallbacks{query, free, cancel, 0}.start(state)
}

func GrequestComplete(r Request) error {
	g, err := specialOf[*generalized](r, "a generalized request")
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.completed = true
	abandoned := g.abandoned
	err = process.engine.Complete(r.id, engine.Result{})
	g.mu.Unlock()
	if err != nil || !abandoned {
		return err
	}
	return g.end(r)
}

func specialOf[T any](r Request, wanted string) (special T, err error) {
	if r.id == 0 {
		return special, errNullRequest
	}
	special, ok := r.origin.special.(T)
	if !ok {
		return special, r.route(fault.New(fault.Request, "it is not %s", wanted))
	}
	return special, nil
}

// pollGeneralized polls those of the requests that need it, and reports whether there were any.
func pollGeneralized(requests []Request) (polled bool, err error) {
	if polledRequests.Load() == 0 {
		return false, nil
	}
	for _, r := range requests {
		if r.id == 0 {
			continue
		}
		if g, ok := r.origin.special.(*generalized); ok && g.pollFn != 0 && !g.isCompleted() {
			if err := g.withStatus(g.pollFn, 0); err != nil {
				return true, err
			}
			polled = true
		}
	}
	return polled, nil
}

// awaitPolled returns once none of the requests needs polling.
func awaitPolled(requests []Request) error {
	for {
		polled, err := pollGeneralized(requests)
		if err == nil && polled {
			err = process.engine.Poll()
		}
		if err != nil || !polled {
			return err
		}
	}
}

// XGrequestStart ignores the function that waits, which only saves polling.
func XGrequestStart(query, free, cancel, poll, _, state Address) (Request, error) {
	return requestCallbacks{query, free, cancel, poll}.start(state)
}

var requestClasses struct {
	sync.Mutex
	all []requestCallbacks
}

func XGrequestClassCreate(query, free, cancel, poll, _ Address) (int, error) {
	requestClasses.Lock()
	defer requestClasses.Unlock()
	requestClasses.all = append(requestClasses.all, requestCallbacks{query, free, cancel, poll})
	return len(requestClasses.all), nil
}

func XGrequestClassAllocate(class int, state Address) (Request, error) {
	requestClasses.Lock()
	defer requestClasses.Unlock()
	if class < 1 || class > len(requestClasses.all) {
		return Request{}, blame("greq_class", fault.New(fault.Argument, "%d is not a class of requests", class))
	}
	return requestClasses.all[class-1].start(state)
}
