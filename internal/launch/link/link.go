// Package link carries messages and streams of bytes between the launcher and an agent, over the standard
// input and output of ssh or srun, and notices when the other end falls silent.
//
// Nothing that one end does can hold up the other's messages: a stream has a window, and the reader of the
// channel never waits for the reader of a stream.
package link

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSilent means that the other end has sent nothing, not even a heartbeat, for longer than an outage explains.
var ErrSilent = errors.New("no answer")

// beats is how many heartbeats are sent in one timeout.
const beats = 8

// A Link is one end. Its methods are safe from any goroutine.
type Link[M any] struct {
	streams [Streams]Stream
	reads   atomic.Uint64 // odd while the reader waits for bytes
	hurried atomic.Bool

	mu      sync.Mutex // covers the encoder and the queue
	encoder *gob.Encoder
	encoded bytes.Buffer
	queue   [][]byte
	closed  bool
	queued  chan struct{}
	flushed chan struct{}

	once  sync.Once
	ended chan struct{}
	err   error
}

// Open starts one end of a link, and closes out when it has no more to write. The link outlasts any outage
// shorter than the timeout, and with a timeout of 0 any at all. Messages go to deliver in order, on one goroutine.
func Open[M any](in io.Reader, out io.WriteCloser, timeout time.Duration, deliver func(M)) *Link[M] {
	l := &Link[M]{queued: make(chan struct{}, 1), flushed: make(chan struct{}), ended: make(chan struct{})}
	l.encoder = gob.NewEncoder(&l.encoded)
	for i := range l.streams {
		l.streams[i] = newStream(func(k kind, data []byte) { l.enqueue(frame(k, i, data)) }, l.ended)
	}
	l.enqueue([]byte(greeting))
	go l.write(out)
	go func() { l.end(l.read(bufio.NewReader(watched{in, &l.reads}), deliver)) }()
	if timeout > 0 {
		go l.watch(timeout)
	}
	return l
}

// Send queues a message, and never waits.
func (l *Link[M]) Send(message M) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.encoded.Reset()
	if err := l.encoder.Encode(&message); err != nil {
		panic(err) // only its type could be at fault
	}
	l.add(frame(messageFrame, 0, l.encoded.Bytes()))
}

// Stream returns one of the link's streams, from 0 to Streams-1. One end writes it, and the other reads.
func (l *Link[M]) Stream(number int) *Stream { return &l.streams[number] }

// Close sends no more than is queued. The channel closes when that is written, or cannot be.
func (l *Link[M]) Close() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		close(l.queued)
	}
	return l.flushed
}

// Hurry has a silence of one timeout end the link. It is for a job that has failed, and so needs no host to come back.
func (l *Link[M]) Hurry() { l.hurried.Store(true) }

// Ended closes when no more will arrive.
func (l *Link[M]) Ended() <-chan struct{} { return l.ended }

// Err waits until the link has ended, and says why: io.EOF, ErrSilent, or what was wrong with the bytes.
func (l *Link[M]) Err() error {
	<-l.ended
	return l.err
}

func (l *Link[M]) end(err error) {
	l.once.Do(func() {
		l.err = err
		close(l.ended)
	})
}

func (l *Link[M]) enqueue(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(frame)
}

func (l *Link[M]) add(frame []byte) {
	if l.closed {
		return
	}
	l.queue = append(l.queue, frame)
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

// write ignores errors: the reader finds out why the other end has gone, after what it sent last.
func (l *Link[M]) write(out io.WriteCloser) {
	defer close(l.flushed)
	defer out.Close()
	buffered := bufio.NewWriter(out)
	for range l.queued {
		l.mu.Lock()
		frames := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, frame := range frames {
			_, _ = buffered.Write(frame)
		}
		_ = buffered.Flush()
	}
}

func (l *Link[M]) read(in *bufio.Reader, deliver func(M)) error {
	if err := readGreeting(in); err != nil {
		return err
	}
	var body bytes.Buffer
	decoder := gob.NewDecoder(&body)
	for {
		body.Reset()
		k, stream, err := readFrame(in, &body)
		switch {
		case err != nil:
			return err
		case k == messageFrame:
			var message M
			if err := decoder.Decode(&message); err != nil {
				return fmt.Errorf("%w: %s", errGarbled, err.Error()) // its io.EOF is not the channel's
			}
			deliver(message)
		case k != beatFrame:
			if !l.streams[stream].accept(k, body.Bytes()) {
				return errGarbled
			}
		}
	}
}

// longestSilence returns what an outage of nearly the timeout may cause. TCP doubles its pause with each
// retransmission, so the first that gets through may come after twice the outage. The rest covers the wait for the
// first heartbeat that is lost, for ARP to ask again, and TCP's first pause.
func longestSilence(timeout time.Duration) time.Duration {
	return 2*timeout + timeout/beats + min(timeout, 3*time.Second)
}

// watch counts ticks and not time, so that a job that a scheduler suspends finds its hosts alive when it resumes.
func (l *Link[M]) watch(timeout time.Duration) {
	tick := max(timeout/beats, time.Millisecond)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for last, silence := uint64(1), time.Duration(0); ; {
		select {
		case <-l.ended:
			return
		case <-ticker.C:
		}
		l.enqueue(frame(beatFrame, 0, nil))
		if reads := l.reads.Load(); reads != last || reads%2 == 0 {
			last, silence = reads, 0
		} else if silence += tick; silence >= longestSilence(timeout) || l.hurried.Load() && silence >= timeout {
			l.end(ErrSilent)
		}
	}
}

type watched struct {
	io.Reader
	reads *atomic.Uint64
}

func (w watched) Read(p []byte) (int, error) {
	w.reads.Add(1)
	defer w.reads.Add(1)
	return w.Reader.Read(p)
}
