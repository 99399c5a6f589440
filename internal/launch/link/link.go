// Package link carries messages and streams of bytes between the launcher and an agent, over the standard
// input and output of ssh or srun, and notices when the other end falls silent.
//
// yamux multiplexes them. Each stream has a window of its own, and the messages have one more stream, so a stream that
// nobody reads holds up only its writer. smux does not fit: its time-outs for opening and closing a stream are fixed,
// and a read may return the connection's end while data is still buffered.
package link

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Streams is how many streams of bytes a link has.
const Streams = 5

// A Side says which end of a link this is.
type Side int

// The launcher opens the streams, and the agent accepts them.
const (
	Launcher Side = iota
	Agent
)

// A Link is one end. Its methods are safe from any goroutine.
type Link[M any] struct {
	session  *yamux.Session
	opened   chan struct{} // closed when messages and streams are final; they stay nil if the link ends first
	messages *yamux.Stream
	streams  [Streams]*yamux.Stream

	reads   atomic.Uint64 // see countedReader
	hurried atomic.Bool

	mu      sync.Mutex // covers encoder, unsent and closed
	encoder *gob.Encoder
	unsent  bytes.Buffer
	closed  bool
	queued  chan struct{} // wakes sendMessages
	flushed chan struct{}

	input    *io.PipeWriter // to yamux, which waits for its read to return; a read of standard input cannot be interrupted
	stopOnce sync.Once
	err      error
	ended    chan struct{}
}

// Open starts one end of a link without waiting, and closes out when it has no more to write. The link outlasts any
// outage shorter than the timeout, and with a timeout of 0 any at all. Messages go to deliver in order, on one goroutine.
func Open[M any](side Side, in io.Reader, out io.WriteCloser, timeout time.Duration, deliver func(M)) *Link[M] {
	l := &Link[M]{opened: make(chan struct{}), queued: make(chan struct{}, 1), flushed: make(chan struct{}), ended: make(chan struct{})}
	l.encoder = gob.NewEncoder(&l.unsent)

	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.EnableKeepAlive = false // only watch may give up on the other end
	config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.StreamCloseTimeout = math.MaxInt64, 0, 0
	start, nextStream := yamux.Client, (*yamux.Session).OpenStream
	if side == Agent {
		start, nextStream = yamux.Server, (*yamux.Session).AcceptStream
	}
	var conn struct {
		io.ReadCloser
		io.Writer
	}
	conn.ReadCloser, l.input = io.Pipe()
	conn.Writer = newRecordWriter(out)
	l.session, _ = start(conn, config) // it refuses only a bad config

	go func() { l.stop(copyRecords(l.input, countedReader{in, &l.reads})) }()
	go func() {
		l.messages, _ = nextStream(l.session)
		for i := range l.streams {
			l.streams[i], _ = nextStream(l.session)
		}
		close(l.opened)
		l.receiveMessages(deliver)
	}()
	go l.sendMessages(out)
	if timeout > 0 {
		go l.watch(timeout)
	}
	return l
}

// Send queues a message, and never waits.
func (l *Link[M]) Send(message M) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if err := l.encoder.Encode(&message); err != nil {
		panic(err) // only its type could be at fault
	}
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

// Close ends this direction after the messages that are queued. The channel closes when they are written, or cannot be.
func (l *Link[M]) Close() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		close(l.queued)
	}
	return l.flushed
}

// Hurry makes a silence of one timeout end the link. It is for a job that has failed, and so needs no host to come back.
func (l *Link[M]) Hurry() { l.hurried.Store(true) }

// Ended closes when the last message has been delivered.
func (l *Link[M]) Ended() <-chan struct{} { return l.ended }

// Err waits until the link has ended, and says why: io.EOF, ErrSilent, or what was wrong with the bytes.
func (l *Link[M]) Err() error {
	<-l.ended
	return l.err
}

// stop ends yamux's session, whose streams still give what has arrived. The first cause counts.
func (l *Link[M]) stop(cause error) {
	l.stopOnce.Do(func() {
		l.err = cause
		_ = l.input.Close()
	})
}

func (l *Link[M]) sendMessages(out io.Closer) {
	defer close(l.flushed)
	defer out.Close()
	for range l.queued {
		l.mu.Lock()
		unsent := l.unsent
		l.unsent = bytes.Buffer{}
		l.mu.Unlock()
		_, _ = unsent.WriteTo(stream{l.opened, &l.messages}) // Err says why a link has ended
	}
}

func (l *Link[M]) receiveMessages(deliver func(M)) {
	defer close(l.ended)
	for decoder := gob.NewDecoder(stream{l.opened, &l.messages}); ; {
		var message M
		if err := decoder.Decode(&message); err != nil {
			l.stop(fmt.Errorf("%w: %s", errGarbled, err.Error())) // its io.EOF is not the connection's
			return
		}
		deliver(message)
	}
}

// Stream returns one of the link's streams, from 0 to Streams-1. One end writes and closes it, and the other reads.
// Write waits while 256 KiB are unread. Once the link has ended Write fails, and Read gives what had arrived and
// then io.ErrUnexpectedEOF.
func (l *Link[M]) Stream(number int) io.ReadWriteCloser { return stream{l.opened, &l.streams[number]} }

// A stream stands for one of yamux's that may not be open yet.
type stream struct {
	opened <-chan struct{}
	inner  **yamux.Stream
}

func (s stream) await() *yamux.Stream {
	<-s.opened
	return *s.inner
}

func (s stream) Read(p []byte) (int, error) {
	inner := s.await()
	if inner == nil {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := inner.Read(p)
	if errors.Is(err, io.EOF) && inner.Session().IsClosed() {
		err = io.ErrUnexpectedEOF // yamux does not say whether the writer had closed
	}
	return n, err
}

func (s stream) Write(p []byte) (int, error) {
	if inner := s.await(); inner != nil {
		return inner.Write(p)
	}
	return 0, io.ErrClosedPipe
}

func (s stream) Close() error {
	if inner := s.await(); inner != nil {
		return inner.Close()
	}
	return nil
}
