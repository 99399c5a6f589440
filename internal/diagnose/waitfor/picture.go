package waitfor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Picture says what each rank of a job is doing, a line for each call, and then lists the near misses.
// Ranks that do the same share a line, and those missing from ranks count as silent.
func Picture(size int, ranks []State) string {
	type group struct {
		ranks   []int32
		seconds float64
	}
	var order []string
	groups, known := map[string]*group{}, byNumber(ranks)
	add := func(rank int32, text string, seconds float64) {
		if groups[text] == nil {
			groups[text], order = &group{}, append(order, text)
		}
		g := groups[text]
		g.ranks, g.seconds = append(g.ranks, rank), max(g.seconds, seconds)
	}
	for rank := range int32(size) {
		r, answered := known[rank]
		calls := slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return c.Background })
		switch {
		case !answered:
			add(rank, "no answer", 0)
		case len(calls) == 0 && r.Tested != nil && r.Tested.String() != "":
			add(rank, "testing in vain, "+r.Tested.String(), 0)
		case len(calls) == 0 && r.Polling:
			add(rank, "testing or probing, lately in vain", 0)
		case len(calls) == 0:
			add(rank, "running, not blocked in MPI", 0)
		}
		for _, call := range calls {
			add(rank, call.String(), call.Seconds)
		}
	}
	var text strings.Builder
	for _, line := range order {
		g := groups[line]
		if g.seconds > 0 {
			line += fmt.Sprintf(" (%v)", time.Duration(g.seconds*float64(time.Second)).Round(100*time.Millisecond))
		}
		fmt.Fprintf(&text, "  %v: %s\n", SetOf(g.ranks...), line)
	}
	for _, miss := range nearMisses(ranks) {
		fmt.Fprintf(&text, "  near miss: %s\n", miss)
	}
	return text.String()
}

// Explain is Picture for a job in which some ranks were proved stuck, with their cycle.
func Explain(size int, proof, others []State) string {
	const shown = 12
	cycle := likeliestCycle(proof)
	var steps []string
	for _, rank := range cycle[:min(len(cycle), shown)] {
		steps = append(steps, fmt.Sprint(rank))
	}
	if len(cycle) > shown {
		steps = append(steps, fmt.Sprintf("(%d more)", len(cycle)-shown))
	}
	text := fmt.Sprintf("  cycle: %s -> %d\n%s", strings.Join(steps, " -> "), cycle[0], Picture(size, slices.Concat(proof, others)))
	if ranks, limit := Capped(proof); ranks != nil {
		text += fmt.Sprintf("  buffering the message of %v would take the budget past SLUICE_BUDGET_MAX=%s. %s, or raise that setting\n", ranks, limit, Advice)
	}
	return text
}

// likeliestCycle returns ranks of a proof that each wait for the next, and the last for the first. Where a rank waits
// for several, it prefers one that is in another call, as that is the likelier to be at fault.
func likeliestCycle(proof []State) (way []int32) {
	ranks, at := byNumber(proof), map[int32]int{}
	for r := proof[0]; ; {
		if i, seen := at[r.Rank]; seen {
			return way[i:]
		}
		at[r.Rank], way = len(way), append(way, r.Rank)
		distance := func(rank int32) int {
			switch {
			case rank == r.Rank:
				return 2
			case ranks[rank].Calls[0].Name == r.Calls[0].Name:
				return 1
			}
			return 0
		}
		awaited := slices.Collect(Union(r.Node.Calls...).All())
		r = ranks[slices.MinFunc(awaited, func(a, b int32) int { return cmp.Compare(distance(a), distance(b)) })]
	}
}

func byNumber(ranks []State) map[int32]State {
	m := make(map[int32]State, len(ranks))
	for _, r := range ranks {
		m[r.Rank] = r
	}
	return m
}

// Advice is for a program whose sends wait for each other.
const Advice = "Post the receives first, or use Sendrecv or Isend"

func (c Call) String() string {
	var operations []string
	for _, o := range c.Operations {
		if text := o.String(); text != "" {
			operations = append(operations, text)
		}
	}
	if len(operations) == 0 {
		return c.Site.String()
	}
	if c.More > 0 {
		operations = append(operations, fmt.Sprint(c.More, " more"))
	}
	return c.Site.String() + ", " + strings.Join(operations, ", or ")
}

