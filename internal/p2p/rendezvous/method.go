package rendezvous

import (
	"math/bits"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A method is a way to move a matched message's bytes on one host.
type method uint8

const (
	attach method = iota
	staging
	// Staging, with stores that bypass the receiver's cache. That is faster once the cache overflows anyway.
	streaming
	methods
)

// pickMethod chooses for a receive. Which is faster depends on the processor and on where the two cores
// sit, and changes when they move, so transfers are timed as they happen.
func (p *Protocol) pickMethod(r *request.Record, contiguous bool) method {
	switch {
	case !contiguous || p.neverAttach || !p.out.Router.Host.CanAttach(r.Source):
		return staging
	case p.onlyAttach || p.crowded && !p.out.Router.Dedicated(r.Source) || r.Source == p.rank:
		// Staging through an inbox needs both ranks on a core at once.
		return attach
	}
	m := &p.partner(r.Source).meter
	if p.Unattended {
		// Timing would count the program's computing. Staging needs two helpers awake, which pays only for
		// the largest messages, and not if the sender is waiting and can do it all by attach.
		class := classOf(r.Length())
		if c := &m.classes[class]; class == sizeClasses-1 && c.begun && !p.waits(r.Source) {
			return c.leader
		}
		return attach
	}
	r.Flags |= request.Timed
	return m.begin(r.Length(), goruntime.Now())
}

const (
	sizeClasses = 6 // each four times the last: up to 4 KiB, and so on to over 1 MiB
	// A sample is long enough to warm a method's caches, and ends with a burst of transfers if it can.
	shortestSample, longestSample, ampleBytes = 8, 32, 4 << 20
	// A trial ends after this many transfers if it has less than this share of the leader's speed.
	shortestTrial, hopeless = 3, 0.8
	// A slower method is tried again after this many samples, and after more each time that it loses.
	firstRetrial, lastRetrial = 2, 256
	// A method must be this much faster to take the lead, so that noise alone does not restart the trials.
	margin = 1.05
	// Up to this class a message is likely to be read again while it is still in the cache, which timing does not see.
	lastCachedClass  = 4
	pauseForEachByte = 0.5 // nanoseconds
)

// A meter times the transfers from one peer.
type meter struct {
	active    int
	last      int  // the class of the latest transfer to end
	outlasted bool // by sends that are still under way
	warm      bool
	crowding  float64
	since     time.Duration // the time up to here is charged to some transfer
	classes   [sizeClasses]contest
}

// A contest is between the methods, for one class of sizes.
type contest struct {
	begun         bool
	leader, using method
	// Interruptions only ever slow a sample, so a method's speed is the better of its last two.
	speeds           [methods][2]float64
	retrial, waited  [methods]int
	entrants         method // the methods below this take part
	settling         bool   // a lone transfer does not count yet, because the last method left the lines elsewhere
	transfers, bytes int64
	elapsed          time.Duration
}

func classOf(size int64) int { return min(max(0, bits.Len64(uint64(size-1))-11)/2, sizeClasses-1) }

func (m *meter) begin(size int64, now time.Duration) method {
	class := classOf(size)
	if m.active++; m.active == 1 {
		m.outlasted = false
		for i := range m.classes {
			if c := &m.classes[i]; c.hasSample() {
				m.endSample(c)
			}
		}
		// Attach leaves a buffer's lines in the other core's cache, and the program pays for that afterwards.
		// So for sizes that fit a cache, a short pause before a transfer counts too.
		var pause time.Duration
		if class <= lastCachedClass || m.crowding > 1 {
			pause = time.Duration(float64(size) * pauseForEachByte * max(1, m.crowding*m.crowding))
		}
		m.since = max(m.since, now-pause)
	}
	c := &m.classes[class]
	if !c.begun {
		*c = contest{begun: true, entrants: streaming}
		if class > lastCachedClass && cacheline.CanStream() {
			c.entrants = methods
		}
		c.leader = min(m.guess(class), c.entrants-1)
		c.using = c.leader
	}
	return c.using
}

// guess returns the leader of the nearest class that has one.
func (m *meter) guess(class int) method {
	for distance := 1; distance < sizeClasses; distance++ {
		for _, other := range [...]int{class - distance, class + distance} {
			if other >= 0 && other < sizeClasses && m.classes[other].begun {
				return m.classes[other].leader
			}
		}
	}
	return staging
}

// end follows a transfer. sending says that this rank has sends under way.
func (m *meter) end(size int64, used method, sending bool, now time.Duration) {
	m.last = classOf(size)
	c := &m.classes[m.last]
	// The first of a burst bears the time of starting, so leaving it out would flatter every trial.
	counts := used == c.using && (!c.settling || m.active > 1)
	if counts {
		c.transfers, c.bytes, c.elapsed = c.transfers+1, c.bytes+size, c.elapsed+now-m.since
	}
	c.settling = c.settling && used != c.using
	m.active--
	m.since, m.outlasted = now, counts && sending && m.active == 0
	if m.active > 0 && c.transfers >= longestSample {
		m.endSample(c)
	}
}

// sendEnded charges the last transfer for a send to the same peer that has outlasted it. By attach the peer does half
// of the copying, so a receive would otherwise seem faster for holding up the bytes that go the other way.
func (m *meter) sendEnded(size int64, sending bool, now time.Duration) {
	m.classes[m.last].elapsed += min(now-m.since, time.Duration(float64(size)*pauseForEachByte))
	m.since, m.outlasted = now, sending
}

// hasSample reports whether a sample may end between two bursts.
func (c *contest) hasSample() bool {
	return c.transfers >= shortestSample || c.bytes >= ampleBytes ||
		c.using != c.leader && c.transfers >= shortestTrial && c.sampled() < hopeless*c.speed(c.leader)
}

func (m *meter) endSample(c *contest) {
	// The first staged sample pays for the ring's pages.
	if m.warm || c.using == attach {
		c.judge()
	} else {
		m.warm = true
	}
	c.transfers, c.bytes, c.elapsed = 0, 0, 0
}

func (c *contest) sampled() float64 { return float64(c.bytes) / float64(c.elapsed+1) }

func (c *contest) speed(m method) float64 { return max(c.speeds[m][0], c.speeds[m][1]) }

// judge ends a sample, and picks the method of the next. Only a fresh sample takes the lead. When the leader falls behind
// an old one, the whole machine may have slowed down, so that merely brings the next trial forward.
func (c *contest) judge() {
	tried, speed := c.using, c.sampled()
	c.speeds[tried] = [2]float64{speed, c.speeds[tried][0]}
	switch {
	case tried == c.leader:
	case speed > margin*c.speed(c.leader):
		c.retrial[c.leader], c.waited[c.leader] = firstRetrial, 0
		c.leader, c.speeds[tried][1] = tried, 0
	default:
		wait := max(firstRetrial, 4*c.retrial[tried])
		if c.speed(tried) < c.speed(c.leader)/2 {
			wait *= 4
		}
		c.retrial[tried], c.waited[tried] = min(wait, lastRetrial), 0
	}
	c.using = c.leader
	for m := range c.entrants {
		if c.waited[m]++; m != c.leader && (c.waited[m] > c.retrial[m] || c.speed(m) > margin*c.speed(c.leader)) {
			c.using = m
		}
	}
	c.settling = c.using != tried
}
