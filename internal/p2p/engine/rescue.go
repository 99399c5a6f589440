package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/diagnose/cycle"
	"github.com/sluice-mpi/sluice/internal/diagnose/deadlock"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
)

// Programs that send to each other before they receive work only if someone buffers. Once a search has found
// a send in a cycle, the sender copies it and lets the call return; the copy keeps the message's place in the
// order. Copying at the receiver lost because a message could then be matched while half moved.
//
// A send that the allowance does not cover just waits. Whether it does so for good is for the monitor to prove.

type rescue struct {
	allowance    cycle.Allowance
	copies       slab.Arena
	granted      Request // the send for which the allowance was last raised
	awaitsAnswer bool    // a copy is ready for a send that is on offer
	warning      string
}

const copyOverhead = credit.EnvelopeCost + slab.BlockOverhead

func copyCost(r *record) int64 { return r.capacity + copyOverhead }

// stretchedBy counts the gaps that received copies have left between the others, too.
func (e *Engine) stretchedBy() int64 { return max(e.stats.Stretched, e.copies.Pinned()) }

// toCopy describes a send to the allowance.
func (e *Engine) toCopy(r *record, waited time.Duration) cycle.Send {
	return cycle.Send{To: r.Source, Size: r.capacity, Needed: e.stretchedBy() + copyCost(r), Waited: waited}
}

// stretch makes what room it may for a copy of a send that is in a cycle with the ranks. Only a proof is worth a warning.
func (e *Engine) stretch(s suspect, ranks []int32, proved bool) {
	_, r, _ := e.resolve(s.send)
	now, budget := e.now(), e.config.Settings.Budget
	switch send := e.toCopy(r, now-s.since); {
	case proved && e.allowance.Fits(send):
		e.allowance.Prove(send, e.stats.Stretched, int64(budget))
		e.stats.Cycles++
		if e.warning == "" {
			e.passWarning(fmt.Sprintf("%s, so messages are being buffered beyond SLUICE_BUDGET=%s. %s",
				describe(ranks), params.FormatSize(budget), deadlock.Advice))
		}
	case e.allowance.WorthGuessing(send, now):
		e.allowance.Guess(send, now, e.stalled(s, now))
	default:
		return
	}
	e.lastCycle, e.granted = now, s.send
	e.Grew()
	e.stir()
}

// passWarning sends the first warning that a rank has toward rank 0, which shows the job's one. It goes up the
// tree of the last barrier, and so arrives before the job can end.
func (e *Engine) passWarning(text string) {
	if e.warning != "" {
		return
	}
	e.warning = text
	if rank := int32(e.config.Rank); rank == 0 {
		e.config.Warn(text)
	} else {
		e.tellPeer(rank&(rank-1), &note{kind: frameWarning, urgent: true})
	}
}

func describe(ranks []int32) string {
	const shown = 16
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d is blocked sending to itself before it receives", ranks[0])
	}
	names := make([]string, 0, shown+1)
	for _, rank := range ranks[:min(len(ranks), shown)] {
		names = append(names, fmt.Sprint(rank))
	}
	if len(ranks) > shown {
		names = append(names, fmt.Sprint(len(ranks)-shown, " more"))
	}
	last := len(names) - 1
	return fmt.Sprintf("ranks %s and %s wait for each other in a cycle of blocked sends", strings.Join(names[:last], ", "), names[last])
}

// rescueSends copies those of a call's sends that the allowance covers. It may give up the lock meanwhile.
func (e *Engine) rescueSends(requests []Request) {
	for i := 0; i < len(requests) && e.allowance.Open(); i++ {
		q := requests[i]
		if !e.needsMatch(q) {
			continue
		}
		id, r, _ := e.resolve(q)
		if r.spare == 0 && !e.copySend(q, id, r) {
			continue
		}
		switch {
		case r.stage == stageQueued && e.flow.OnOffer(id):
			e.awaitsAnswer = true
		case r.stage == stageQueued:
			e.adoptSpare(id, r)
		case r.flags&moving == 0:
			// The receiver has the old address, so both places must stay valid until it answers.
			r.flags |= moving
			e.tellPeer(r.Source, &note{kind: frameMove, id: id, urgent: true, body: body{address: addressOf(e.spareOf(r))}})
		}
	}
}

// copySend gives a send a spare copy, and reports whether it has one and still needs it.
func (e *Engine) copySend(q Request, id slab.ID, r *record) bool {
	if !e.allowance.Covers(e.toCopy(r, 0)) {
		return false
	}
	cost := copyCost(r)
	e.stats.Stretched += cost
	e.stats.PeakStretched = max(e.stats.PeakStretched, e.stats.Stretched)
	buf, generation := e.buffer(id, r), r.generation
	spare := e.copies.Get(buf.Len)
	bytes := e.copies.Bytes(spare, buf.Len)
	if buf.Len < worthWaking {
		buf.Pack(bytes, 0)
	} else {
		e.unlockedCopies++
		e.leave()
		buf.Pack(bytes, 0)
		e.lock()
		e.unlockedCopies--
	}
	if _, same, _ := e.resolve(q); !e.needsMatch(q) || same.generation != generation || r.spare != 0 {
		e.putSpare(spare, cost)
		return false
	}
	r.spare = spare
	return true
}

func (e *Engine) spareOf(r *record) datatype.Buffer {
	return datatype.Bytes(e.copies.Bytes(r.spare, int(r.capacity)))
}

// adoptSpare has a send go on from its copy, and frees the caller's buffer.
func (e *Engine) adoptSpare(id slab.ID, r *record) {
	e.concealSend(id)
	e.setBuffer(id, r, e.spareOf(r))
	e.wasRescued = e.wasRescued || e.polled.send.Index() == id
	// If it was cancelled meanwhile, only the receiver's next answer tells how it ends.
	if r.flags&asked == 0 {
		e.finish(r)
	}
}

func (e *Engine) dropSpare(r *record) {
	e.allowance.Received(r.Source, e.stretchedBy()+e.allowance.EagerLimit+copyOverhead)
	e.putSpare(r.spare, copyCost(r))
	r.spare = 0
}

func (e *Engine) putSpare(spare slab.Block, cost int64) {
	e.copies.Put(spare)
	if e.stats.Stretched -= cost; e.stats.Stretched == 0 {
		e.allowance.Lapse()
	}
}
