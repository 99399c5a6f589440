package face

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Request is one of the engine's, with what only C needs to know of it. The zero Request is null.
// Its handle is the engine's index, which also serves for the messages of matched probes.
type Request struct {
	id     engine.Request
	origin *origin
}

// An origin never changes. Plain requests share their communicator's.
type origin struct {
	comm       *Comm // whose handler takes the request's errors; nil for the default
	ordinary   bool  // none of what follows is set
	persistent bool
	released   func() // runs when the program has no handle to the request any longer
	special    any    // a *generalized, a *File, a *Win, or a side of a partitioned transfer
	watcher    watcher
	completion completion
	// borrowed says that some entry of lowRequests may have the origin without keeping it alive.
	borrowed bool
}

// A completion says what a direct call must do when a request has ended well, besides filling in a status.
type completion uint8

const (
	notDirect completion = iota // more than it can
	nullsHandle
	keepsHandle
)

const (
	requestBits    = madeBits | requestKind<<kindShift
	requestIndexes = 1 << kindShift
	originsInPage  = 512
)

// Whoever publishes a request overwrites the entry at its index, so nothing is ever cleared, and a reader must
// look before the engine releases the index. The engine's lock orders one owner of an index after another.
var (
	// lowRequests spares most calls a question to the engine, which keeps its indexes low.
	lowRequests [4096]lowRequest
	// lowOrigins keep those of lowRequests alive. A direct call cannot store here, so a communicator keeps its own
	// origin, and when it is freed leaves that in orphans.
	lowOrigins [len(lowRequests)]*origin
	orphans    struct {
		sync.Mutex
		origins [len(lowRequests)]*origin
	}
	// origins serves the other indexes. Nil stands for worldOrigin, so a flood on MPI_COMM_WORLD leaves no page.
	origins     [requestIndexes / originsInPage]atomic.Pointer[[originsInPage]atomic.Pointer[origin]]
	worldOrigin = origin{ordinary: true, completion: nullsHandle}
)

type lowRequest struct {
	id         engine.Request
	origin     goruntime.Unowned[origin]
	completion completion // the origin's
}

func (l *lowRequest) set(r Request) {
	l.id, l.completion = r.id, r.origin.completion
	l.origin.Set(r.origin)
}

// orphan keeps the origin of a communicator that is freed alive for as long as a handle may have it.
func (o *origin) orphan() {
	if !o.borrowed {
		return
	}
	orphans.Lock()
	defer orphans.Unlock()
	for i := range lowRequests {
		if lowRequests[i].origin.Get() == o {
			orphans.origins[i] = o
		}
	}
}

func originAt(index uint32) *origin {
	if page := origins[index/originsInPage].Load(); page != nil {
		if o := page[index%originsInPage].Load(); o != nil {
			return o
		}
	}
	return &worldOrigin
}

// publish returns the request's handle.
func (r Request) publish() Handle {
	if r.id == 0 {
		return abi.requestNull
	}
	index := r.id.Index()
	if int(index) < len(lowRequests) {
		lowRequests[index].set(r)
		lowOrigins[index] = r.origin
	} else if originAt(index) != r.origin {
		page := &origins[index/originsInPage]
		if page.Load() == nil {
			page.CompareAndSwap(nil, new([originsInPage]atomic.Pointer[origin]))
		}
		page.Load()[index%originsInPage].Store(r.origin)
	}
	return requestBits | Handle(index)
}

func findLowRequest(h Handle) Request {
	if index := h ^ requestBits; index < Handle(len(lowRequests)) {
		return Request{lowRequests[index].id, lowRequests[index].origin.Get()}
	}
	return Request{}
}

// findRequest may return a request that has completed, which the engine then refuses as stale.
func findRequest(h Handle) (Request, error) {
	if r := findLowRequest(h); r.id != 0 {
		return r, nil
	}
	if index := uint32(h ^ requestBits); index < requestIndexes && int(index) >= len(lowRequests) {
		if id := process.engine.Lookup(index); id != 0 {
			return Request{id, originAt(index)}, nil
		}
	} else if h == abi.requestNull {
		return Request{}, nil
	}
	return Request{}, fault.New(fault.Request, "%#x is not the handle of any request; it may have completed", uint32(h))
}

