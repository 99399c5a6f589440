package conformance

import "github.com/sluice-mpi/sluice/mpi"

var backgroundCases = []Case{
	{Name: "the sender is away", Ranks: 2, Run: senderIsAway},
	{Name: "the receiver is away", Ranks: 2, Run: receiverIsAway},
	{Name: "both are away", Ranks: 2, Run: bothAreAway},
	{Name: "a flood moves while its sender is away", Ranks: 2, Settings: smallBudget, Run: floodMovesWithoutSender},
	{Name: "a flood moves while both are away", Ranks: 2, Settings: smallBudget, Run: floodMovesWithoutEither},
}

// arrived looks at a buffer that the library still owns. No call may be made to ask, so this is a
// deliberate race.
//
//go:norace
//go:noinline
func arrived(buf, want []byte) bool {
	for i := len(buf) - 1; i >= 0; i-- {
		if buf[i] != want[i] {
			return false
		}
	}
	return true
}

// It starts with the first message that the sender ever sends.
func senderIsAway(r *Rank) {
	for i, n := range r.sizes() {
		if r.Rank() == 0 {
			send := mpi.Isend(r.Comm, pattern(i, n), 1, 0)
			r.awaitSignal()
			got(send.Wait())
		} else {
			r.recvPattern(0, 0, i, n)
			r.signal(0)
		}
	}
}

func receiverIsAway(r *Rank) {
	for i, n := range r.sizes() {
		if r.Rank() == 0 {
			must(mpi.Ssend(r.Comm, pattern(i, n), 1, 0))
			r.signal(1)
		} else {
			buf := make([]byte, n)
			recv := mpi.Irecv(r.Comm, buf, []int{0, mpi.AnySource}[i%2], 0)
			r.awaitSignal()
			got(recv.Wait())
			hasPattern(buf, i)
		}
	}
}

func bothAreAway(r *Rank) {
	for _, n := range []int{r.Settings.EagerLimit + 1, long, 2*r.Settings.StagingSize + long} {
		for first := range 2 {
			want, buf := pattern(n, n), make([]byte, n)
			if r.Rank() != first {
				r.awaitSignal()
			}
			var request mpi.Request
			if r.Rank() == 0 {
				request = mpi.Isend(r.Comm, want, 1, 0)
			} else {
				request = mpi.Irecv(r.Comm, buf, 0, 0)
			}
			if r.Rank() == first {
				r.signal(r.other())
			}
			if r.Rank() == 0 {
				r.awaitSignal()
			} else {
				until(func() bool { return arrived(buf, want) })
				r.signal(0)
			}
			got(request.Wait())
		}
	}
}

func floodMovesWithoutSender(r *Rank) {
	const last = 1
	if r.Rank() == 0 {
		sends := append(r.flood(1), r.isendInt(7, 1, last))
		r.signal(1)
		r.awaitSignal()
		must(mpi.WaitAll(sends...))
	} else {
		r.awaitSignal()
		same("the last message", r.recvInt(0, last), 7)
		r.drain(0)
		r.signal(0)
	}
	r.expectBounded()
}

// The long message matches last, so once it is there, all of the short ones have moved.
func floodMovesWithoutEither(r *Rank) {
	want := pattern(-1, long)
	if r.Rank() == 0 {
		sends := append(r.flood(1), mpi.Isend(r.Comm, want, 1, floodTag))
		r.signal(1)
		r.awaitSignal()
		must(mpi.WaitAll(sends...))
		return
	}
	r.awaitSignal()
	short, buf := make([]byte, r.floodLength()*floodSize), make([]byte, long)
	var receives []mpi.Request
	for i := range r.floodLength() {
		receives = append(receives, mpi.Irecv(r.Comm, short[i*floodSize:][:floodSize], 0, floodTag))
	}
	receives = append(receives, mpi.Irecv(r.Comm, buf, 0, floodTag))
	until(func() bool { return arrived(buf, want) })
	r.signal(0)
	must(mpi.WaitAll(receives...))
	for i := range r.floodLength() {
		hasPattern(short[i*floodSize:][:floodSize], i)
	}
	r.expectBounded()
}
