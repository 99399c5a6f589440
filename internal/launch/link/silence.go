package link

import (
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// ErrSilent means that the other end has sent nothing, not even a heartbeat, for longer than an outage explains.
var ErrSilent = errors.New("no answer")

// beats is how many heartbeats are sent in one timeout.
const beats = 8

// longestSilence returns what an outage of nearly the timeout may cause. TCP doubles its pause with each
// retransmission, so the first that gets through may come after twice the outage. The rest covers the wait for the
// first heartbeat that is lost, for ARP to ask again, and TCP's first pause.
func longestSilence(timeout time.Duration) time.Duration {
	return 2*timeout + timeout/beats + min(timeout, 3*time.Second)
}

// watch sends heartbeats, and ends a link on which nothing arrives. Unlike yamux's keep-alive it counts ticks and not
// time, so that a job that a scheduler suspends finds its hosts alive when it resumes.
func (l *Link[M]) watch(timeout time.Duration) {
	tick := max(timeout/beats, time.Millisecond)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for last, silence := uint64(1), time.Duration(0); ; {
		select {
		case <-l.session.CloseChan():
			return
		case <-ticker.C:
		}
		go func() { _, _ = l.session.Ping() }()
		if reads := l.reads.Load(); reads != last || reads%2 == 0 {
			last, silence = reads, 0
		} else if silence += tick; silence >= longestSilence(timeout) || l.hurried.Load() && silence >= timeout {
			l.stop(ErrSilent)
		}
	}
}

// A countedReader counts the starts and the ends of reads, so the count is odd while it waits for bytes.
type countedReader struct {
	io.Reader
	reads *atomic.Uint64
}

func (r countedReader) Read(p []byte) (int, error) {
	r.reads.Add(1)
	defer r.reads.Add(1)
	return r.Reader.Read(p)
}
