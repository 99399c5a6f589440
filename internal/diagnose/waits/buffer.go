package waits

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Programs that send to each other before they receive work only if someone buffers. Once a search has found
// a send in a cycle, the sender copies it and lets the call return. Copying at the receiver lost because a message
// could then be matched while half moved.
//
// A send that the allowance does not cover just waits. Whether it does so for good is for the monitor to prove.

type buffering struct {
	allowance allowance
	granted   request.Handle // the send for which the allowance was last raised
	warnings  active.Channel
	warned    bool
}

func (t *Tracker) startBuffering() {
	s := &t.core.Config.Settings
	t.allowance.Most, t.allowance.EagerLimit = int64(s.BudgetMax-s.Budget), int64(s.EagerLimit)
	t.core.Active.Open(active.Warning, &t.warnings, func(_ int32, text []byte) { t.passWarning(string(text)) })
	t.requests.CopyReceived = func(r *request.Record) {
		t.allowance.Received(r.Source, t.requests.CopyFootprint()+request.CopyCost(t.allowance.EagerLimit))
		if t.requests.CopiedBytes == request.CopyCost(r.Capacity) {
			t.lapse()
		}
	}
	t.core.OnTrim(func() {
		t.core.Lock()
		defer t.core.Unlock()
		if t.requests.CopiedBytes == 0 && !t.requests.NeedsMatch(t.granted) {
			t.lapse()
		}
	})
}

func (t *Tracker) lapse() {
	t.allowance.Lapse()
	t.core.Buffering = false
}

// toCopy describes a send to the allowance.
func (t *Tracker) toCopy(r *request.Record, waited time.Duration) blockedSend {
	return blockedSend{To: r.Source, Size: r.Capacity, Needed: t.requests.CopyFootprint() + request.CopyCost(r.Capacity), Waited: waited}
}

// allow makes what room it may for a copy of a send that is in a cycle with the ranks. Only a proof is worth a warning.
func (t *Tracker) allow(s suspect, ranks []int32, proved bool) {
	now, budget := goruntime.Now(), t.core.Config.Settings.Budget
	switch send := t.toCopy(t.recordOf(s.send), now-s.since); {
	case proved && t.allowance.Fits(send):
		t.allowance.Prove(send, t.requests.CopiedBytes, int64(budget))
		t.core.Cycles++
		if !t.warned {
			t.passWarning(fmt.Sprintf("%s, so messages are being buffered beyond SLUICE_BUDGET=%s. %s",
				describe(ranks), params.FormatSize(budget), waitfor.Advice))
		}
	case t.allowance.WorthGuessing(send, now):
		t.allowance.Guess(send, now, t.stalled(s, now))
	default:
		return
	}
	t.granted, t.core.Buffering, t.core.ListAtOnceUntil = s.send, true, now+slowestSearch
	t.core.SampleTests = true
	t.core.Grew()
	t.core.WakeAll()
}

// passWarning sends the first warning that a rank has toward rank 0, which shows the job's one. It goes up the
// tree of the last barrier, and so arrives before the job can end.
func (t *Tracker) passWarning(text string) {
	if t.warned {
		return
	}
	if t.warned = true; t.rank == 0 {
		t.config.Warn(text)
	} else {
		t.warnings.Send(t.rank&(t.rank-1), &active.Message{Bytes: []byte(text), Urgent: true})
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

// Unblock implements progress.Diagnoser. It copies a send if the allowance covers it.
func (t *Tracker) Unblock(q request.Handle) {
	q = t.underlying(q)
	if r := t.recordOf(q); r.Flags&request.Buffered != 0 || t.allowance.Covers(t.toCopy(r, 0)) && t.copySend(q, r) {
		t.wasBuffered = t.wasBuffered || t.tested.send == q
		t.core.Eager.SendFromCopy(q.Index(), r)
	}
}

// copySend gives a send a copy, and reports whether it still needs that.
func (t *Tracker) copySend(q request.Handle, r *request.Record) bool {
	buf := t.requests.Buffer(q.Index(), r)
	block, bytes := t.requests.NewCopy(buf.Len)
	if buf.Len < request.Large {
		buf.Pack(bytes, 0)
	} else {
		t.core.Rendezvous.CopiesUnderWay++
		t.core.Leave()
		buf.Pack(bytes, 0)
		t.core.Lock()
		t.core.Rendezvous.CopiesUnderWay--
	}
	if t.requests.NeedsMatch(q) && r.Flags&request.Buffered == 0 {
		t.requests.KeepCopy(q.Index(), r, block)
		return true
	}
	if t.requests.FreeCopy(block, buf.Len); t.requests.CopiedBytes == 0 {
		t.lapse()
	}
	return false
}
