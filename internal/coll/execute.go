package coll

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// keptScratch is the most scratch memory that an operation holds between calls.
const keptScratch = 1 << 10

// An operation runs the schedule of one call. It can be used again once it has finished.
type operation struct {
	builder
	team     *Team
	engine   *engine.Engine
	blocking bool // it waits for requests; otherwise it returns them
	tag      int
	mode     engine.Mode
	arena    *arena // nil unless the algorithm uses one

	running *plan
	later   plan // each segment after the first
	pc      int  // the next step of running
	err     error

	transfers    []engine.Request // started, oldest first
	finished     int              // how many of them have been collected
	lengths      []int            // the least that each of them must bring
	statuses     []engine.Status
	watch        engine.Request
	streamed     int  // bytes of a doStreamIn that are done
	wide         bool // it has used whole mailboxes
	postedLength bool // it has joined a round in which ranks compare the call's size

	scratch, kept []byte
	borrowed      bool // scratch is the engine's

	turn      engine.Request // finishes when the calls that it is queued behind let it run
	successor *operation     // guarded by Team.queueMu
	queued    bool
}

// abandon replaces the rest of a schedule when a step fails to start. It only waits for the transfers under way.
var abandon = plan{steps: []step{{action: doWait}}}

// begin makes p the running segment. A call that waits for its turn gets no scratch memory yet.
func (o *operation) begin(p *plan) {
	o.running, o.pc, o.streamed = p, 0, 0
	if p.scratch <= len(o.scratch) || o.turn != 0 {
		return
	}
	o.releaseScratch()
	if o.borrowed = p.scratch > keptScratch; o.borrowed {
		o.scratch = o.engine.Scratch(p.scratch)
	} else {
		o.kept = make([]byte, p.scratch)
		o.scratch = o.kept
	}
}

func (o *operation) releaseScratch() {
	if o.borrowed {
		o.engine.ReleaseScratch(o.scratch)
		o.scratch, o.borrowed = o.kept, false
	}
}

// keepError keeps the first error. The schedule goes on, so that the peers are not left waiting.
func (o *operation) keepError(err error) {
	if o.err == nil {
		o.err = err
	}
}

func (o *operation) fail(err error) {
	o.keepError(err)
	o.begin(&abandon)
}

// run goes as far as it can. It returns the request that holds it up, or 0 at the end.
func (o *operation) run() engine.Request {
	if o.turn != 0 {
		if !o.collect(o.turn) {
			return o.turn
		}
		o.turn = 0
		o.begin(o.running)
	}
	for {
		for o.pc < len(o.running.steps) {
			s := &o.running.steps[o.pc]
			o.pc++
			if next := o.perform(s); next != 0 {
				o.pc--
				return next
			}
		}
		if !o.running.more {
			return 0
		}
		o.build(&o.later, o.running.algorithm, o.running.next)
		o.begin(&o.later)
	}
}

// perform takes one step, or returns the request that it must wait for before it is tried again.
func (o *operation) perform(s *step) engine.Request {
	switch s.action {
	case doSend, doRecv:
		o.post(s)
	case doWait:
		return o.drain(s.count)
	case doCopy:
		move(o.resolve(&s.dst), o.resolve(&s.src), o.copying(s))
	case doCombine:
		left, right := o.resolve(&s.src), o.resolve(&s.right)
		if o.combineInto(o.resolve(&s.dst), left, right); o.readsAlone(&s.src) {
			cacheline.Own(left.Contiguous())
		}
		if s.right != s.dst && o.readsAlone(&s.right) {
			cacheline.Own(right.Contiguous())
		}
	case doArrive:
		o.postLength()
		if o.join(0) {
			o.complete()
		}
	case doAwait:
		if !o.arena.settled {
			if next := o.awaitRound(); next != 0 {
				return next
			}
		}
		o.checkLength()
	case doElect:
		o.postLength()
		if !o.join(1) {
			o.pc += s.count
		}
	case doEnter:
		o.postLength()
		o.arena.enter(1)
	case doMeet:
		if o.arena.node(int(s.peer)).Add(1)%2 == 1 {
			o.pc += s.count
		}
	case doPublish:
		o.arena.counter.Add(1)
		o.complete()
	case doPostBlockLength:
		binary.NativeEndian.PutUint64(o.resolve(&s.dst).Contiguous(), uint64(s.count))
	case doCheckBlockLength:
		o.checkBlockLength(s)
	case doPostAddress:
		binary.NativeEndian.PutUint64(o.resolve(&s.dst).Contiguous(), o.attachable())
	case doConfirm:
		o.confirm(o.resolve(&s.src).Contiguous())
	case doShort:
		return o.runShort()
	case doSurvey:
		o.survey(o.resolve(&s.src).Contiguous())
	case doRead:
		address := binary.NativeEndian.Uint64(o.resolve(&s.src).Contiguous()) + uint64(o.rank*o.bytes)
		if err := o.engine.ReadPeer(int(o.team.local.Peers[s.peer]), o.resolve(&s.dst).Contiguous(), uintptr(address)); err != nil {
			o.keepError(err)
			o.arena.attachKnown = false
		}
	default:
		return o.performStreamed(s)
	}
	return 0
}

// readsAlone reports whether shared bytes go from one core to just one other, and the first will write them again.
func (o *operation) readsAlone(r *ref) bool {
	return (r.space == mailbox || r.space == wideMailbox || r.space == common && !r.traded && len(o.arena.others) == 1) && o.engine.Crowding() <= 1
}

