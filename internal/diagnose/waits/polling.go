package waits

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A rank that only tests or probes is never blocked, so it can be in no proved cycle. For a guess it counts as
// blocked, once a send has been stuck for seconds with nothing received from that sender.
//
// Reading a clock would double the cost of a test, so the tracker asks to hear of one only now and then.

const (
	pollingStall = 5 * time.Second
	// A rank is polling for this long after it did so in vain, or for twice its last pause if that is longer.
	pollingLately, longestPause = 2 * time.Second, time.Minute
	pollSampling, matchSampling = 50 * time.Millisecond, 500 * time.Millisecond
)

type polling struct {
	samplingAlarm progress.Alarm

	tested      suspect // one of the sends that this rank is testing
	testedAt    time.Duration
	stallClock  uint32 // the table's clock at tested.since
	testedAnew  bool   // it has stalled, and was tested since the last search
	wasBuffered bool   // so the next one continues its stall

	polledAt, pollingUntil time.Duration
	started, sampledAt     time.Duration
	matches                map[int32]lastMatch
}

// A lastMatch says when a sender's count of matched messages was first seen at its present value.
type lastMatch struct {
	mark uint64
	at   time.Duration
}

func (t *Tracker) startPolling() {
	t.started, t.matches = goruntime.Now(), map[int32]lastMatch{}
	t.core.SamplePolls, t.core.SampleTests = true, true
	t.samplingAlarm.Ring = func() {
		t.core.Lock()
		defer t.core.Unlock()
		t.core.SamplePolls, t.core.SampleTests = true, true
	}
}

// stalled reports whether a send's receiver has taken nothing for so long that polling counts as blocking.
func (t *Tracker) stalled(s suspect, now time.Duration) bool {
	return now-s.since >= pollingStall || t.allowance.Stalled(t.recordOf(s.send).Source)
}

// Tested implements progress.Diagnoser. It watches one send, for as long as the program goes on testing that.
func (t *Tracker) Tested(q request.Handle) { t.noteTest(q, goruntime.Now()) }

func (t *Tracker) noteTest(q request.Handle, now time.Duration) {
	send := t.underlying(q)
	again := send == t.tested.send
	if !again {
		unmatched := t.requests.NeedsMatch(t.tested.send)
		if unmatched && now-t.testedAt < pollingLately {
			return
		}
		// The stall goes on if this send has been unmatched all through it, or if only a copy has ended the last.
		asOld := unmatched && !t.after(t.recordOf(send).Generation, t.stallClock)
		if !asOld && (!t.wasBuffered || t.requests.CopiedBytes == 0) {
			t.tested.since, t.stallClock = now, t.requests.Clock
		}
		t.tested.send, t.wasBuffered = send, false
	}
	if t.testedAt = now; !t.testedAnew && t.stalled(t.tested, now) {
		t.testedAnew = true
		if again {
			t.searchBy(now, slowestSearch/4)
		} else {
			t.searchSoon(now)
		}
	}
	// While sends are being buffered, the next that is stuck must be noticed at once.
	if !t.core.Buffering {
		t.core.SampleTests = false
		t.samplingAlarm.Set(pollSampling)
	}
}

// Polled implements progress.Diagnoser.
func (t *Tracker) Polled() {
	t.core.SamplePolls = false
	t.samplingAlarm.Set(pollSampling)
	t.notePoll(goruntime.Now())
}

func (t *Tracker) notePoll(now time.Duration) {
	lasts := pollingLately
	if pause := now - t.polledAt; t.polledAt != 0 && pause < longestPause {
		lasts = max(lasts, 2*pause)
	}
	t.polledAt, t.pollingUntil = now, max(t.pollingUntil, now+lasts)
	if t.sampledAt == 0 || now-t.sampledAt >= matchSampling {
		for sender := range t.core.Eager.Flow.Peers {
			t.lastMatched(sender, now)
		}
		t.sampledAt = now
	}
}

// lastMatched finds out when a sender's messages were last matched, with no clock in the path of each.
func (t *Tracker) lastMatched(sender int32, now time.Duration) time.Duration {
	if mark := t.core.Eager.Flow.MatchMark(sender); mark != t.matches[sender].mark {
		t.matches[sender] = lastMatch{mark, now}
	}
	return max(t.started, t.matches[sender].at)
}

// onlyPolls reports whether this rank polls, and has long received nothing from a sender.
func (t *Tracker) onlyPolls(sender int32, now time.Duration) bool {
	return now-t.lastMatched(sender, now) >= pollingStall-2*matchSampling && now < t.pollingUntil
}
