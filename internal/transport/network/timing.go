package network

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// timing is what a link keeps to tell the pacer of the network's state.
type timing struct {
	segmentLength uint32 // the whole length of the segment that is arriving
	resent, lost  int    // packets to the peer, as of the last measure
	inDoubt       bool   // some were sent again that are not yet known as lost or as duplicates
	measured      time.Duration
	tellsOfLoss   bool // the next segment is to say that packets were lost
}

// hostClock returns a clock on which the processes of a host agree.
func hostClock() func() time.Duration {
	start := time.Now()
	own := func() time.Duration { return time.Since(start) }
	offset := offsetOf(own, func() time.Duration {
		var system unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &system) // every system has this one
		return time.Duration(system.Nano())
	})
	return func() time.Duration { return offset + time.Since(start) }
}

// offsetOf returns how far the system's clock is ahead of this process's. Losing the core between the two readings
// makes that seem less, by many epochs of the pacer, so the greatest of a few counts.
func offsetOf(own, system func() time.Duration) time.Duration {
	once := func() time.Duration { return system() - own() }
	return max(once(), once(), once())
}

// measure asks the system about a link's path.
func (t *Transport) measure(l *link) {
	path := t.streams.Path(l.peer)
	t.pacer.Measured(l.source, path.LeastRoundTrip)
	l.source.Unswitched = !path.Switched
	// A packet that was only late is known as a duplicate one round trip after it was sent again.
	if lost := l.resent - path.Duplicates; lost > l.lost {
		l.lost, l.tellsOfLoss = lost, true
	}
	l.resent, l.inDoubt = path.Resent, path.Resent-path.Duplicates > l.lost
}

// silence tells between which times some bytes must have arrived, where the system does not stamp them.
type silence struct {
	unstamped bool
	lastEmpty time.Duration // when a poll last found nothing
	lastWoken atomic.Int64  // when the watcher last did find something
}

func (t *Transport) poll(thorough bool) []Event {
	if !t.unstamped {
		return t.streams.Poll(thorough)
	}
	now := t.now()
	events := t.streams.Poll(thorough)
	if len(events) == 0 {
		t.lastEmpty = now
	}
	return events
}

// sinceSilence returns the time in which whatever is found now must have come.
func (t *Transport) sinceSilence() pace.Interval {
	t.unstamped = true
	now := t.now()
	return pace.Interval{Least: min(now, max(t.lastEmpty, time.Duration(t.lastWoken.Load()))), Most: now}
}

// arrival returns when the last byte of the last read reached this host.
func (t *Transport) arrival() pace.Interval {
	// In this order, losing the core before the clock is read makes the network seem slower, and never faster.
	if t.probe != nil {
		if waited, known := t.probe.Waited(); known {
			at := t.now() - waited
			return pace.Interval{Least: at, Most: at}
		}
	}
	return t.sinceSilence()
}

// timeRoundTrip follows the last bytes of a read that emptied the stream. Only their time of arrival is known,
// since the system merges packets that wait.
func (t *Transport) timeRoundTrip(l *link, now time.Duration) {
	roundTrip := l.source.RoundTrip(l.segment.stamp, t.lastArrival)
	t.lastArrival = pace.Interval{}
	const rarely = 10 * time.Millisecond
	suspect := t.pacer.Timed(l.source, roundTrip, int(l.segmentLength-l.segment.length), now)
	if (suspect || l.inDoubt) && now-l.measured > rarely+2*roundTrip.Most {
		l.measured = now
		t.measure(l)
	}
}
