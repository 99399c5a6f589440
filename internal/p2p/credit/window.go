package credit

// windows divides a receiver's budget. Half of it is spread evenly as base windows, which senders assume
// without being told. The rest is a pool that follows the senders that run short.
type windows struct {
	// EagerCost is the cost of a message at the eager limit. Only Spare lets a longer one go.
	EagerCost int64

	base           int64
	shared, unlent int64 // the pool, and the part of it that is in no window
	borrowers      int64 // senders whose window is above the base
	visit          int   // the sender that reclaim looks at next
	held, peakHeld int64
}

func newWindows(ranks int, budget int64) windows {
	base := budget / 2 / int64(ranks) / EnvelopeCost * EnvelopeCost
	shared := budget - base*int64(ranks)
	return windows{EagerCost: budget, base: base, shared: shared, unlent: shared}
}

// Held returns the cost of the messages that have arrived and are not matched, now and at its peak.
func (f *Flow) Held() (now, peak int64) { return f.held, f.peakHeld }

// MatchMark returns a number that grows whenever a message from the peer is matched.
func (f *Flow) MatchMark(peer int32) uint64 { return f.from[peer].freed + uint64(f.from[peer].owed) }

// Lent reports whether some of the pool is in senders' windows, so that Trim has work.
func (f *Flow) Lent() bool { return f.borrowers > 0 }

// fair returns the largest window that leaves an equal share for one more borrower.
func (w *windows) fair() int64 { return w.base + max(EnvelopeCost, w.shared/(w.borrowers+1)) }

// headroom returns by how much a window may grow now: it doubles, up to the fair share.
func (w *windows) headroom(in *inbound) int64 {
	const firstStep = 64 << 10
	return max(0, min(max(in.window, firstStep), w.fair()-in.window, w.unlent)) / EnvelopeCost * EnvelopeCost
}

func (w *windows) resize(in *inbound, growth int64) {
	if in.window > w.base {
		w.borrowers--
	}
	in.window += growth
	w.unlent -= growth
	if in.window > w.base {
		w.borrowers++
	}
}

// Release frees the credit of a matched message. It goes back in batches of a quarter of the window, or of five
// eighths after a message above EagerCost, which gives Repay its chance. A stuck sender cannot wait for that.
func (f *Flow) Release(peer int32, cost int64) {
	in := &f.from[peer]
	if in.owed += cost; in.owed >= in.window/4 && (cost <= f.EagerCost || in.stuck || in.owed >= in.window*5/8) {
		f.refund(peer)
	}
}

// Owes reports whether a peer is owed enough credit to send along with a message.
func (f *Flow) Owes(peer int32) bool { return f.from[peer].owed > f.from[peer].window/8 }

// Repay grants a peer what it is owed.
func (f *Flow) Repay(peer int32) { f.refund(peer) }

// refund grants what is owed, less what the window has above twice its fair share.
func (f *Flow) refund(peer int32) {
	in := &f.from[peer]
	excess := max(0, min(in.owed, in.window-2*f.fair()))
	f.grant(peer, -excess)
	if excess > 0 {
		f.feed()
	}
}

func (f *Flow) grant(peer int32, growth int64) {
	in := &f.from[peer]
	f.resize(in, growth)
	amount := in.owed + growth
	in.freed += uint64(in.owed)
	in.owed, in.idleMark = 0, -1
	in.grants++
	in.toldFull = f.headroom(in) == 0
	if in.stuck {
		f.unstick(in)
	}
	f.wire.Signal(peer, Signal{Kind: Grant, Amount: amount, Growth: growth, Flag: in.toldFull})
	if in.toldFull {
		const visits = 4
		f.reclaim(min(visits, len(f.from)))
	}
}

// starved answers a sender that lacks credit. A report from before the latest grant is void: the sender
// repeats it if that grant is not enough.
func (f *Flow) starved(peer int32, grants uint32) {
	in := &f.from[peer]
	if grants != in.grants {
		return
	}
	if growth := f.headroom(in); growth > 0 || !in.toldFull || in.held == 0 && in.owed > 0 {
		f.grant(peer, growth)
	} else {
		f.stick(peer)
	}
}

// reclaim visits senders in turn, and asks for the credit of borrowers that have sent nothing since the last
// visit. It reports whether it met a borrower that a later visit could ask.
func (f *Flow) reclaim(visits int) (more bool) {
	for ; visits > 0 && f.borrowers > 0; visits-- {
		peer := int32(f.visit)
		f.visit = (f.visit + 1) % len(f.from)
		in := &f.from[peer]
		if in.window <= f.base {
			continue
		}
		more = true
		idle := in.idleMark == in.owed && in.held == 0
		in.idleMark = in.owed
		if idle && !in.reclaiming {
			in.reclaiming = true
			f.wire.Signal(peer, Signal{Kind: Reclaim})
		}
	}
	return more
}

func (f *Flow) returned(peer int32, amount int64) {
	in := &f.from[peer]
	in.reclaiming = false
	in.toldFull = in.toldFull && amount == 0
	if f.sabotage == keepReturned {
		return
	}
	f.resize(in, -amount)
	if in.owed > 0 {
		f.grant(peer, -max(0, min(in.owed, in.window-f.base)))
	}
	f.feed()
}

// feed lends what has come back to the pool to the senders that have been stuck longest.
func (f *Flow) feed() {
	const visits = 16
	for peer, tried := f.stuck.head, 0; peer != none && tried < visits; tried++ {
		in := &f.from[peer]
		next := in.next
		if growth := f.headroom(in); growth > 0 {
			f.grant(peer, growth)
		}
		peer = next
	}
}
