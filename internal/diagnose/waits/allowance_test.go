package waits

import (
	"testing"
	"time"
)

// flood has a rank guess whenever that is worth it, and returns how much it has copied after a time.
func flood(a *allowance, inUse, size int64, from, until time.Duration) int64 {
	since := from
	for now := from; now < until; {
		s := blockedSend{To: 1, Size: size, Needed: inUse + size, Waited: now - since}
		switch {
		case a.Covers(s):
			inUse, since = s.Needed, now
		case a.WorthGuessing(s, now):
			a.Guess(s, now, false)
		default:
			now += 10 * time.Millisecond
		}
	}
	return inUse
}

func TestAGuessCopiesSmallMessagesSlowlyUpToTheCap(t *testing.T) {
	const limit, most = 16 << 10, 256 << 20
	for _, c := range []struct {
		size   int64
		wait   time.Duration
		copied int64
	}{
		{limit + 1, time.Hour, 0},
		{limit, time.Millisecond, firstGuess},
		{limit, 10*time.Second + time.Millisecond, firstGuess + 10*guessRate},
		{limit, time.Hour, most},
	} {
		a := allowance{Most: most, EagerLimit: limit}
		if got := flood(&a, 0, c.size, 0, c.wait); got != c.copied {
			t.Errorf("messages of %d bytes for %v: %d were copied, want %d", c.size, c.wait, got, c.copied)
		}
	}
}

func TestOnlyAGuessThatWasNeededIsRemembered(t *testing.T) {
	const size, later = 1 << 10, time.Minute
	for _, ranOut := range []bool{false, true} {
		a := allowance{Most: 1 << 30, EagerLimit: size}
		inUse := flood(&a, 0, size, 0, 5*time.Second)
		want := inUse
		if ranOut {
			inUse, want = inUse+size, firstGuess
		}
		a.Received(1, inUse)
		a.Lapse()
		if got := flood(&a, 0, size, later, later+time.Millisecond); got != want {
			t.Errorf("ran out %t: the next guess copied %d bytes at once, want %d", ranOut, got, want)
		}
	}
}

func TestAProofCoversOnlyItsReceiver(t *testing.T) {
	a := allowance{Most: 1 << 30, EagerLimit: 1 << 10}
	large := blockedSend{To: 1, Size: 100 << 20, Needed: 100 << 20}
	a.Prove(large, 0, 8<<20)
	a.Guess(blockedSend{To: 2, Size: 8, Needed: large.Needed + 8}, 0, false)
	if !a.Covers(large) || a.Covers(blockedSend{To: 2, Size: 1 << 20, Needed: 1 << 20}) || !a.Covers(blockedSend{To: 2, Size: 8, Needed: 120 << 20}) {
		t.Errorf("the allowance is %+v", a)
	}
	if a.Lapse(); a.receivers != nil || a.Covers(large) {
		t.Error("it did not lapse")
	}
}
