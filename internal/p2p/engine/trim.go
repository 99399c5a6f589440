package engine

import "time"

// trimPeriod is how long memory must go unused to be given back. That takes two or three periods.
const trimPeriod = 400 * time.Millisecond

type trimmer struct {
	trimAlarm  alarm
	trimDue    bool
	trimPaused bool // memory is in use, and nothing has happened for a while
	stillTrims int
	atTrim     [3]uint64
	onIdle     []func()
}

// Grew says that some memory may later be given back. It is called under the lock.
func (e *Engine) Grew() {
	if !e.trimDue {
		e.trimDue, e.trimPaused = true, false
		e.trimAlarm.set(trimPeriod)
	}
}

// resumeTrimming follows anything that may have freed a record, which is too frequent to call Grew itself.
func (e *Engine) resumeTrimming() {
	if e.trimPaused {
		e.stillTrims = 0
		e.Grew()
	}
}

// OnIdle registers a function to be called, with no lock held, each time the engine gives memory back.
// That goes on periodically from a call to Scratch or Busy until nothing more can be given back.
func (e *Engine) OnIdle(trim func()) {
	e.lock()
	defer e.unlock()
	e.onIdle = append(e.onIdle, trim)
}

// Busy has the functions of OnIdle called again in a moment.
func (e *Engine) Busy() {
	e.lock()
	defer e.unlock()
	e.Grew()
}

func (e *Engine) trim() {
	if e.enter() != nil {
		return
	}
	e.trimDue = false
	pools, flow, rings := e.trimPools(), e.flow.Trim(), e.transport.Trim()
	if e.stats.Stretched == 0 && !e.needsMatch(e.granted) {
		e.allowance.Lapse()
	}
	state := [...]uint64{e.activity() + e.events, uint64(e.records.Live()), uint64(e.memory.InUse)}
	if e.stillTrims++; state != e.atTrim {
		e.atTrim, e.stillTrims = state, 0
	}
	const enough = 3
	if more := pools || flow; rings || more && e.stillTrims < enough {
		e.Grew()
	} else {
		e.trimPaused = more
	}
	// Closing a lane is urgent, since the reader frees its pages.
	e.unsettled = e.transport.Nudge() || e.unsettled
	callbacks := e.onIdle
	e.leaveBackground()
	for _, trim := range callbacks {
		trim()
	}
}

func (e *Engine) trimPools() bool {
	records, blocks, arena := e.records.Trim(), e.blocks.Trim(), e.arena.Trim()
	copies := e.copies.Trim()
	if len(e.byOrigin) == 0 {
		e.byOrigin = nil
	}
	e.trimPins()
	return records || blocks || arena || copies
}