// A copying is the way to copy that suits where the lines are.
type copying uint8

const (
	// fetchingLines is an ordinary loop, for a source that is in memory or that this core will write next.
	fetchingLines copying = iota
	// overwritingLines does not fetch the lines of the destination, which are elsewhere or have gone cold.
	overwritingLines
	takingLines
)

func (o *operation) copying(s *step) copying {
	switch {
	case o.readsAlone(&s.src):
		return takingLines
	case o.crowding <= 1 && (s.src.traded || s.src.len > roundPiece && max(s.src.space, s.dst.space) < common):
		return fetchingLines
	}
	return overwritingLines
}

func move(dst, src datatype.Buffer, how copying) {
	switch {
	case dst == src: // a rank's own block, in place
	case dst.Layout != nil || src.Layout != nil:
		datatype.Copy(dst, src)
	case how == takingLines:
		cacheline.Take(dst.Contiguous(), src.Contiguous())
	case how == overwritingLines:
		cacheline.Copy(dst.Contiguous(), src.Contiguous())
	default:
		// A longer copy would bypass the cache, although the program is about to read it.
		for done := 0; done < src.Len; done += pieceLimit {
			copy(dst.Contiguous()[done:], src.Contiguous()[done:min(done+pieceLimit, src.Len)])
		}
	}
}

func (o *operation) resolve(r *ref) datatype.Buffer {
	switch r.space {
	case input:
		return o.in.Slice(r.off, r.len)
	case output:
		return o.out.Slice(r.off, r.len)
	case inputs:
		return o.ins[r.index].Slice(r.off, r.len)
	case outputs:
		return o.outs[r.index].Slice(r.off, r.len)
	case scratch:
		return datatype.Bytes(o.scratch[r.off:][:r.len])
	default:
	}
	a := o.arena
	bank := a.front
	if r.back {
		bank ^= 1
	}
	if r.space == common || r.space == pipe {
		off, size, turned := r.off, int(r.index), a.turned[bank]
		if r.space == pipe {
			bank, turned = a.stream.bank, a.stream.turned
		}
		if r.traded && turned {
			if off += size / 2; off >= bankOffset(len(a.others)+1)+size {
				off -= size
			}
		}
		return datatype.Bytes(a.commonArea[off+bank*size:][:r.len])
	}
	if r.space == wideMailbox {
		bank, o.wide = 0, true
	}
	region := o.engine.CollectiveRegion(int(o.team.local.Peers[r.index]))
	return datatype.Bytes(region[a.mailboxUnit(int(r.index))*unitBytes+bank*mailboxBytes+r.off:][:r.len])
}

func (o *operation) post(s *step) {
	context, tag := &o.team.local, o.tag
	if s.remote {
		context, tag = o.team.across, tag|remoteTag
	}
	var r engine.Request
	var err error
	if s.action == doSend {
		// The operation keeps the memory alive.
		r, err = o.engine.IsendForeign(context, o.resolve(&s.src), int(s.peer), tag, o.mode)
	} else {
		r, err = o.engine.Irecv(context, o.resolve(&s.dst), int(s.peer), tag)
	}
	if err != nil {
		o.fail(err)
		return
	}
	// A short message is an error where all ranks know the size, since stale bytes would be passed on.
	least := 0
	if s.action == doRecv && o.bytes > 0 {
		least = s.dst.len
	}
	o.transfers, o.lengths = append(o.transfers, r), append(o.lengths, least)
}

// collect releases a request if it has finished. A blocking operation waits until it has.
func (o *operation) collect(r engine.Request) bool {
	if !o.blocking {
		if well, pending := o.engine.CollectAll([]engine.Request{r}, nil); well > 0 || pending != 0 {
			return well > 0
		}
	}
	_, err := o.engine.Wait(r)
	o.keepError(err)
	return true
}

// drain collects the oldest transfers until at most keep are left.
func (o *operation) drain(keep int) (pending engine.Request) {
	for due := len(o.transfers) - keep; o.finished < due; {
		rest, well := o.transfers[o.finished:due], 0
		if o.statuses = slices.Grow(o.statuses[:0], len(rest))[:len(rest)]; o.blocking {
			well = o.engine.TryWaitAll(rest, o.statuses)
		} else {
			well, pending = o.engine.CollectAll(rest, o.statuses)
		}
		for i, least := range o.lengths[o.finished:][:well] {
			if s := &o.statuses[i]; s.Bytes < least && o.err == nil {
				o.err = fault.New(fault.Mismatch, "%v: rank %d sent %d bytes where this rank expects %d", o.kind, s.Source, s.Bytes, least)
			}
		}
		if o.finished += well; pending != 0 {
			return pending
		}
		if well < len(rest) {
			_, err := o.engine.Wait(rest[well])
			o.keepError(err)
			o.finished++
		}
	}
	o.transfers, o.lengths, o.finished = slices.Delete(o.transfers, 0, o.finished), slices.Delete(o.lengths, 0, o.finished), 0
	return 0
}

// end returns the outcome, and makes the operation ready for another call.
func (o *operation) end() error {
	err := o.err
	o.releaseScratch()
	if o.wide {
		o.arena.widened, o.wide = time.Now(), false
		o.arena.wide.Store(true)
		o.engine.Busy()
	}
	if o.queued {
		o.team.dequeue(o)
	}
	o.err, o.postedLength = nil, false
	return err
}
