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

// Unlimited is the capacity of a buffer that is never full.
const Unlimited = math.MaxInt

// messageOverhead is what a message costs beyond its bytes, so that empty ones are bounded too.
// It is less than MPI_BSEND_OVERHEAD in either ABI.
const messageOverhead = 32

// An AttachedBuffer holds the copies of buffered sends until they have left. The program's memory only sets
// its capacity. The copies lie in the library's, so they never fragment, and attached memory stays untouched.
type AttachedBuffer struct {
	engine   *engine.Engine
	capacity int

	mu       sync.Mutex
	used     int
	pending  int
	numbered uint64    // messages so far
	sends    list.List // those whose sends have started
	flushes  []*flush
}

// A flush waits for the messages that were in the buffer when it began.
type flush struct {
	request engine.Request
	last    uint64
	left    int
}

// NewAttachedBuffer returns a buffer for so many bytes.
func NewAttachedBuffer(e *engine.Engine, capacity int) *AttachedBuffer {
	return &AttachedBuffer{engine: e, capacity: capacity}
}

// A bufferedSend is the task of sending one copy.
type bufferedSend struct {
	buffer *AttachedBuffer
	number uint64
	packed []byte
	send   engine.Request
	to     int32 // the receiver's peer ID
	place  *list.Element
}

// Send copies a message and starts to send it. It fails if there is no room.
func (b *AttachedBuffer) Send(c *engine.Context, buf datatype.Buffer, dest, tag int) error {
	number, err := b.reserve(buf.Len)
	if err != nil && buf.Len+messageOverhead <= b.capacity {
		number, err = b.awaitRoom(buf.Len)
	}
	if err != nil {
		return err
	}
	s := &bufferedSend{buffer: b, number: number, packed: snapshot(b.engine, buf)}
	if s.send, err = b.engine.Isend(c, datatype.Bytes(s.packed), dest, tag, engine.Standard); err != nil {
		s.end()
		return err
	}
	b.mu.Lock()
	s.to, s.place = c.Peers[dest], b.sends.PushBack(s)
	b.mu.Unlock()
	task, err := b.engine.StartTask(s)
	if err != nil {
		return err
	}
	return b.engine.Free(task)
}

// awaitRoom is reserve for a buffer that seems full. The program may know that a message has been received, as after
// a barrier, while the receiver's acknowledgement is still on its way. So this pings each receiver, whose answer follows
// any acknowledgement, and then waits for the messages that are matched. Neither step waits for another rank's program.
func (b *AttachedBuffer) awaitRoom(bytes int) (uint64, error) {
	if err := b.engine.Poll(); err != nil {
		return 0, err
	}
	if number, err := b.reserve(bytes); err == nil {
		return number, nil
	}
	var pings []engine.Request
	defer func() {
		for _, ping := range pings {
			_ = b.engine.Free(ping) // fails only once the engine is closed
		}
	}()
	for rank := range b.receivers() {
		ping, err := b.engine.Ping(rank)
		if err != nil {
			return 0, err
		}
		pings = append(pings, ping)
	}
	for {
		departure, err := b.watchDeparture()
		if err != nil {
			return 0, err
		}
		final := len(pings) == 0 && !b.anyMatched()
		number, full := b.reserve(bytes)
		if full != nil && !final {
			err = b.engine.Await(context.Background(), append(pings, departure.request)...)
		}
		if b.unwatch(departure); full == nil || final {
			return number, full
		}
		if err != nil {
			return 0, err
		}
		pings = slices.DeleteFunc(pings, func(ping engine.Request) bool { return !isPending(b.engine, ping) && b.engine.Free(ping) == nil })
	}
}

func (b *AttachedBuffer) receivers() map[int32]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	ranks := map[int32]bool{}
	for at := b.sends.Front(); at != nil; at = at.Next() {
		ranks[at.Value.(*bufferedSend).to] = true
	}
	return ranks
}

// anyMatched reports whether some message is sure to leave, whatever the programs do.
func (b *AttachedBuffer) anyMatched() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := b.sends.Front(); at != nil; at = at.Next() {
		if !b.engine.Unmatched(at.Value.(*bufferedSend).send) {
			return true
		}
	}
	return false
}

// watchDeparture returns a flush that finishes when any one message has left. unwatch must follow.
func (b *AttachedBuffer) watchDeparture() (*flush, error) {
	r, err := b.engine.Manual()
	if err != nil {
		return nil, err
	}
	f := &flush{request: r, last: math.MaxUint64, left: 1}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushes = append(b.flushes, f)
	return f, nil
}

func (b *AttachedBuffer) unwatch(watch *flush) {
	b.mu.Lock()
	b.flushes = slices.DeleteFunc(b.flushes, func(f *flush) bool { return f == watch })
	b.mu.Unlock()
	_ = b.engine.Free(watch.request) // fails only once the engine is closed
}

func (b *AttachedBuffer) reserve(bytes int) (uint64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes+messageOverhead > b.capacity-b.used {
		return 0, fault.New(fault.Buffer, "a message of %d bytes and its overhead do not fit the attached buffer, of which %d of %d bytes are in use",
			bytes, b.used, b.capacity)
	}
	b.used += bytes + messageOverhead
	b.pending++
	b.numbered++
	return b.numbered, nil
}

func (s *bufferedSend) Advance() (engine.Request, engine.Result) {
	if isPending(s.buffer.engine, s.send) {
		return s.send, engine.Result{}
	}
	_, err := s.buffer.engine.Wait(s.send)
	s.end()
	return 0, engine.Result{Status: sent, Err: err}
}

func (s *bufferedSend) end() {
	b := s.buffer
	release(b.engine, s.packed)
	var done []engine.Request
	b.mu.Lock()
	b.used -= len(s.packed) + messageOverhead
	b.pending--
	if s.place != nil {
		b.sends.Remove(s.place)
	}
	b.flushes = slices.DeleteFunc(b.flushes, func(f *flush) bool {
		if s.number <= f.last {
			f.left--
		}
		if f.left == 0 {
			done = append(done, f.request)
		}
		return f.left == 0
	})
	b.mu.Unlock()
	for _, r := range done {
		_ = b.engine.Complete(r, engine.Result{Status: sent}) // fails only if the request has been freed
	}
}

// StartFlush returns a request that finishes when the messages now in the buffer have left.
func (b *AttachedBuffer) StartFlush() (engine.Request, error) {
	r, err := b.engine.Manual()
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	left := b.pending
	if left > 0 {
		b.flushes = append(b.flushes, &flush{request: r, last: b.numbered, left: left})
	}
	b.mu.Unlock()
	if left > 0 {
		return r, nil
	}
	return r, b.engine.Complete(r, engine.Result{Status: sent})
}

// Flush waits until the messages now in the buffer have left.
func (b *AttachedBuffer) Flush() error {
	r, err := b.StartFlush()
	if err == nil {
		_, err = b.engine.Wait(r)
	}
	return err
}
