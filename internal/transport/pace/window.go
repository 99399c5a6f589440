package pace

import (
	"math"
	"sync/atomic"
	"time"
)

// A window is how many bytes a host may have granted and not received. Three kinds of evidence set it:
//
//   - The highest rate so far gives a floor: enough to fill the link if ranks answer promptly, and little enough
//     for a shallow switch to queue. The rate never falls, so ranks that are late cannot shrink the window.
//   - Bytes that meet no queue raise the window above the floor, which covers ranks that are late.
//     Bytes that meet one take it back down.
//   - Only lost packets push it under the floor.
//
// Any rank of the host may update it at any time. An update that is lost to a race costs one small step.
type window struct {
	raised  atomic.Int64 // in bytes, like floor and ceiling
	floor   atomic.Int64
	ceiling atomic.Int64 // zero until packets are lost
	changed atomic.Int64 // when the ceiling last did
	nearest atomic.Int64 // the least round trip of any path
	rate    atomic.Int64 // in bytes a second
	peak    atomic.Int64 // the rate of the fastest single write
	// unqueued counts the bytes since the last probe that met no queue, less a multiple of those that did.
	unqueued atomic.Int64
}

const (
	packet        = 1400 // it fits Ethernet's with any headers
	firstWindow   = 6 << 10
	largestWindow = 1 << 28
	mostLate      = 20 * time.Millisecond

	// shaperBurst is how much a token bucket may pass at once, however slow its link. It proves no rate.
	shaperBurst = 16 << 10
	// A probe is a grant long enough to prove one. It comes from one sender, so it needs no room in a queue.
	probe = shaperBurst * 3 / 2
)

func (w *window) size() int {
	size := max(firstWindow, w.floor.Load(), w.raised.Load())
	if ceiling := w.ceiling.Load(); ceiling > 0 {
		size = min(size, ceiling)
	}
	return int(size)
}

func bytesIn(d time.Duration, rate int64) int64 { return int64(d.Seconds() * float64(rate)) }

// setFloor adds a margin to what the path holds. The margin is what may pile up in a switch, and faster switches
// have deeper queues: it is about 15 KiB at 50 Mbit/s, 55 KiB at 1 Gbit/s and 160 KiB at 10.
func (w *window) setFloor() {
	margin := 3*packet + int64(5*math.Sqrt(float64(w.fastest())))
	w.floor.Store(min(largestWindow, bytesIn(time.Duration(w.nearest.Load())*3/2, w.rate.Load())+margin))
}

func (w *window) noteRoundTrip(roundTrip time.Duration) {
	if nearest := w.nearest.Load(); nearest == 0 || int64(roundTrip) < nearest {
		w.nearest.Store(int64(roundTrip))
		w.setFloor()
	}
}

func (w *window) noteRate(bytes int64, elapsed time.Duration) {
	if raise(&w.rate, rateOf(bytes, elapsed)) {
		w.setFloor()
	}
}

func (w *window) noteWrite(bytes int, roundTrip time.Duration) {
	if bytes > shaperBurst && raise(&w.peak, rateOf(int64(bytes), roundTrip)) {
		w.setFloor()
	}
}

// fastest returns the highest rate that the link has been shown to have.
func (w *window) fastest() int64 { return max(w.rate.Load(), w.peak.Load()) }

func rateOf(bytes int64, elapsed time.Duration) int64 {
	return int64(float64(bytes-shaperBurst) / max(elapsed, time.Microsecond).Seconds())
}

// raise makes a word at least value, and reports whether it was less.
func raise(word *atomic.Int64, value int64) bool {
	for {
		old := word.Load()
		if old >= value || word.CompareAndSwap(old, value) {
			return old < value
		}
	}
}

// highest bounds the window that late ranks can earn on a path. If they all become prompt, it arrives at once.
// A slow link's queue holds a few packets, so the delay that is covered grows with the rate: none up to 200 Mbit/s,
// 4 ms at 1 Gbit/s, and at most 20 ms.
func (w *window) highest(roundTrip time.Duration) int64 {
	const slow = 25_000_000 // 200 Mbit/s
	fastest := w.fastest()
	late := min(mostLate, time.Duration(max(0, fastest-slow)/(slow/1000))*time.Microsecond)
	return min(largestWindow, max(shallow, w.floor.Load()+bytesIn(4*roundTrip, w.rate.Load())+bytesIn(late, fastest)))
}

// widen follows n bytes that met no queue, on a path of that least round trip. If ranks were so late that a queue
// may have gone unseen, the window cannot prove a rate until it covers that doubt as well.
func (w *window) widen(n int, roundTrip, doubt, now time.Duration) {
	if w.unqueued.Load() < 0 {
		doubt = 0 // queues have been seen in spite of it
	}
	if w.unqueued.Load() < 8*probe {
		w.unqueued.Add(int64(n))
	}
	// It grows on for a round trip after a queue has formed, so it doubles only where that is short.
	step := max(int64(n)/4, int64(n)*int64(jitter)/int64(jitter+roundTrip))
	if wider := min(int64(w.size())+step, w.highest(roundTrip+doubt)); wider > w.raised.Load() {
		w.raised.Store(wider)
	}
	if ceiling := w.ceiling.Load(); ceiling > 0 && now-time.Duration(w.changed.Load()) > time.Second {
		w.setCeiling(min(largestWindow, ceiling+ceiling/4), now)
	}
}

// wantsProbe reports whether to grant a probe now: the link seems idle, and the window is too small to tell its rate.
func (w *window) wantsProbe() bool {
	return w.unqueued.Load() >= probe && w.unqueued.Add(-probe) >= 0
}

// narrow follows n bytes that met a queue.
func (w *window) narrow(n int) {
	if w.unqueued.Load() > -8*probe {
		w.unqueued.Add(-4 * int64(n))
	}
	if raised := w.raised.Load(); raised > w.floor.Load() {
		w.raised.Store(raised - int64(n))
	}
}

// cut follows lost packets. The first loss is put down to what lay above the floor. Later ones leave a quarter
// of the floor, since some networks lose packets with no queue.
func (w *window) cut(now time.Duration) {
	least := w.floor.Load()
	if ceiling := w.ceiling.Load(); ceiling > 0 && ceiling <= least {
		least /= 4
	}
	w.setCeiling(max(2*packet, least, int64(w.size())*2/3), now)
}

func (w *window) setCeiling(ceiling int64, now time.Duration) {
	w.ceiling.Store(ceiling)
	w.changed.Store(int64(now))
}
