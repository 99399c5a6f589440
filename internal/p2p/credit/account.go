package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// An Account is the state of the protocol with one peer, in both directions. It is made on first contact, and
// stays valid as long as its Flow.
type Account struct {
	out  outbound
	peer peer.ID
	base int64 // the window that each side assumes without being told
	in   inbound
}

// Account returns a peer's account, and makes it if this is the first contact.
func (f *Flow) Account(id peer.ID) (a *Account) {
	goruntime.Inline(func() {
		if a = f.latest.Get(); a == nil || a.peer != id {
			if a = f.accounts.Get(id); a == nil {
				a = f.open(id)
			}
			f.latest.Set(a)
		}
	})
	return a
}

//go:noinline
func (f *Flow) open(id peer.ID) *Account {
	goruntime.Enter(func() {
		a := &Account{peer: id}
		// The budget was divided before any other job was known, so its ranks can only borrow from the pool.
		if int(id) < f.ranks {
			a.base = f.base
		}
		a.out.credit, a.out.window, a.in.window = a.base, a.base, a.base
		f.accounts.Add(id, a)
	})
	return f.accounts.Get(id)
}

// The queries below make no account.

// Contacted reports whether this rank has ever had a message for the peer. Every frame of the protocol
// between two ranks follows from one that either had for the other.
func (f *Flow) Contacted(id peer.ID) bool {
	a := f.accounts.Get(id)
	return a != nil && (a.out.credit != a.out.window || a.out.grants != 0 || a.out.reported || a.Backlogged())
}

// Backlogged is Account.Backlogged for a peer that may have no account.
func (f *Flow) Backlogged(id peer.ID) bool {
	a := f.accounts.Get(id)
	return a != nil && a.Backlogged()
}

// Starving is Account.Starving for a peer that may have no account.
func (f *Flow) Starving(id peer.ID) bool {
	a := f.accounts.Get(id)
	return a != nil && a.Starving()
}

// StarvingPeers returns the number of peers for which Starving is true.
func (f *Flow) StarvingPeers() int { return f.starvingPeers }

// MatchMark returns a number that grows whenever a message from the peer is matched.
func (f *Flow) MatchMark(id peer.ID) uint64 {
	if a := f.accounts.Get(id); a != nil {
		return a.in.freed + uint64(a.in.owed)
	}
	return 0
}

// Owes reports whether a peer is owed enough credit to send along with a message.
func (f *Flow) Owes(id peer.ID) bool {
	a := f.accounts.Get(id)
	return a != nil && a.in.owed > a.in.window/8
}

// Peers yields those with which there has been any contact. It needs the runtime.
func (f *Flow) Peers(yield func(peer.ID) bool) {
	for _, a := range f.accounts.All() {
		if !yield(a.peer) {
			return
		}
	}
}
