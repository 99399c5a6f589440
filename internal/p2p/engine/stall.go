package engine

import (
	"slices"
	"time"
)

// A rank that only tests or probes is never blocked, so it can be in no proved cycle. For a guess it counts as
// blocked, once a send has been stuck for seconds with nothing received from that sender.

const (
	pollingStall = 5 * time.Second
	// A rank is polling for this long after it did so in vain, or for twice its last pause if that is longer.
	pollingLately, longestPause = 2 * time.Second, time.Minute
	matchSampling               = 500 * time.Millisecond
)

type stalls struct {
	polled     suspect // one of the sends that this rank is testing
	polledAt   time.Duration
	polledAnew bool // it has stalled, and was tested since the last search
	wasRescued bool // so the next one continues its stall

	polledInVain, pollingUntil time.Duration
	sampledAt, nudged          time.Duration
}

// stalled reports whether a send's receiver has taken nothing for so long that polling counts as blocking.
func (e *Engine) stalled(s suspect, now time.Duration) bool {
	_, r, _ := e.resolve(s.send)
	return now-s.since >= pollingStall || e.allowance.Stalled(r.Source)
}

// notePolled follows a test of requests, which left some pending. It keeps an eye on one send among them.
func (e *Engine) notePolled(requests []Request) {
	watched := e.needsMatch(e.polled.send)
	again := watched && slices.ContainsFunc(requests, func(q Request) bool { return e.underlying(q) == e.polled.send })
	first := 0
	if !again {
		if first = slices.IndexFunc(requests, e.needsMatch); first < 0 {
			return
		}
	}
	now := e.now()
	if !again {
		if watched && now-e.polledAt < pollingLately {
			return
		}
		if !e.wasRescued || e.stats.Stretched == 0 {
			e.polled.since = now
		}
		e.polled.send, e.wasRescued = e.underlying(requests[first]), false
	}
	if e.polledAt = now; !e.polledAnew && e.stalled(e.polled, now) {
		e.polledAnew = true
		if again {
			e.searchBy(now, slowestSearch/4)
		} else {
			e.suspect(now)
		}
	}
}

// noteVainPoll follows a test or probe that found nothing.
func (e *Engine) noteVainPoll() {
	now := e.now()
	lasts := pollingLately
	if pause := now - e.polledInVain; e.polledInVain != 0 && pause < longestPause {
		lasts = max(lasts, 2*pause)
	}
	e.polledInVain, e.pollingUntil = now, max(e.pollingUntil, now+lasts)
	if e.sampledAt == 0 || now-e.sampledAt >= matchSampling {
		for rank := range e.peers {
			e.sampleMatches(int32(rank), now)
		}
		e.sampledAt = now
	}
}

// sampleMatches finds out when a peer's messages were last matched, with no clock in the path of each.
func (e *Engine) sampleMatches(rank int32, now time.Duration) {
	if p, mark := &e.peers[rank], e.flow.MatchMark(rank); p.matchMark != mark {
		p.matchMark, p.matchedAt = mark, now
	}
}

// onlyPolls reports whether this rank polls, and has long received nothing from a peer.
func (e *Engine) onlyPolls(rank int32) bool {
	now := e.now()
	e.sampleMatches(rank, now)
	return now < e.pollingUntil && now-e.peers[rank].matchedAt >= pollingStall-2*matchSampling
}
