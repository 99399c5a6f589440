package hosts

import (
	"fmt"
	"slices"
)

// A Policy says how ranks are dealt to hosts.
type Policy struct {
	ByNode        bool // one rank to each host in turn, instead of filling each before the next
	Oversubscribe bool // more ranks than slots are allowed
	InOrder       bool // ranks follow the list as it was written, so the caller passes it Unmerged
	Cyclic        bool // ranks beyond the slots go through the list again, as with mpirun_rsh
}

// Slots returns the slots of all hosts.
func Slots(hosts []Host) (slots int) {
	for _, h := range hosts {
		slots += h.Slots
	}
	return slots
}

// Assign returns the host of each rank, as an index into hosts.
// Ranks beyond the slots spread over the bare hosts or, if there is none and the policy allows, over all.
func (p Policy) Assign(hosts []Host, ranks int) ([]int, error) {
	counts := make([]int, len(hosts))
	left := ranks
	if p.ByNode {
		left = deal(counts, left, func(i int) int { return min(1, hosts[i].Slots-counts[i]) })
	} else {
		left = deal(counts, left, func(i int) int { return hosts[i].Slots - counts[i] })
	}
	switch {
	case left == 0:
	case p.Cyclic && !slices.ContainsFunc(hosts, func(h Host) bool { return h.MaxSlots != 0 }) && left < ranks:
		deal(counts, left, func(i int) int { return hosts[i].Slots })
	case slices.ContainsFunc(hosts, func(h Host) bool { return h.Bare }):
		deal(counts, left, func(i int) int {
			if hosts[i].Bare {
				return 1
			}
			return 0
		})
	case !p.Oversubscribe:
		return nil, fmt.Errorf("the job has %d ranks, but its hosts have only %s; start fewer, or add --oversubscribe", ranks, slots(ranks-left))
	default:
		if left = overfill(hosts, counts, left); left > 0 {
			return nil, fmt.Errorf("the job has %d ranks, but its hosts have at most %s, even when oversubscribed", ranks, slots(ranks-left))
		}
	}
	return p.number(hosts, counts, ranks), nil
}

func slots(n int) string {
	if n == 1 {
		return "1 slot"
	}
	return fmt.Sprintf("%d slots", n)
}

// overfill adds ranks in proportion to the slots, and returns how many do not fit under MaxSlots.
func overfill(hosts []Host, counts []int, ranks int) int {
	room := func(i int) int {
		if hosts[i].MaxSlots == 0 {
			return hosts[i].Slots
		}
		return min(hosts[i].Slots, hosts[i].MaxSlots-counts[i])
	}
	partial := ranks % max(Slots(hosts), 1)
	partial += deal(counts, ranks-partial, room)
	return deal(counts, partial, func(i int) int { return min(1, room(i)) })
}

// deal goes round the hosts, and gives each what it takes in a turn, until that is nothing. It returns the ranks left.
func deal(counts []int, ranks int, takes func(host int) int) int {
	takers := make([]int, len(counts))
	for i := range takers {
		takers[i] = i
	}
	for ranks > 0 && len(takers) > 0 {
		still := takers[:0]
		for _, i := range takers {
			if n := min(takes(i), ranks); n > 0 {
				counts[i], ranks, still = counts[i]+n, ranks-n, append(still, i)
			}
		}
		takers = still
	}
	return ranks
}

// number puts the ranks in order, given how many each host has.
func (p Policy) number(hosts []Host, counts []int, ranks int) []int {
	hostOf, given := make([]int, 0, ranks), make([]int, len(counts))
	deal(given, ranks, func(i int) int {
		n := counts[i] - given[i]
		if p.ByNode {
			n = min(n, 1)
		} else if p.Cyclic {
			n = min(n, max(1, hosts[i].Slots))
		}
		for range n {
			hostOf = append(hostOf, i)
		}
		return n
	})
	return hostOf
}
