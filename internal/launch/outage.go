package launch

import (
	"regexp"
	"time"
)

// redialPause lies between two attempts of ssh to reach a host.
const redialPause = 500 * time.Millisecond

// unreachable matches ssh's report of an outage that the network has told it of. One that is silent it waits out.
var unreachable = regexp.MustCompile(`connect to host .*: (No route to host|Network is unreachable|Host is down|(Connection|Operation) timed out)`)

// redial reports whether a remote whose link has ended will be started again, because ssh met an outage.
// The last attempt is the first that begins after the timeout.
func (h *head) redial(r *remote) bool {
	if r.ready || h.ending || h.hostTimeout > 0 && r.dialed.Sub(r.firstDialed) > h.hostTimeout {
		return false
	}
	r.stderr.mu.Lock()
	outage := unreachable.Match(r.stderr.text)
	r.stderr.mu.Unlock()
	if !outage {
		return false
	}
	r.link.Close()
	r.kill()
	h.after(redialPause, func() {
		again := &remote{node: r.node, number: r.number, firstDialed: r.firstDialed}
		if h.ending || !h.begin(again) {
			h.disconnected(r)
		}
	})
	return true
}

// hurry gives up sooner on hosts that are silent, once the job has failed by itself. A rank has most likely found
// one of them cut off. After a signal, ranks may still be writing a checkpoint.
func (h *head) hurry() {
	if h.grace.signal != 0 {
		return
	}
	for _, r := range h.remotes[:h.begun] {
		r.link.Hurry()
	}
}
