package compound

import (
	"container/list"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Unlimited is the capacity of an outbox that is never full.
const Unlimited = math.MaxInt

// messageCharge is what a message costs beyond its bytes, so that empty ones are bounded too.
// It is less than MPI_BSEND_OVERHEAD in either ABI.
const messageCharge = 32

// An Outbox holds the copies of buffered sends until they have left. The attached buffer only sets its
// capacity: the copies lie in library memory, so they never fragment, and a buffer that the program has
// not touched costs nothing.
type Outbox struct {
	engine   *engine.Engine
	capacity int

	mu       sync.Mutex
	used     int
	pending  int
	numbered uint64    // messages so far
	parcels  list.List // those whose sends have started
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
	to     int32 // in the job
	place  *list.Element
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
	o.mu.Lock()
	p.to, p.place = c.Peers[dest], o.parcels.PushBack(p)
	o.mu.Unlock()
	task, err := o.engine.StartTask(p)
	if err != nil {
		return err
	}
	return o.engine.Free(task)
}

// awaitRoom is reserve for an outbox that seems full. The program may know that a message has been received, as after
// a barrier, before the news has reached this rank. So the outbox is full only when each receiver has answered a ping,
// which its news precedes, and none of the messages is matched. Neither step waits for another rank's program.
func (o *Outbox) awaitRoom(bytes int) (uint64, error) {
	if err := o.engine.Poll(); err != nil {
		return 0, err
	}
	if number, err := o.reserve(bytes); err == nil {
		return number, nil
	}
	var pings []engine.Request
	defer func() {
		for _, ping := range pings {
			_ = o.engine.Free(ping) // fails only once the engine is closed
		}
	}()
	for rank := range o.receivers() {
		ping, err := o.engine.Ping(rank)
		if err != nil {
			return 0, err
		}
		pings = append(pings, ping)
	}
	for {
		departure, err := o.watchDeparture()
		if err != nil {
			return 0, err
		}
		final := len(pings) == 0 && !o.anyMatched()
		number, full := o.reserve(bytes)
		if full != nil && !final {
			err = o.engine.Await(context.Background(), append(pings, departure.request)...)
		}
		if o.unwatch(departure); full == nil || final {
			return number, full
		}
		if err != nil {
			return 0, err
		}
		pings = slices.DeleteFunc(pings, func(ping engine.Request) bool { return !isPending(o.engine, ping) && o.engine.Free(ping) == nil })
	}
}

func (o *Outbox) receivers() map[int32]bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	ranks := map[int32]bool{}
	for at := o.parcels.Front(); at != nil; at = at.Next() {
		ranks[at.Value.(*parcel).to] = true
	}
	return ranks
}

// anyMatched reports whether some message is sure to leave, whatever the programs do.
func (o *Outbox) anyMatched() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := o.parcels.Front(); at != nil; at = at.Next() {
		if !o.engine.Unmatched(at.Value.(*parcel).send) {
			return true
		}
	}
	return false
}

// watchDeparture returns a flush that finishes when any one message has left. unwatch must follow.
func (o *Outbox) watchDeparture() (*flush, error) {
	r, err := o.engine.Manual()
	if err != nil {
		return nil, err
	}
	f := &flush{request: r, last: math.MaxUint64, left: 1}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushes = append(o.flushes, f)
	return f, nil
}

func (o *Outbox) unwatch(watch *flush) {
	o.mu.Lock()
	o.flushes = slices.DeleteFunc(o.flushes, func(f *flush) bool { return f == watch })
	o.mu.Unlock()
	_ = o.engine.Free(watch.request) // fails only once the engine is closed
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
	if p.place != nil {
		o.parcels.Remove(p.place)
	}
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
		_ = o.engine.Complete(r, engine.Result{Status: sent}) // fails only if the request has been freed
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
