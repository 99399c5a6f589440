package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// windows divides a receiver's budget. Half of it is spread evenly as base windows, which senders assume
// without being told. The rest is a pool that follows the senders that run short.
type windows struct {
	// EagerCost is the cost of a message at the eager limit. Only Spare lets a longer one go.
	EagerCost int64

	ranks          int // of this job, which alone have base windows
	base           int64
	shared, unlent int64 // the pool, and the part of it that is in no window
	borrowers      int64 // senders whose window is above their base
	visit          int   // the account that reclaim looks at next
	held, peakHeld int64
}

func newWindows(ranks int, budget int64) windows {
	base := budget / 2 / int64(ranks) / EnvelopeCost * EnvelopeCost
	shared := budget - base*int64(ranks)
	return windows{EagerCost: budget, ranks: ranks, base: base, shared: shared, unlent: shared}
}

// Held returns the cost of the messages that have arrived and are not matched, now and at its peak.
func (f *Flow) Held() (now, peak int64) { return f.held, f.peakHeld }

// Lent reports whether some of the pool is in senders' windows, so that Trim has work.
func (f *Flow) Lent() bool { return f.borrowers > 0 }

// fair returns the largest window that leaves an equal share for one more borrower.
func (w *windows) fair(a *Account) int64 { return a.base + max(EnvelopeCost, w.shared/(w.borrowers+1)) }

// headroom returns by how much a window may grow now: it doubles, up to the fair share.
func (w *windows) headroom(a *Account) int64 {
	const firstStep = 64 << 10
	return max(0, min(max(a.in.window, firstStep), w.fair(a)-a.in.window, w.unlent)) / EnvelopeCost * EnvelopeCost
}

func (w *windows) resize(a *Account, growth int64) {
	if a.in.window > a.base {
		w.borrowers--
	}
	a.in.window += growth
	w.unlent -= growth
	if a.in.window > a.base {
		w.borrowers++
	}
}

// release returns credit in batches of a quarter of the window, or of five eighths after a message above EagerCost,
// so that Repay may send it along with a reply. A stuck sender cannot wait for that.
func (f *Flow) release(a *Account, cost int64) {
	goruntime.Inline(func() {
		in := &a.in
		if in.owed += cost; in.owed >= in.window>>2 && (cost <= f.EagerCost || in.stuck || in.owed >= in.window*5/8) {
			f.repay(a)
		}
	})
}

// Repay grants a peer what it is owed.
func (f *Flow) Repay(to peer.ID) { f.repay(f.Account(to)) }

// repay grants what is owed, less what the window has above twice its fair share.
func (f *Flow) repay(a *Account) {
	in := &a.in
	excess := max(0, min(in.owed, in.window-2*f.fair(a)))
	f.grant(a, -excess)
	if excess > 0 {
		f.lendToStuck()
	}
}

func (f *Flow) grant(a *Account, growth int64) {
	in := &a.in
	f.resize(a, growth)
	amount := in.owed + growth
	in.freed += uint64(in.owed)
	in.owed, in.owedAtVisit = 0, -1
	in.grants++
	in.toldFull = f.headroom(a) == 0
	if in.stuck {
		f.clearStuck(in)
	}
	f.wire.Signal(a.peer, Signal{Kind: Grant, Amount: amount, Growth: growth, Flag: in.toldFull})
	if in.toldFull {
		const visits = 4
		f.reclaim(visits)
	}
}

// starving answers a sender that lacks credit. A report from before the latest grant is void: the sender
// repeats it if that grant is not enough.
func (f *Flow) starving(a *Account, grants uint32) {
	in := &a.in
	if grants != in.grants {
		return
	}
	if growth := f.headroom(a); growth > 0 || !in.toldFull || in.held == 0 && in.owed > 0 {
		f.grant(a, growth)
	} else {
		f.markStuck(a)
	}
}

// reclaim visits senders in turn, and asks for the credit of borrowers that have sent nothing since the last
// visit. It reports whether it met a borrower that a later visit could ask.
func (f *Flow) reclaim(visits int) (more bool) {
	all := f.accounts.All()
	for visits = min(visits, len(all)); visits > 0 && f.borrowers > 0; visits-- {
		a := all[f.visit]
		f.visit = (f.visit + 1) % len(all)
		in := &a.in
		if in.window <= a.base {
			continue
		}
		more = true
		idle := in.owedAtVisit == in.owed && in.held == 0
		in.owedAtVisit = in.owed
		if idle && !in.reclaiming {
			in.reclaiming = true
			f.wire.Signal(a.peer, Signal{Kind: Reclaim})
		}
	}
	return more
}

func (f *Flow) returned(a *Account, amount int64) {
	in := &a.in
	in.reclaiming = false
	in.toldFull = in.toldFull && amount == 0
	f.resize(a, -amount)
	if in.owed > 0 {
		f.grant(a, -max(0, min(in.owed, in.window-a.base)))
	}
	f.lendToStuck()
}

// lendToStuck lends what has come back to the pool to the senders that have been stuck longest.
func (f *Flow) lendToStuck() {
	const visits = 16
	for a, tried := f.accounts.Get(f.stuck.head), 0; a != nil && tried < visits; tried++ {
		next := f.accounts.Get(a.in.next)
		if growth := f.headroom(a); growth > 0 {
			f.grant(a, growth)
		}
		a = next
	}
}
