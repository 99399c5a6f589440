// Package request keeps a rank's requests: their records, the handles that name them, and how they end.
//
// Invariants:
//
//  1. A request is pending from Start until Conclude, and only that sets its stage to Over.
//  2. A record is freed when its stage is Over and no handle names it, in whichever order those come.
//  3. A free record, and one from NewEntry, has generation zero. So no handle ever finds it.
//  4. Events changes whenever something happens that may end a wait.
//
// The caller holds the engine's lock. All works in a direct call, unless it says otherwise.
package request

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// A Handle is a record's index in its low half and a generation in its high half. Zero is the null request.
type Handle uint64

// Index is unique among the rank's live requests, and is never zero for one.
func (q Handle) Index() slab.ID { return slab.ID(q) }

// SentAtOnce names every send that left at once, for a caller that needs no handle of its own for each. It is always
// finished, and never stale. No record has its index.
const SentAtOnce Handle = 1<<32 | (1<<26 - 1)

// These have the values of the standard ABI.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
)

// Status describes a received message. Any other request gives NoStatus.
type Status struct{ Source, Tag, Bytes int }

// NoStatus returns the empty status.
func NoStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

// A Result is how a request ended. Err is fault.Cancelled for a cancelled one. After fault.Truncate,
// Bytes is what was stored.
type Result struct {
	Status
	Err error
}

// A State says how far a request has come, as the program sees it.
type State uint8

// The states.
const (
	Inactive State = iota // null, or persistent and not started
	Pending
	Done // or stale, and then its result has the error
)

// ErrStale is the result of a handle that names no request any longer.
var ErrStale = fault.New(fault.Request, "the request was already completed or freed; each may be completed once")

// A Table is one rank's requests.
type Table struct {
	Pool    slab.Pool
	Pending int
	Events  uint64
	// Clock is the latest generation. It tells which of two things began first.
	Clock    uint32
	Observer Observer // nil unless there is a report or a trace

	sent   Record
	notify func(id slab.ID, whom Notify)
	pins
	operations []*Operation // unused
	Copies
	bookmarks
}

// Init prepares a table. notify is called, in a direct call too, when a request with a Notify finishes.
func (t *Table) Init(memory *slab.Memory, notify func(id slab.ID, whom Notify)) {
	t.Pool, t.notify = slab.NewPool(memory, unsafe.Sizeof(Record{})), notify
	t.sent = Record{Kind: Send, Flags: Finished, Stage: Queued} // its work is never over, so it is never freed
	t.arena, t.inProcess = slab.NewArena(memory), memory.Heap
}

// At returns a live record.
func (t *Table) At(id slab.ID) *Record { return (*Record)(t.Pool.At(id)) }

// NewEntry returns a record's worth of memory for an entry of some queue. The entry must begin with a match.Node and
// four bytes that stay zero, which are a record's generation.
func (t *Table) NewEntry() (slab.ID, unsafe.Pointer) { return t.Pool.Get() }

// FreeEntry takes back what NewEntry returned.
func (t *Table) FreeEntry(id slab.ID) { t.Pool.Put(id, t.Pool.At(id)) }

// New returns a request that has no work to do.
func (t *Table) New(kind Kind, flags Flags) (q Handle, r *Record) {
	goruntime.InlineOuter(func() {
		id, p := t.Pool.Get()
		r = (*Record)(p)
		r.Kind, r.Stage, r.Flags, r.Notify = kind, Over, flags, 0
		q = t.Rename(id, r)
	})
	return q, r
}

// Start makes a new request pending.
func (t *Table) Start(r *Record) {
	r.Stage = Queued
	t.Pending++
}

// Rename gives a record a new handle, which makes every earlier one stale.
func (t *Table) Rename(id slab.ID, r *Record) Handle {
	now := max(t.Clock+1, 1)
	t.Clock, r.Generation = now, now
	return Handle(now)<<32 | Handle(id)
}

// Lookup returns the record that a handle names, or nil if it is null or stale.
func (t *Table) Lookup(q Handle) (r *Record) {
	goruntime.Inline(func() {
		if r = (*Record)(t.Pool.Lookup(q.Index())); r != nil {
			if r.Generation != uint32(q>>32) || q == 0 {
				r = nil
			}
		} else if q == SentAtOnce {
			r = &t.sent
		}
	})
	return r
}

// HandleOf returns the handle of the request at an index, or zero if there is none.
func (t *Table) HandleOf(id slab.ID) Handle {
	if r := (*Record)(t.Pool.Lookup(id)); r != nil && r.Generation != 0 {
		return r.Handle(id)
	} else if id == SentAtOnce.Index() {
		return SentAtOnce
	}
	return 0
}

