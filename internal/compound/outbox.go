package compound

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/engine"
	"github.com/sluice-mpi/sluice/internal/fault"
)

// Unlimited is the capacity of an outbox that is never full.
const Unlimited = math.MaxInt

// messageCharge is what a message costs beyond its bytes, so that empty ones are bounded too.
// It is less than MPI_BSEND_OVERHEAD in either ABI.
const messageCharge = 32

// roomPatience is how long a send waits for room. A program may know that a message has been received, as after a
// barrier, before the news has reached this rank's engine.
const roomPatience = time.Second

// An Outbox holds the copies of buffered sends until they have left. The attached buffer only sets its
// capacity: the copies lie in library memory, so they never fragment, and a buffer that the program has
// not touched costs nothing.
type Outbox struct {
	engine   *engine.Engine
	capacity int
	stuck    atomic.Bool // a send has waited for room in vain, and no message has left since

	mu       sync.Mutex
	used     int
	pending  int
	numbered uint64 // messages so far
	flushes  []*flush
}

// A flush waits for the messages that were in the outbox when it began.
type flush struct {
	request engine.Request
	last    uint64
	left    int
}

// NewOutbox returns an outbox for so many bytes.
func NewOutbox(e *engine.Engine, capacity int) *Outbox { return &Outbox{engine: e, capacity: capacity} }

// A parcel is the task of sending one copy.
type parcel struct {
	outbox *Outbox
	number uint64
	packed []byte
	send   engine.Request
}

// Send copies a message and starts to send it. It fails if there is no room.
func (o *Outbox) Send(c *engine.Context, buf datatype.Buffer, dest, tag int) error {
	number, err := o.reserve(buf.Len)
	if err != nil && buf.Len+messageCharge <= o.capacity {
		number, err = o.awaitRoom(buf.Len)
	}
	if err != nil {
		return err
	}
	p := &parcel{outbox: o, number: number, packed: snapshot(o.engine, buf)}
	if p.send, err = o.engine.Isend(c, datatype.Bytes(p.packed), dest, tag, engine.Standard); err != nil {
		p.end()
		return err
	}
	task, err := o.engine.StartTask(p)
	if err != nil {
		return err
	}
	return o.engine.Free(task)
}

// awaitRoom is reserve for an outbox that was full a moment ago.
func (o *Outbox) awaitRoom(bytes int) (uint64, error) {
	for began := time.Now(); ; time.Sleep(time.Since(began) / 8) {
		late := o.stuck.Load() || time.Since(began) > roomPatience
		if err := o.engine.Poll(); err != nil {
			return 0, err
		}
		if number, err := o.reserve(bytes); err == nil || late {
			o.stuck.Store(err != nil)
			return number, err
		}
	}
}

func (o *Outbox) reserve(bytes int) (uint64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if bytes+messageCharge > o.capacity-o.used {
		return 0, fault.New(fault.Buffer, "a message of %d bytes and its overhead do not fit the attached buffer, of which %d of %d bytes are in use",
			bytes, o.used, o.capacity)
	}
	o.used += bytes + messageCharge
	o.pending++
	o.numbered++
	return o.numbered, nil
}

func (p *parcel) Advance() (engine.Request, engine.Result) {
	if isPending(p.outbox.engine, p.send) {
		return p.send, engine.Result{}
	}
	_, err := p.outbox.engine.Wait(p.send)
	p.end()
	return 0, engine.Result{Status: sent, Err: err}
}

func (p *parcel) end() {
	o := p.outbox
	release(o.engine, p.packed)
	var done []engine.Request
	o.mu.Lock()
	o.used -= len(p.packed) + messageCharge
	o.pending--
	o.stuck.Store(false)
	o.flushes = slices.DeleteFunc(o.flushes, func(f *flush) bool {
		if p.number <= f.last {
			f.left--
		}
		if f.left == 0 {
			done = append(done, f.request)
		}
		return f.left == 0
	})
	o.mu.Unlock()
	for _, r := range done {
		_ = o.engine.Complete(r, engine.Result{Status: sent}) // fails only if the program has freed the request
	}
}

// StartFlush returns a request that finishes when the messages now in the outbox have left.
func (o *Outbox) StartFlush() (engine.Request, error) {
	r, err := o.engine.Manual()
	if err != nil {
		return 0, err
	}
	o.mu.Lock()
	left := o.pending
	if left > 0 {
		o.flushes = append(o.flushes, &flush{request: r, last: o.numbered, left: left})
	}
	o.mu.Unlock()
	if left > 0 {
		return r, nil
	}
	return r, o.engine.Complete(r, engine.Result{Status: sent})
}

// Flush waits until the messages now in the outbox have left.
func (o *Outbox) Flush() error {
	r, err := o.StartFlush()
	if err == nil {
		_, err = o.engine.Wait(r)
	}
	return err
}
