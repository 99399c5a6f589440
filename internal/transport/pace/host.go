package pace

import (
	"sync/atomic"
	"time"
)

// A Host is what the ranks of a host share. It lies in shared memory, and starts as zeroes.
//
// Ranks take turns at the window with tickets. All the bytes that the host grants are numbered in one series, and a
// ticket is a range of it. Granted bytes "come back" when they are read. A rank may grant its ticket once the end of
// that is within the horizon: the count of bytes that have come back, plus the window.
//
// Time is cut into epochs of about one round trip. Tickets that were within the horizon before the previous epoch
// expire, and count as back even if unread: their sender or their receiver is late, so they are not on the network.
//
// No rank ever waits for another to finish a step here. Races can miscount some bytes, but only until the epoch
// after next, since that discards the counts.
type Host struct {
	window
	lessees tally // by periods of leaseTime
	_       [56]byte

	issued atomic.Int64 // the end of the last ticket
	// Tickets up to expired count as back, and those up to expiring will from the next epoch.
	expired, expiring atomic.Int64
	// What has come back of the tickets between those two, and of the later ones.
	backOfExpiring, backOfLater atomic.Int64
	epoch, epochBegan           atomic.Int64
	lastServed                  atomic.Int64 // the place of the host that was granted to last
	senders                     tally        // that hold grants, by epochs

	// A sample of the rate: its bytes so far, when it began, and the window at that time.
	sampled, sampleBegan, sampleWindow atomic.Int64
	// The end of the tickets that had expired by then, and how much of those has been read since.
	sampleFrom, sampledStale atomic.Int64
	lastRead                 atomic.Int64 // the latest time at which a rank counted bytes for a sample

	uplink uplink

	// waitsFor has, for each rank, the horizon at which it is to be woken, or zero.
	waitsFor [mostRanks]atomic.Int64
}

const mostRanks = 4096

// A ticket is n bytes from a place among all of the host's grants.
type ticket struct {
	from int64
	n    int
}

// cutOff takes up to n bytes from the front.
func (t *ticket) cutOff(n int) ticket {
	front := ticket{t.from, min(n, t.n)}
	t.from, t.n = t.from+int64(front.n), t.n-front.n
	return front
}

func (h *Host) issue(n int) ticket { return ticket{h.issued.Add(int64(n)) - int64(n), n} }

// horizon returns how far tickets may be used.
func (h *Host) horizon(window int) int64 {
	return h.expired.Load() + h.backOfExpiring.Load() + h.backOfLater.Load() + int64(window)
}

// admits reports whether a rank may use its ticket. If not, wake is called for it when it may.
func (h *Host) admits(rank int, t ticket, window int) bool {
	need, slot := t.from+int64(min(t.n, window)), &h.waitsFor[rank%mostRanks]
	if need > h.horizon(window) && slot.Load() != need {
		slot.Store(need)
	}
	// Looking again pairs with wake, which looks at the slots after it has moved the horizon.
	if need > h.horizon(window) {
		return false
	}
	if slot.Load() != 0 {
		slot.Store(0)
	}
	return true
}

// hasRoom reports whether a ticket of n bytes would need no wait.
func (h *Host) hasRoom(n, window int) bool { return h.issued.Load()+int64(n) <= h.horizon(window) }

// reordering is by how much bytes may pass each other in the queues of a slow network, where a window is a few packets.
const reordering = 24 << 10

// overtaken reports whether a whole window of later tickets has come back before t.
func (h *Host) overtaken(t ticket, window int) bool {
	return h.horizon(0)-t.from > int64(window+reordering)
}

func (h *Host) takeBack(t ticket) {
	expired, expiring, end := h.expired.Load(), h.expiring.Load(), t.from+int64(t.n)
	if n := min(end, expiring) - max(t.from, expired); n > 0 {
		h.backOfExpiring.Add(n)
	}
	if n := end - max(t.from, expiring); n > 0 {
		h.backOfLater.Add(n)
	}
}

// wake calls rank for each one whose ticket is now within the horizon. None waits if all were within the horizon before.
func (h *Host) wake(ranks int, before int64, window int, rank func(int)) {
	if h.issued.Load() <= before {
		return
	}
	horizon := h.horizon(window)
	for i := range min(ranks, mostRanks) {
		if need := h.waitsFor[i].Load(); need != 0 && need <= horizon && h.waitsFor[i].CompareAndSwap(need, 0) {
			rank(i)
		}
	}
}

// timeFor returns about how long the link takes to carry some bytes.
func (h *Host) timeFor(bytes int64) time.Duration {
	const slowestRate, longest = 1 << 20, 50 * time.Millisecond
	return min(longest, time.Duration(float64(bytes)/float64(max(slowestRate, h.fastest()))*float64(time.Second)))
}

// epochLength is how long a grant takes to come back if no rank is late.
func (h *Host) epochLength(window int) time.Duration {
	return h.timeFor(int64(window+reordering)) + time.Duration(h.nearest.Load())
}

// turnEpoch starts a new epoch if it is time, and reports whether it did.
func (h *Host) turnEpoch(window int, now time.Duration) bool {
	began := h.epochBegan.Load()
	// Ranks in different time namespaces see each other's times in the future.
	if (now-time.Duration(began)).Abs() < h.epochLength(window) || !h.epochBegan.CompareAndSwap(began, int64(now)) {
		return false
	}
	admitted := min(h.issued.Load(), h.horizon(window))
	// In this order, a rank that looks meanwhile may see too near a horizon, but never too far a one.
	h.backOfExpiring.Store(0)
	raise(&h.expired, h.expiring.Load())
	h.backOfExpiring.Add(h.backOfLater.Swap(0))
	raise(&h.expiring, admitted)
	h.epoch.Add(1)
	return true
}

// sampleRate counts n granted bytes that have been read, of which stale are of tickets before sampleFrom.
// The highest rate is kept for good, so a sample must not measure how fast ranks read what was waiting for them.
// A window of bytes may have been, so it is several windows long and leaves one out. So may any amount of stale ones,
// so it takes only a window of those. It ends early if the window has collapsed since it began.
func (h *Host) sampleRate(n, stale, window int, now time.Duration) {
	if stale > 0 {
		n -= min(stale, max(0, int(h.sampledStale.Add(int64(stale)))-window))
	}
	raise(&h.lastRead, int64(now))
	bytes, early := h.sampled.Add(int64(n)), h.sampleWindow.Load()
	if early != 0 && early <= 4*int64(window) && bytes < 4*early+3*shaperBurst {
		return
	}
	// A rank that lost its core after it read the clock would make the sample seem shorter than it was.
	if int64(now) < h.lastRead.Load() || !h.sampled.CompareAndSwap(bytes, 0) {
		return
	}
	h.sampleFrom.Store(h.expired.Load())
	h.sampledStale.Store(0)
	h.sampleWindow.Store(int64(window))
	if began := time.Duration(h.sampleBegan.Swap(int64(now))); began != 0 && now > began {
		h.noteRate(bytes-early, now-began)
	}
}