// Resolve returns the record whose end a handle waits for, which for a persistent request is another.
// It is nil for an inactive or stale handle.
func (t *Table) Resolve(q Handle) (slab.ID, *Record, State) {
	r := t.Lookup(q)
	if r != nil && r.Kind.IsPersistent() {
		q = *r.Current()
		r = t.Lookup(q)
	}
	switch {
	case q == 0:
		return 0, nil, Inactive
	case r == nil || r.Flags&Finished != 0:
		return q.Index(), r, Done
	}
	return q.Index(), r, Pending
}

// FirstDone returns the index of the first request that is done, or -1, and whether any is not inactive.
func (t *Table) FirstDone(requests []Handle) (index int, active bool) {
	for i := 0; i < len(requests); i++ {
		pending := t.countUnderWay(requests[i:])
		if i, active = i+pending, active || pending > 0; i == len(requests) {
			break
		}
		if r := t.Lookup(requests[i]); r != nil && r.Flags&Finished != 0 {
			return i, true
		}
		_, _, state := t.Resolve(requests[i])
		if active = active || state != Inactive; state == Done {
			return i, true
		}
	}
	return -1, active
}

// countUnderWay returns how many of the first requests are plainly pending. Its loop has no call, and so no spills.
func (t *Table) countUnderWay(requests []Handle) int {
	for i, q := range requests {
		if r := (*Record)(t.Pool.Lookup(q.Index())); r == nil || r.Generation != uint32(q>>32) || r.Stage == Over || r.Flags&Finished != 0 {
			return i
		}
	}
	return len(requests)
}

// NeedsMatch reports whether a request is a standard send that waits for its receiver to act.
func (t *Table) NeedsMatch(q Handle) bool {
	_, r, state := t.Resolve(q)
	return state == Pending && r.NeedsMatch()
}

// Finish lets the program have the result.
func (t *Table) Finish(id slab.ID, r *Record) {
	t.Events++
	if r.Flags |= Finished; r.Notify != 0 {
		t.tell(id, r)
	}
}

//go:noinline
func (t *Table) tell(id slab.ID, r *Record) {
	whom := r.Notify
	if r.Notify = 0; whom.IsPlace() {
		t.noteFinished(whom)
	} else {
		t.notify(id, whom)
	}
}

// Disown is Release for a request that may be pending. Any call that waits for it will find its handle stale.
func (t *Table) Disown(id slab.ID, r *Record) {
	if t.Events++; r.Notify != 0 && r.Notify&NotifyTask == 0 && r.Notify != NotifyLoan {
		t.tell(id, r)
	}
	t.Release(id, r)
}

// Conclude ends a pending request's work, and finishes it.
func (t *Table) Conclude(id slab.ID, r *Record) {
	goruntime.InlineOuter(func() {
		if t.Observer != nil || r.Flags&Buffered != 0 {
			t.account(id, r)
		}
		t.Pending--
		r.Stage = Over
		if t.Finish(id, r); r.Generation == 0 {
			t.Release(id, r)
		}
	})
}

// IsPlainReceive reports whether a record is a receive with no gaps, whose end concerns only the holder of its handle.
func (r *Record) IsPlainReceive() bool {
	return r.Kind == Receive && r.Flags&Gapped == 0 && r.Notify == 0 && r.Generation != 0
}

// ConcludePlain is Conclude for such a receive, on a rank with no observer. CountConcluded must follow a run of them.
func (r *Record) ConcludePlain() {
	r.Stage = Over
	r.Flags |= Finished
}

// CountConcluded ends such a run.
func (t *Table) CountConcluded(n int) {
	t.Pending -= n
	t.Events++
}

func (t *Table) account(id slab.ID, r *Record) {
	goruntime.Enter(func() {
		if t.Observer != nil {
			t.Observer.Concluded(id, r)
		}
		if r.Flags&Buffered != 0 {
			t.dropCopy(id, r)
		}
	})
}

// HasEndedWell reports whether a request that has finished has no error.
func (t *Table) HasEndedWell(id slab.ID, r *Record) bool {
	if r.Kind.hasOperation() {
		return t.Operation(id).Result.Err == nil
	}
	return r.Flags&Cancelled == 0 && (r.Kind != Receive || r.Size <= r.Capacity)
}

// Status returns the status of a request that is done, and was not cancelled.
func (t *Table) Status(id slab.ID, r *Record) Status {
	switch r.Kind {
	case Receive:
		return Status{Source: int(r.Rank), Tag: int(r.Tag), Bytes: int(r.Length())}
	case Manual, Task:
		return t.Operation(id).Result.Status
	}
	return NoStatus()
}

// An Outcome is what TryCollect found.
type Outcome uint8

