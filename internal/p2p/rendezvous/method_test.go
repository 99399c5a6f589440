package rendezvous

import (
	"testing"
	"time"
)

// share runs lone transfers at the given speeds, in bytes a nanosecond, and returns the part that was staged.
func share(m *meter, now *time.Duration, size int64, speeds [methods]int64) float64 {
	const transfers = 20000
	staged := 0
	for i := range transfers {
		used := m.begin(size, *now)
		*now += time.Duration(size / speeds[used])
		if i%50 == 7 {
			*now += time.Millisecond // an interruption
		}
		m.end(size, used, false, *now)
		staged += int(min(used, 1))
	}
	return float64(staged) / transfers
}

func TestTheMeterFollowsTheFasterMethod(t *testing.T) {
	var (
		m   meter
		now time.Duration
	)
	for _, c := range []struct {
		size   int64
		speeds [methods]int64
	}{
		{64 << 10, [methods]int64{attach: 10, staging: 20, streaming: 1}},
		{4 << 20, [methods]int64{attach: 12, staging: 8, streaming: 9}},
		{64 << 10, [methods]int64{attach: 10, staging: 2, streaming: 1}}, // the cores have moved apart
		{64 << 10, [methods]int64{attach: 10, staging: 20, streaming: 1}},
	} {
		right := share(&m, &now, c.size, c.speeds)
		if c.speeds[attach] > c.speeds[staging] {
			right = 1 - right
		}
		if right < 0.85 {
			t.Errorf("%+v: the faster method carried %.0f%%", c, 100*right)
		}
	}
}

func TestTheMeterJudgesBurstsAlike(t *testing.T) {
	const size, window, bursts = 256 << 10, 16, 40
	var (
		m      meter
		now    time.Duration
		staged int
		used   method
	)
	speeds := [methods]int64{attach: 16, staging: 12}
	for range bursts {
		now += time.Millisecond
		for range window {
			used = m.begin(size, now)
		}
		for range window {
			now += time.Duration(size / speeds[used])
			m.end(size, used, false, now)
		}
		staged += int(used)
	}
	if staged > bursts/8 {
		t.Errorf("the slower method carried %d of %d bursts", staged, bursts)
	}
}

// In an exchange, attach ends the receive sooner but the send later.
func TestTheMeterCountsSendsThatAReceiveHoldsUp(t *testing.T) {
	const size, exchanges = 1 << 20, 2000
	var (
		m      meter
		now    time.Duration
		staged int
	)
	receive := [methods]time.Duration{attach: 60 * time.Microsecond, staging: 80 * time.Microsecond}
	whole := [methods]time.Duration{attach: 120 * time.Microsecond, staging: 80 * time.Microsecond}
	for range exchanges {
		used := m.begin(size, now)
		if m.end(size, used, true, now+receive[used]); m.outlasted {
			m.sendEnded(size, false, now+whole[used])
		}
		now += whole[used] + time.Millisecond
		staged += int(used)
	}
	if staged < exchanges*9/10 {
		t.Errorf("the faster method carried %d of %d exchanges", staged, exchanges)
	}
}
