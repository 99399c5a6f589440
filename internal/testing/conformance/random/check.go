package random

import (
	"fmt"
	"slices"

	"github.com/sluice-mpi/sluice/mpi"
)

// A History is what one rank received, and what became of every send. Its times come from the host's
// clock, and serve only to show that one event came before another.
type History struct {
	program *Program
	rank    int
	sends   []sendRecord // for each message
	asks    []*ask       // in the order of its calls
}

type sendRecord struct {
	began, ended int64 // before the send started, and after it was seen to finish
	cancelled    bool
}

// An ask is a receive, or a probe that found something.
type ask struct {
	pattern
	onlyLooks    bool // a probe that leaves the message
	began, ended int64
	cancelledAt  int64 // before the call that withdrew it, or 0

	status  mpi.Status // in bytes and world ranks
	message int        // the number in the payload
	room    int
}

// Check returns the first way in which the history breaks MPI's rules. Given the source that each
// wildcard chose, those rules leave no freedom: in the order of its calls, a rank takes the oldest
// message that fits, of those that the source did not withdraw.
func (h *History) Check() error {
	taken := make([]bool, len(h.sends))
	for i, a := range h.asks {
		if a.cancelledAt != 0 {
			continue
		}
		id, err := h.replay(a, taken)
		if err == nil {
			err = h.checkOrderOfEvents(a, id, h.asks[:i])
		}
		if err != nil {
			return fmt.Errorf("rank %d, ask %d %+v: %w", h.rank, i, *a, err)
		}
		taken[id] = !a.onlyLooks
	}
	for id, send := range h.sends {
		if h.program.messages[id].dest == h.rank && !taken[id] && !send.cancelled {
			return fmt.Errorf("message %d %+v was lost", id, h.program.messages[id])
		}
	}
	return nil
}

// replay returns the message that the ask must have got, if it did.
func (h *History) replay(a *ask, taken []bool) (int, error) {
	for id, m := range h.program.messages {
		if taken[id] || m.source != a.status.Source || !a.matches(m) {
			continue
		}
		described := a.status == mpi.Status{Source: m.source, Tag: m.tag, Count: min(m.size, a.room)}
		if described && (a.onlyLooks || a.message == id && !h.sends[id].cancelled) {
			return id, nil // a probe may see a message that is withdrawn later
		}
		if !h.sends[id].cancelled {
			return 0, fmt.Errorf("the oldest match is message %d %+v", id, m)
		}
	}
	return 0, fmt.Errorf("no message from rank %d is left to match", a.status.Source)
}

func (h *History) checkOrderOfEvents(a *ask, id int, earlier []*ask) error {
	m, send := h.program.messages[id], h.sends[id]
	if m.synchronous && !a.onlyLooks && send.ended < a.began {
		return fmt.Errorf("synchronous message %d finished before its receive began", id)
	}
	passedOver := func(e *ask) bool {
		if e.onlyLooks || !e.matches(m) {
			return false
		}
		unmatchedUntil := e.cancelledAt
		if unmatchedUntil == 0 {
			unmatchedUntil = h.sends[e.message].began
		}
		return a.ended < unmatchedUntil && !send.cancelled
	}
	if i := slices.IndexFunc(earlier, passedOver); i >= 0 {
		return fmt.Errorf("message %d passed over the older receive %d %+v", id, i, *earlier[i])
	}
	return nil
}