// The outcomes.
const (
	EndedWell Outcome = iota // or it is inactive
	NotEnded
	EndedBadly // or the handle is stale
)

// TryCollect is Collect for a request that has ended well. It leaves any other as it is.
func (t *Table) TryCollect(q Handle) (status Status, outcome Outcome) {
	goruntime.InlineOuter(func() {
		id, r := q.Index(), t.Lookup(q)
		if r == nil || r.Kind > Receive {
			status, outcome = t.tryCollectOther(q)
		} else if r.Flags&Finished == 0 {
			outcome = NotEnded
		} else if r.Flags&Cancelled != 0 || r.Kind == Receive && r.Size > r.Capacity {
			outcome = EndedBadly
		} else {
			if status = NoStatus(); r.Kind == Receive {
				status = r.Status()
			}
			t.Release(id, r)
		}
	})
	return status, outcome
}

// TryCollectAll does so for each request in turn, and returns how many ended well before any that did not. If that one is
// pending, it also returns what it waits for. It stores the statuses, unless there is no room for any.
func (t *Table) TryCollectAll(requests []Handle, statuses []Status) (n int, pending Handle) {
	for ; ; n++ {
		if len(statuses) == 0 {
			n += t.releaseEndedWell(requests[n:])
		}
		if n == len(requests) {
			return n, 0
		}
		id, r, state := t.Resolve(requests[n])
		status := NoStatus()
		switch {
		case state == Pending:
			return n, r.Handle(id)
		case state == Inactive:
		case r == nil || !t.HasEndedWell(id, r):
			return n, 0
		default:
			status = t.Status(id, r)
			t.Collect(requests[n], id, r)
		}
		if n < len(statuses) {
			statuses[n] = status
		}
	}
}

// releaseEndedWell returns how many of the first requests were sends or receives that had. Its loop has no call, and so no spills.
func (t *Table) releaseEndedWell(requests []Handle) int {
	for i, q := range requests {
		if q == SentAtOnce {
			continue
		}
		r := t.Lookup(q)
		var current *Handle
		if r != nil && r.Kind.IsPersistent() {
			current = r.Current()
			q = *current
			r = t.Lookup(q)
		}
		if q != SentAtOnce {
			if r == nil || r.Stage != Over || r.Flags&(Finished|Cancelled) != Finished || r.Kind != Send && (r.Kind != Receive || r.Size > r.Capacity) {
				return i
			}
			if r.Generation = 0; r.Flags&pinned != 0 {
				t.unpinBuffer(q.Index())
			}
			t.Pool.Put(q.Index(), unsafe.Pointer(r))
		}
		if current != nil {
			*current = 0
		}
	}
	return len(requests)
}

// tryCollectOther is for a handle that names no send or receive.
func (t *Table) tryCollectOther(q Handle) (Status, Outcome) {
	status := [...]Status{NoStatus()}
	switch n, pending := t.TryCollectAll([]Handle{q}, status[:]); {
	case n == 1:
		return status[0], EndedWell
	case pending != 0:
		return status[0], NotEnded
	}
	return status[0], EndedBadly
}

// Result returns how a request that is done has ended. Its record is nil for a stale handle.
func (t *Table) Result(id slab.ID, r *Record) (Status, error) {
	switch {
	case r == nil:
		return NoStatus(), ErrStale
	case r.Flags&Cancelled != 0:
		return NoStatus(), fault.Cancelled
	case t.HasEndedWell(id, r):
		return t.Status(id, r), nil
	}
	return t.Status(id, r), goruntime.NewError(func() error {
		if r.Kind != Receive {
			return t.Operation(id).Result.Err
		}
		return fault.New(fault.Truncate,
			"a message of %d bytes from rank %d with tag %d does not fit a buffer of %d bytes", r.Size, r.Rank, r.Tag, r.Capacity)
	})
}

// Collect takes a handle that is done, with what Resolve said of it. It releases the request, or makes a persistent one inactive.
func (t *Table) Collect(q Handle, id slab.ID, r *Record) {
	if id != q.Index() {
		*t.At(q.Index()).Current() = 0
	}
	if r != nil {
		t.Release(id, r)
	}
}

// Release gives up a record's handle. Any work goes on.
func (t *Table) Release(id slab.ID, r *Record) {
	goruntime.Inline(func() {
		if r.Generation = 0; r.Stage != Over {
			return
		}
		if r.Flags&pinned != 0 {
			t.unpin(id, r)
		}
		t.Pool.Put(id, unsafe.Pointer(r))
	})
}

// Trim gives back unused memory, and reports whether a later call could give more. It needs the runtime.
func (t *Table) Trim() bool {
	records, copies := t.Pool.Trim(), t.arena.Trim()
	t.trimPins()
	return records || copies
}