// request wraps what an engine's nonblocking call on the communicator returned.
func (c *Comm) request(id engine.Request, err error) (Request, error) {
	return Request{id, c.plain}, err
}

// persistent returns an inactive request, each start of which calls start.
func (c *Comm) persistent(start func() (engine.Request, error)) (Request, error) {
	id, err := process.engine.Persistent(start)
	return Request{id, &origin{comm: c, persistent: true}}, err
}

// inactive wraps a persistent send or receive.
func (c *Comm) inactive(id engine.Request, err error) (Request, error) {
	return Request{id, &origin{comm: c, persistent: true, completion: keepsHandle}}, err
}

// whenReleased makes done run once the request has completed or been freed, or now if there is none.
// Call it before the request is returned.
func (r Request) whenReleased(done func()) Request {
	if r.id == 0 {
		done()
		return r
	}
	own := *r.origin
	own.ordinary, own.completion = false, notDirect
	own.released = sync.OnceFunc(func() { // once, even if the program uses a stale handle
		if r.origin.released != nil {
			r.origin.released()
		}
		done()
	})
	return Request{r.id, &own}
}

// route sends an error to the handler of the request's communicator, file or window.
func (r Request) route(err error) error {
	if err != nil && r.origin != nil {
		switch owner := r.origin.special.(type) {
		case *File:
			return &fileError{err, owner}
		case *Win:
			return &winError{err, owner}
		}
	}
	if err == nil || r.origin == nil || r.origin.comm == nil {
		return err
	}
	return &routed{err, r.origin.comm}
}

// report fills in the status of a finished request, and returns its error.
func (r Request) report(result engine.Result, status Status) error {
	r.origin.watcher.tell(requestFinished)
	if g, ok := r.origin.special.(*generalized); ok && result.Err == nil {
		return g.query(status)
	}
	status.set(result.Status)
	if result.Err == nil {
		return nil
	}
	if !errors.Is(result.Err, fault.Cancelled) {
		return r.route(result.Err)
	}
	if status != 0 {
		return StatusSetCancelled(status, true)
	}
	return nil
}

// settle is report for a request that the engine has just released. It makes the handle null if it should be.
func (r Request) settle(result engine.Result, handle Ref, status Status) error {
	if r.id == 0 {
		status.setEmpty()
		return nil
	}
	if result.Err == nil && r.origin.ordinary {
		status.set(result.Status)
		handle.setHandle(abi.requestNull)
		return nil
	}
	err := r.report(result, status)
	if r.origin.persistent {
		return err
	}
	handle.setHandle(abi.requestNull)
	if released := r.release(); err == nil {
		return released
	}
	return err
}

func (r Request) release() error {
	if r.origin.released != nil {
		r.origin.released()
	}
	if g, ok := r.origin.special.(*generalized); ok {
		return g.drop()
	}
	return nil
}

var errNullRequest = fault.New(fault.Request, "MPI_REQUEST_NULL is not allowed here")

func Start(r Request) error {
	if r.id == 0 {
		return errNullRequest
	}
	r.origin.watcher.tell(requestStarting)
	return r.route(process.engine.Start(r.id))
}

func Startall(count int, handles Array) error {
	requests, err := findRequests(nil, count, handles)
	for i := 0; err == nil && i < count; i++ {
		err = Start(requests[i])
	}
	return err
}

func Cancel(r Request) error {
	if r.id == 0 {
		return errNullRequest
	}
	if g, ok := r.origin.special.(*generalized); ok {
		return g.cancel()
	}
	return r.route(process.engine.Cancel(r.id))
}

func RequestFree(r Request) error {
	if r.id == 0 {
		return errNullRequest
	}
	if g, ok := r.origin.special.(*generalized); ok {
		return g.abandon(r)
	}
	if err := process.engine.Free(r.id); err != nil {
		return r.route(err)
	}
	return r.release()
}
