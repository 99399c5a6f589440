package waits

import "time"

// A guess cannot tell an unsafe program from a correct one whose receiver is merely late. So it allows little at first,
// and more only as the sender goes on waiting with nothing received. A fixed limit lost because it would hang
// programs that other libraries finish, and doubling because a correct one would soon fill its host.
const (
	firstGuess = 32 << 20
	guessRate  = 4 << 20 // bytes for each second of waiting
	// A shorter wait earns nothing, so that searches stay rare. Nor does the rest of a longer one, when the guess did not hold.
	shortestWait, longestWait = time.Second / 4, 2 * time.Second
)

// An allowance says which blocked sends a rank may copy with no further search. It lapses when the last copy has been received.
type allowance struct {
	Most       int64 // that copies may ever take
	EagerLimit int64 // the longest message that a guess may copy

	receivers map[int32]grounds
	proved    int64 // the room for copies to the receivers that were in a proved cycle
	earned    int64 // by waiting; it outlasts a lapse, since a program that needed it is likely to again
	guessedAt time.Duration
}

type grounds uint8

const (
	byProof grounds = 1 << iota
	byGuess
	byStall // the search took polling for blocking, and that receiver has taken no copy since
)

// A blockedSend is a standard send, as the allowance sees it.
type blockedSend struct {
	To   int32
	Size int64
	// Needed is the room that the rank's copies would take with this one.
	Needed int64
	Waited time.Duration
}

// Fits reports whether a proof would let a send be copied.
func (a *allowance) Fits(s blockedSend) bool { return s.Needed <= a.Most }

// Guessable reports whether a guess would, now or after more waiting.
func (a *allowance) Guessable(s blockedSend) bool { return a.Fits(s) && s.Size <= a.EagerLimit }

func (a *allowance) guessed() int64 { return min(a.Most, a.proved+firstGuess+a.earned) }

// Covers reports whether a send may be copied now.
func (a *allowance) Covers(s blockedSend) bool {
	g := a.receivers[s.To]
	return g&byProof != 0 && s.Needed <= a.proved || g&byGuess != 0 && s.Size <= a.EagerLimit && s.Needed <= a.guessed()
}

// WorthGuessing reports whether a guess would now bring a send nearer to being copied.
func (a *allowance) WorthGuessing(s blockedSend, now time.Duration) bool {
	return a.Guessable(s) && (s.Needed <= a.guessed() || min(s.Waited, now-a.guessedAt) >= shortestWait)
}

// Prove follows a proof that a send which fits is in a cycle. It doubles the room, by at least step.
func (a *allowance) Prove(s blockedSend, inUse, step int64) {
	a.proved = min(a.Most, max(a.proved, s.Needed+max(step, inUse)))
	a.grant(s.To, byProof)
}

// Guess follows a guess that is worth making.
func (a *allowance) Guess(s blockedSend, now time.Duration, stalled bool) {
	if s.Needed > a.guessed() {
		a.earned += int64(guessRate * min(s.Waited, now-a.guessedAt, longestWait).Seconds())
	}
	a.guessedAt = now
	if a.grant(s.To, byGuess); stalled {
		a.grant(s.To, byStall)
	}
}

func (a *allowance) grant(to int32, g grounds) {
	if a.receivers == nil {
		a.receivers = map[int32]grounds{}
	}
	a.receivers[to] |= g
}

// Stalled reports whether a receiver that only polls is still taken for blocked.
func (a *allowance) Stalled(to int32) bool { return a.receivers[to]&byStall != 0 }

// Received follows the departure of a copy. needed is the room that one more of the eager limit would have taken before it.
// If the receiver goes on although the guess had run out, it was only late, and what was earned is forfeit.
func (a *allowance) Received(to int32, needed int64) {
	g, known := a.receivers[to]
	if g&byGuess != 0 && needed > a.guessed() {
		g, a.earned = g&^byGuess, 0
	}
	if known {
		a.receivers[to] = g &^ byStall
	}
}

// Lapse follows the departure of the last copy.
func (a *allowance) Lapse() { a.receivers, a.proved = nil, 0 }
