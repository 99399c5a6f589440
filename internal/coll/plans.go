package coll

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// cachedPlans is how many schedules a team remembers.
const cachedPlans = 8

// A planKey holds all that the schedule of a call depends on, but for the lengths of a v form.
type planKey struct {
	kind                   kind
	inPlace                bool
	root, element, in, out int
	geometry               geometry
	neighbors              *Neighbors
	forced                 *algorithm
}

// A cachedPlan is the first segment of a schedule.
type cachedPlan struct {
	plan
	key     planKey
	lengths []int        // of the call's ins and outs, and its counts
	tasks   atomic.Int32 // the nonblocking and persistent calls that run it, and need it unchanged
}

// A planCache has the plans of the latest calls, the latest first.
type planCache [cachedPlans]*cachedPlan

// planFor returns the first segment of the builder's call, built now unless it is remembered.
func (c *planCache) planFor(b *builder, forced *algorithm) *cachedPlan {
	key := planKey{b.kind, b.inPlace, b.root, b.op.Size, b.in.Len, b.out.Len, b.geometry, b.neighbors, forced}
	i, found := c.find(&key, &b.Call)
	p := c[i]
	if !found {
		if p == nil || p.tasks.Load() > 0 {
			p = new(cachedPlan)
		}
		p.key, p.lengths = key, append(appendLengths(appendLengths(p.lengths[:0], b.ins), b.outs), b.counts...)
		b.build(&p.plan, b.choose(forced, nil), cursor{})
	}
	if p != c[0] {
		copy(c[1:], c[:i])
		c[0] = p
	}
	return p
}

// find returns the index of a call's plan, or else of the one to replace.
func (c *planCache) find(key *planKey, call *Call) (index int, found bool) {
	for i, p := range c {
		if p == nil || p.key.kind == key.kind && p.key == *key && p.hasLengthsOf(call) {
			return i, p != nil
		}
	}
	return len(c) - 1, false
}

// A foreground is the state of a team's blocking calls, and its plans. The team's mu covers it. It passes from a team that
// is freed to a new one, which often has the same geometry.
type foreground struct {
	operation
	plans planCache
}

func (t *Team) ownForeground() *foreground {
	if t.foreground == nil {
		f, _ := t.runtime.foregrounds.Get().(*foreground)
		if f == nil {
			f = new(foreground)
		}
		t.foreground, f.team, f.engine, f.blocking = f, t, t.engine, true
	}
	return t.foreground
}

func (t *Team) recycleForeground() {
	if f := t.foreground; f != nil {
		t.foreground, f.team, f.arena = nil, nil, nil
		t.runtime.foregrounds.Put(f)
	}
}

// remembered returns the plan of a call of the team's, whose mu the caller holds.
func (o *operation) remembered(forced *algorithm) *cachedPlan {
	return o.team.ownForeground().plans.planFor(&o.builder, forced)
}

func appendLengths(lengths []int, parts []datatype.Buffer) []int {
	for i := range parts {
		lengths = append(lengths, parts[i].Len)
	}
	return lengths
}

func (p *cachedPlan) hasLengthsOf(c *Call) bool {
	if len(p.lengths) != len(c.ins)+len(c.outs)+len(c.counts) {
		return false
	}
	differences := 0
	for i := range c.ins {
		differences |= c.ins[i].Len ^ p.lengths[i]
	}
	for i := range c.outs {
		differences |= c.outs[i].Len ^ p.lengths[len(c.ins)+i]
	}
	for i, count := range c.counts {
		differences |= count ^ p.lengths[len(c.ins)+len(c.outs)+i]
	}
	return differences == 0
}