func (o Operation) String() string {
	if o.Comm.Name == "" {
		return ""
	}
	var text string
	switch o.Kind {
	case Send:
		text = fmt.Sprintf("sending %d bytes to %v", o.Bytes, o.Envelope)
	case SynchronousSend:
		text = fmt.Sprintf("sending %d bytes synchronously to %v", o.Bytes, o.Envelope)
	case Receive:
		text = fmt.Sprintf("receiving from %v", o.Envelope)
	case Probe:
		text = fmt.Sprintf("probing for a message from %v", o.Envelope)
	default:
		text = "waiting for the other ranks of " + o.Comm.Name
	}
	if o.Moving {
		text += ", matched and under way"
	}
	return text
}

func (e Envelope) String() string {
	peer := fmt.Sprint("rank ", e.Peer)
	if e.Peer == Any {
		peer = "any rank"
	}
	switch {
	case !e.Comm.Tagged:
		return fmt.Sprintf("%s in a collective on %s", peer, e.Comm.Name)
	case e.Tag == Any:
		return fmt.Sprintf("%s with any tag on %s", peer, e.Comm.Name)
	}
	return fmt.Sprintf("%s with tag %d on %s", peer, e.Tag, e.Comm.Name)
}

// nearMisses finds unexpected messages that a blocked receive would take but for one thing.
func nearMisses(ranks []State) (misses []string) {
	const shown = 16
	type origin struct {
		sender, tag int32
		comm        string
	}
	holders := map[origin]int32{}
	for _, r := range slices.Backward(ranks) {
		for _, m := range r.Unexpected {
			holders[origin{m.Peer, m.Tag, m.Comm.Name}] = r.Rank
		}
	}
	for _, r := range ranks {
		before := len(misses)
		for _, call := range r.Calls {
			for _, o := range call.Operations {
				if o.Kind != Receive && o.Kind != Probe || o.Moving || o.Comm.Name == "" {
					continue
				}
				for _, m := range r.Unexpected {
					if why := differs(o.Envelope, m.Envelope); why != "" {
						misses = append(misses, fmt.Sprintf("rank %d holds %v, but %s", r.Rank, m, why))
					}
				}
				if holder, ok := holders[origin{o.Peer, o.Tag, o.Comm.Name}]; ok && holder != r.Rank && o.Comm.Tagged && len(misses) == before {
					misses = append(misses, fmt.Sprintf("rank %d sent a message with tag %d on %s to rank %d, but rank %d waits for one",
						o.Peer, o.Tag, o.Comm.Name, holder, r.Rank))
				}
			}
		}
	}
	if misses = slices.Compact(misses); len(misses) > shown {
		misses = append(misses[:shown], fmt.Sprintf("and %d more", len(misses)-shown))
	}
	return misses
}

func (m Message) String() string {
	if m.Count > 1 {
		return fmt.Sprintf("%d messages from %v", m.Count, m.Envelope)
	}
	return fmt.Sprintf("a message of %d bytes from %v", m.Bytes, m.Envelope)
}

// differs says how a message misses a pattern, if it is in just one way.
func differs(want, held Envelope) string {
	peer, tag := want.Peer == Any || want.Peer == held.Peer, want.Tag == Any || want.Tag == held.Tag
	switch comm := want.Comm.ID == held.Comm.ID; {
	case held.Comm.Name == "":
	case want.Comm.Tagged != held.Comm.Tagged:
		if peer && want.Comm.Name == held.Comm.Name {
			return "one of the two ranks is in a collective and the other is not"
		}
	case !want.Comm.Tagged && peer && comm && !tag:
		return "it is of another collective; the ranks do not call them in one order"
	case peer && comm && !tag:
		return fmt.Sprint("waits for tag ", want.Tag)
	case peer && !comm && tag:
		return "waits on " + want.Comm.Name
	case !peer && comm && tag && want.Comm.Tagged:
		return fmt.Sprint("waits for rank ", want.Peer)
	}
	return ""
}
