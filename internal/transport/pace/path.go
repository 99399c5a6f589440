package pace

import "time"

// A Stamp goes with each write, in microseconds that wrap.
type Stamp struct {
	// Sent is the writer's clock.
	Sent uint32
	// Echo is the last Sent that came the other way, plus the time since it reached this host. Zero means none.
	Echo uint32
	// Doubt is by how much that time may be too short, where the system does not tell when bytes arrive.
	Doubt uint32
}

// An Interval holds a time that is not known exactly.
type Interval struct{ Least, Most time.Duration }

// A Path times the round trip to one peer through the network alone. Each end takes out the time for which it kept
// the other's stamp, so a rank that is late does not look like a full switch, and the two clocks need not agree.
type Path struct {
	oneWay  uint32   // of the last stamp, plus the difference between the clocks
	arrived Interval // when that came
	least   time.Duration
	samples int
}

// Clocks run at different rates, so a stamp that has been kept for longer than this is not echoed.
const longestEcho = 50 * time.Millisecond

func microseconds(t time.Duration) uint32 { return uint32(t / time.Microsecond) }

// Stamp returns the stamp for a write.
func (p *Path) Stamp(now time.Duration) Stamp {
	stamp := Stamp{Sent: microseconds(now)}
	if p.arrived.Most != 0 && now-p.arrived.Most < longestEcho {
		stamp.Echo, stamp.Doubt = stamp.Sent-p.oneWay, microseconds(min(time.Second, p.arrived.Most-p.arrived.Least))
	}
	return stamp
}

// RoundTrip takes a peer's stamp and the time at which it reached this host. It returns zero if that shows none.
func (p *Path) RoundTrip(stamp Stamp, arrived Interval) Interval {
	p.oneWay, p.arrived = microseconds(arrived.Most)-stamp.Sent, arrived
	most := time.Duration(int32(microseconds(arrived.Most)-stamp.Echo)) * time.Microsecond
	if stamp.Echo == 0 || most <= 0 {
		return Interval{}
	}
	return Interval{most - (arrived.Most - arrived.Least) - time.Duration(stamp.Doubt)*time.Microsecond, most}
}

func (p *Path) noteLeast(roundTrip time.Duration) {
	if p.least == 0 || roundTrip < p.least {
		p.least = roundTrip
	}
}

// jitter is by how much interrupts and a write's own length may vary a round trip.
const jitter = 100 * time.Microsecond

// queued reports whether a round trip shows a queue on a path whose least is given. A long path has deeper queues.
func queued(roundTrip, least time.Duration) bool {
	return roundTrip > least+least/2+jitter
}

// settled reports whether the least round trip can be trusted. The first few may all have met a queue.
func (p *Path) settled() bool { return p.samples >= 8 }
