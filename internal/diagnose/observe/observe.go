// Package observe counts what a rank's requests do, for the report, and keeps their events, for the trace.
// All of its state is under the engine's lock.
package observe

import (
	"math/bits"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/diagnose/waits"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// An Observer is one rank's request.Observer.
type Observer struct {
	engine   *engine.Engine
	core     *progress.Core
	tracker  *waits.Tracker
	epoch    time.Time
	started  time.Duration
	timeline *timeline // nil unless a trace is kept

	sizes       [64]report.Size
	outstanding [32]int64
	comms       map[uint32]*report.Traffic
	lastContext uint32
	lastComm    *report.Traffic
	sending     int
	starved     int64
	waiting
}

// Past these, further places and contexts are counted with one of the others.
const mostSites, mostContexts = 1 << 10, 1 << 10

// Start begins the counters of Tally, and with room for some events those of Timeline. It comes before any request.
func Start(e *engine.Engine, tracker *waits.Tracker, events int) *Observer {
	o := &Observer{engine: e, core: e.Core(), tracker: tracker, epoch: time.Now(), started: goruntime.Now(), comms: map[uint32]*report.Traffic{}}
	o.sites = map[callers.Stack]*site{}
	if events > 0 {
		o.timeline = newTimeline(events)
	}
	o.core.Lock()
	defer o.core.Unlock()
	o.core.Requests.Observer = o
	o.core.Naming++
	return o
}

func (o *Observer) now() time.Duration { return goruntime.Now() - o.started }

// Clock returns the time that Timeline's events go by, in nanoseconds since 1970.
func (o *Observer) Clock() int64 { return o.epoch.UnixNano() + int64(o.now()) }

// class returns the least power of two that is at least n.
func class(n int64) int { return bits.Len64(uint64(max(n, 1) - 1)) }

// Starting implements request.Observer.
func (o *Observer) Starting(id slab.ID, r *request.Record) {
	if o.sending++; r.OwnContext != engine.OwnContextID {
		size, account := o.count(r.OwnContext, r.Source, r.Size), o.core.Eager.Flow.Account(r.Source)
		o.outstanding[class(int64(o.sending))]++
		if r.Size > int64(o.core.Eager.Limit) {
			size.Rendezvous++
		} else if form, _ := account.Admit(int(r.Size)); form != credit.Eager && (!account.Backlogged() || account.Starving()) {
			o.starved++
		}
	}
	if o.timeline != nil {
		o.timeline.begun[id] = o.now()
	}
}

// Shared implements request.Observer.
func (o *Observer) Shared(context uint32, to int32, bytes int64) { o.count(context, to, bytes) }

func (o *Observer) count(context uint32, to int32, bytes int64) *report.Size {
	message, size := report.Traffic{Messages: 1, Bytes: bytes}, &o.sizes[class(bytes)]
	o.peer(to).Add(message)
	size.Add(message)
	if o.lastComm == nil || o.lastContext != context {
		if len(o.comms) >= mostContexts && o.comms[context] == nil {
			context = engine.OwnContextID
		}
		if o.comms[context] == nil {
			o.comms[context] = &report.Traffic{}
		}
		o.lastContext, o.lastComm = context, o.comms[context]
	}
	o.lastComm.Add(message)
	return size
}

// Fetching implements request.Observer.
func (o *Observer) Fetching() { o.integrate() }

// Concluded implements request.Observer.
func (o *Observer) Concluded(id slab.ID, r *request.Record) {
	if r.Kind == request.Send {
		o.sending--
	} else if o.receiving != o.core.Rendezvous.Receiving {
		o.integrate()
		o.transferEnd = o.core.Requests.Events + 1
	}
	if o.timeline != nil && r.Kind == request.Receive && r.Flags&request.Cancelled == 0 {
		o.timeline.received(id, r, o.now())
	}
}
