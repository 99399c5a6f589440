package progress

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// trimPeriod is how long memory must go unused to be given back. That takes two or three periods.
const trimPeriod = 400 * time.Millisecond

// A trimmer gives memory back to the system. All here needs the runtime.
type trimmer struct {
	trimDue    bool
	trimPaused bool // memory is in use, and nothing has happened for a while
	stillTrims int  // how many in a row found nothing changed
	atTrim     [3]uint64
	trimAlarm  Alarm
	onTrim     []func()
	scratch    slab.Arena
}

// Grew says that some memory may later be given back.
func (t *trimmer) Grew() {
	if !t.trimDue {
		t.trimDue, t.trimPaused = true, false
		t.trimAlarm.Set(trimPeriod)
	}
}

// resumeTrimming follows anything that may have freed a record, which is too frequent to call Grew itself.
func (t *trimmer) resumeTrimming() {
	if t.trimPaused {
		t.stillTrims = 0
		goruntime.Enter(t.Grew)
	}
}

// OnTrim registers a function to be called, with no lock held, each time the rank gives memory back.
// That goes on periodically from a call to Grew until nothing more can be given back.
func (t *trimmer) OnTrim(trim func()) { t.onTrim = append(t.onTrim, trim) }

// Scratch returns n bytes, which is more than zero, with arbitrary contents.
func (t *trimmer) Scratch(n int) []byte {
	t.Grew()
	return t.scratch.Bytes(t.scratch.Get(n), n)
}

// ReleaseScratch takes them back.
func (t *trimmer) ReleaseScratch(b []byte) {
	t.scratch.Put(slab.BlockOf(b[:1]))
	t.stillTrims = 0
	t.Grew()
}

func (c *Core) trim() {
	if c.Enter() != nil {
		return
	}
	c.trimDue = false
	requests, messages, scratch, rings := c.Requests.Trim(), c.Eager.Trim(), c.scratch.Trim(), c.Router.Trim()
	state := [...]uint64{c.activity() + c.Requests.Events, uint64(c.Requests.Pool.Live()), uint64(c.Memory.InUse)}
	if c.stillTrims++; state != c.atTrim {
		c.atTrim, c.stillTrims = state, 0
	}
	const enough = 3
	if more := requests || messages || scratch; rings || more && c.stillTrims < enough {
		c.Grew()
	} else {
		c.trimPaused = more
	}
	// Closing a lane is urgent, since the reader frees its pages.
	c.Outbox.Unsettled = c.Router.Nudge() || c.Outbox.Unsettled
	callbacks := c.onTrim
	c.LeaveInBackground()
	for _, trim := range callbacks {
		trim()
	}
}
