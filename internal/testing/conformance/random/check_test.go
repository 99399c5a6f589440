package random

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

// receipts returns the receives that got a message.
func (h *History) receipts() []*ask {
	return slices.DeleteFunc(slices.Clone(h.asks), func(a *ask) bool { return a.onlyLooks || a.cancelledAt != 0 })
}

var errNoPlace = errors.New("the history has no place for this fault")

// Each fault turns a right history into what a broken library would have given.
var faults = map[string]struct {
	inject  func(h *History) error
	verdict string
}{
	"overtaking": {verdict: "the oldest match", inject: func(h *History) error {
		receipts := h.receipts()
		for i, a := range receipts {
			for _, b := range receipts[:i] {
				if a.comm == b.comm && a.status.Source == b.status.Source && a.status.Tag == b.status.Tag {
					a.status, a.message, b.status, b.message = b.status, b.message, a.status, a.message
					return nil
				}
			}
		}
		return errNoPlace
	}},
	"a lost message": {verdict: "was lost", inject: func(h *History) error {
		last := slices.Index(h.asks, h.receipts()[len(h.receipts())-1])
		h.asks = h.asks[:last]
		return nil
	}},
	"a message received twice": {verdict: "is left to match", inject: func(h *History) error {
		h.asks = append(h.asks, h.receipts()[0])
		return nil
	}},
	"a cancelled message that arrives": {verdict: "match", inject: func(h *History) error {
		h.sends[h.receipts()[0].message].cancelled = true
		return nil
	}},
	"a wrong count": {verdict: "the oldest match", inject: func(h *History) error {
		h.receipts()[0].status.Count++
		return nil
	}},
	"a probe of the wrong message": {verdict: "match", inject: func(h *History) error {
		wrong := *h.receipts()[0]
		wrong.onlyLooks, wrong.status.Tag = true, mpi.MaxTag
		h.asks = slices.Insert(h.asks, 0, &wrong)
		return nil
	}},
	"a synchronous send that does not wait": {verdict: "before its receive began", inject: func(h *History) error {
		for _, a := range h.receipts() {
			if h.program.messages[a.message].synchronous {
				h.sends[a.message].ended = a.began - 1
				return nil
			}
		}
		return errNoPlace
	}},
	"an older receive passed over": {verdict: "passed over", inject: func(h *History) error {
		h.asks = slices.Insert(h.asks, 0, &ask{pattern: h.receipts()[0].pattern, cancelledAt: now()})
		return nil
	}},
}

func TestTheCheckerCanFail(t *testing.T) {
	for name, fault := range faults {
		mpitest.Run(t, 3, func(world *mpi.Comm) error {
			history, err := Generate(1, world.Size(), true).Run(world)
			if err != nil || world.Rank() != 0 {
				return err
			}
			if err := errors.Join(history.Check(), fault.inject(history)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if err := history.Check(); err == nil || !strings.Contains(err.Error(), fault.verdict) {
				t.Errorf("%s: the checker said %v; want %q", name, err, fault.verdict)
			}
			return nil
		})
	}
}
