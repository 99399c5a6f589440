package compound

import (
	"container/list"
	"context"
	"maps"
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

	mu        sync.Mutex
	used      int
	numbered  uint64           // messages so far
	sends     list.List        // those in the buffer, oldest first
	receivers map[int32]int    // how many of them go to each
	flushes   []flush          // oldest first
	watches   []engine.Request // finish when any one message has left
}

// A flush waits for the messages that were in the buffer when it began.
type flush struct {
	request engine.Request
	last    uint64
}

// NewAttachedBuffer returns a buffer for so many bytes.
func NewAttachedBuffer(e *engine.Engine, capacity int) *AttachedBuffer {
	return &AttachedBuffer{engine: e, capacity: capacity, receivers: map[int32]int{}}
}

// A bufferedSend is the task of sending one copy.
type bufferedSend struct {
	buffer *AttachedBuffer
	number uint64
	bytes  int
	packed []byte
	send   engine.Request // null until it has started; the buffer's lock covers that
	to     int32          // the receiver's peer ID
	place  *list.Element
}

// Send copies a message and starts to send it. It fails if there is no room.
func (b *AttachedBuffer) Send(c *engine.Context, buf datatype.Buffer, dest, tag int) error {
	s := &bufferedSend{buffer: b, bytes: buf.Len}
	err := b.reserve(s)
	if err != nil && buf.Len+messageOverhead <= b.capacity {
		err = b.awaitRoom(s)
	}
	if err != nil {
		return err
	}
	s.packed = snapshot(b.engine, buf)
	send, err := b.engine.Isend(c, datatype.Bytes(s.packed), dest, tag, engine.Standard)
	if err != nil {
		s.end()
		return err
	}
	b.mu.Lock()
	if s.send, s.to = send, c.Peers[dest]; send != 0 {
		b.receivers[s.to]++
	}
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
func (b *AttachedBuffer) awaitRoom(s *bufferedSend) error {
	if err := b.engine.Poll(); err != nil {
		return err
	}
	if b.reserve(s) == nil {
		return nil
	}
	var pings []engine.Request
	defer func() {
		for _, ping := range pings {
			_ = b.engine.Free(ping) // fails only once the engine is closed
		}
	}()
	for _, rank := range b.listReceivers() {
		ping, err := b.engine.Ping(rank)
		if err != nil {
			return err
		}
		pings = append(pings, ping)
	}
	for {
		departure, err := b.watchDeparture()
		if err != nil {
			return err
		}
		final := len(pings) == 0 && !b.anyMatched()
		full := b.reserve(s)
		if full != nil && !final {
			err = b.engine.Await(context.Background(), append(pings, departure)...)
		}
		if b.unwatch(departure); full == nil || final {
			return full
		}
		if err != nil {
			return err
		}
		pings = slices.DeleteFunc(pings, func(ping engine.Request) bool { return !isPending(b.engine, ping) && b.engine.Free(ping) == nil })
	}
}

func (b *AttachedBuffer) listReceivers() []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.receivers))
}

// anyMatched reports whether some message is sure to leave, whatever the programs do.
func (b *AttachedBuffer) anyMatched() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := b.sends.Front(); at != nil; at = at.Next() {
		if send := at.Value.(*bufferedSend).send; send != 0 && !b.engine.Unmatched(send) {
			return true
		}
	}
	return false
}

// watchDeparture returns a request that finishes when any one message has left. unwatch must follow.
func (b *AttachedBuffer) watchDeparture() (engine.Request, error) {
	r, err := b.engine.Manual()
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watches = append(b.watches, r)
	return r, nil
}

func (b *AttachedBuffer) unwatch(watch engine.Request) {
	b.mu.Lock()
	b.watches = slices.DeleteFunc(b.watches, func(r engine.Request) bool { return r == watch })
	b.mu.Unlock()
	_ = b.engine.Free(watch) // fails only once the engine is closed
}

func (b *AttachedBuffer) reserve(s *bufferedSend) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.bytes+messageOverhead > b.capacity-b.used {
		return fault.New(fault.Buffer, "a message of %d bytes and its overhead do not fit the attached buffer, of which %d of %d bytes are in use",
			s.bytes, b.used, b.capacity)
	}
	b.used += s.bytes + messageOverhead
	b.numbered++
	s.number, s.place = b.numbered, b.sends.PushBack(s)
	return nil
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
	b.mu.Lock()
	b.used -= s.bytes + messageOverhead
	b.sends.Remove(s.place)
	if s.send != 0 {
		if b.receivers[s.to]--; b.receivers[s.to] == 0 {
			delete(b.receivers, s.to)
		}
	}
	done, oldest := b.watches, b.numbered+1
	if b.watches = nil; b.sends.Len() > 0 {
		oldest = b.sends.Front().Value.(*bufferedSend).number
	}
	for ; len(b.flushes) > 0 && b.flushes[0].last < oldest; b.flushes = b.flushes[1:] {
		done = append(done, b.flushes[0].request)
	}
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
	left := b.sends.Len()
	if left > 0 {
		b.flushes = append(b.flushes, flush{request: r, last: b.numbered})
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
