package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// LongWait is far more than any message takes to arrive, so a wait that long is for a rank that is late.
const LongWait = 200 * time.Microsecond

// Sum adds up a figure of the ranks.
func Sum[T int64 | float64](r *Report, figure func(*Rank) T) (sum T) {
	for i := range r.Ranks {
		sum += figure(&r.Ranks[i])
	}
	return sum
}

// Most returns the largest of a figure of the ranks, or zero.
func Most[T int | int64 | float64](r *Report, figure func(*Rank) T) (most T) {
	for i := range r.Ranks {
		most = max(most, figure(&r.Ranks[i]))
	}
	return most
}

// Seconds returns how long the job ran.
func (r *Report) Seconds() float64 { return Most(r, func(k *Rank) float64 { return k.Seconds }) }

// Share returns a time of all ranks together as a part of theirs in the job.
func (r *Report) Share(seconds float64) float64 {
	return ratio(seconds, Sum(r, func(k *Rank) float64 { return k.Seconds }))
}

func ratio[T int64 | float64](part, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// Degree returns how many ranks this one sent to.
func (r *Rank) Degree() (peers int) {
	for _, p := range r.Peers {
		if p.Messages > 0 {
			peers++
		}
	}
	return peers
}

// PeakMemory returns the most memory that the library had at any sample.
func (r *Rank) PeakMemory() (peak int64) {
	for _, s := range r.Memory {
		peak = max(peak, s.Private+s.Shared)
	}
	return peak
}

// Sizes returns the messages of all ranks, the shortest first.
func (r *Report) Sizes() []Size {
	sizes := map[int64]Size{}
	for i := range r.Ranks {
		for _, s := range r.Ranks[i].Sizes {
			sum := sizes[s.UpTo]
			s.Add(sum.Traffic)
			s.Rendezvous, s.Blocked = s.Rendezvous+sum.Rendezvous, s.Blocked+sum.Blocked
			sizes[s.UpTo] = s
		}
	}
	return slices.SortedFunc(maps.Values(sizes), func(a, b Size) int { return cmp.Compare(a.UpTo, b.UpTo) })
}

// Traffic returns all that was sent.
func (r *Report) Traffic() (all Traffic) {
	for _, s := range r.Sizes() {
		all.Add(s.Traffic)
	}
	return all
}

// Outstanding is Rank.Outstanding for all ranks.
func (r *Report) Outstanding() (sends []int64) {
	for i := range r.Ranks {
		for class, n := range r.Ranks[i].Outstanding {
			if class == len(sends) {
				sends = append(sends, 0)
			}
			sends[class] += n
		}
	}
	return sends
}

// Calls returns the waiting of all ranks, the longest first.
func (r *Report) Calls() (calls []Call) {
	seconds := map[callers.Site]float64{}
	for i := range r.Ranks {
		for _, c := range r.Ranks[i].Calls {
			seconds[c.Site] += c.Seconds
		}
	}
	for site, total := range seconds {
		calls = append(calls, Call{site, total})
	}
	slices.SortFunc(calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.String(), b.String()))
	})
	return calls
}

// Comms returns the traffic of all ranks by the name of the communicator, the most bytes first.
func (r *Report) Comms() []Comm {
	comms := map[string]Comm{}
	for i := range r.Ranks {
		for _, c := range r.Ranks[i].Comms {
			c.Add(comms[c.Name].Traffic)
			comms[c.Name] = c
		}
	}
	return slices.SortedFunc(maps.Values(comms), func(a, b Comm) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
}

// A Delay is how long the others together waited for a rank.
type Delay struct {
	Rank    int
	Seconds float64
}

// Delays returns who was waited for, the longest first. A collective in shared memory does not know who came last,
// so its waits are charged to the ranks in proportion to how much less than the mean each waited in such.
func (r *Report) Delays() (delays []Delay) {
	forAll := Sum(r, func(k *Rank) float64 { return k.WaitedForAll })
	lead := func(k *Rank) float64 { return max(0, forAll/float64(len(r.Ranks))-k.WaitedForAll) }
	leads, seconds := Sum(r, lead), map[int]float64{}
	for i := range r.Ranks {
		k := &r.Ranks[i]
		seconds[k.Rank] += forAll * ratio(lead(k), leads)
		for _, p := range k.Peers {
			seconds[p.Rank] += p.Waited
		}
	}
	for rank, total := range seconds {
		if total > 0 {
			delays = append(delays, Delay{rank, total})
		}
	}
	slices.SortFunc(delays, func(a, b Delay) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), a.Rank-b.Rank) })
	return delays
}

// Bytes spells a size to three figures.
func Bytes(n int64) string {
	value, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for ; value >= 1000; units = units[1:] {
		value /= 1024
	}
	return threeFigures(value) + " " + units[0]
}

// Time spells seconds to three figures.
func Time(seconds float64) string {
	switch {
	case seconds >= 1 || seconds == 0:
		return threeFigures(seconds) + " s"
	case seconds >= 1e-3:
		return threeFigures(seconds*1e3) + " ms"
	}
	return threeFigures(seconds*1e6) + " µs"
}

func threeFigures(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Percent spells a share.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
