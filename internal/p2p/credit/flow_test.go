package credit

import (
	"flag"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

var programs = flag.Int("programs", 70, "how many random programs to explore")

const anything = match.Any

// Rank 2 receives. Each of these goes through one of the protocol's hard spots.
var hardCases = map[string]program{
	"last first":      {{{send, 2, 1}, {send, 2, 2}, {send, 2, 3}}, {{send, 2, 1}}, {{receive, 0, 3}, {receive, 0, 2}, {receive, anything, 1}}},
	"wildcard race":   {{{send, 2, 9}, {send, 2, 1}}, {{send, 2, 1}, {send, 2, 1}}, {{receive, anything, 1}, {receive, anything, 1}}},
	"same tag":        {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}}, nil, {{receive, 0, 1}, {receive, 0, 1}}},
	"any tag first":   {{{send, 2, 1}, {send, 2, 2}}, {{send, 2, 9}}, {{receive, 0, 2}, {cancel, 0, 0}, {receive, 0, anything}, {receive, 0, 2}}},
	"probe twice":     {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}}, nil, {{claim, 0, 1}, {probe, anything, 1}, {receive, 0, 1}, {probe, 0, 1}}},
	"cancel a probed": {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}, {cancel, 1, 0}}, nil, {{probe, 0, 1}, {claim, anything, 1}}},
	"credit follows":  {{{send, 2, 1}}, {{send, 2, 2}}, {{receive, 0, 1}, {trim, 0, 0}, {trim, 0, 0}, {receive, 1, 2}}},
	"both ways":       {{{send, 1, 1}, {send, 1, 2}, {receive, 1, 2}}, {{send, 0, 1}, {send, 0, 2}, {receive, 0, 2}}, nil},
	"itself":          {{{send, 0, 1}, {send, 0, 2}, {receive, 0, 2}, {receive, anything, anything}}, {{send, 0, 1}}, nil},
}

func TestEveryInterleavingOfTheHardCases(t *testing.T) {
	for name, p := range hardCases {
		for _, room := range []int{1, 99} {
			states, err := newModel(p, EnvelopeCost, room).check()
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			t.Logf("%s, room for %d frames: %d states", name, room, states)
		}
	}
}

// The budgets give base windows of four messages and of seven, and one on spare credit costs three.
// So in the second, what is owed for it stays with the receiver until it is repaid or more is owed.
func TestEveryInterleavingWithSpareCredit(t *testing.T) {
	for name, p := range map[string]program{
		"an exchange": {{{spare, 1, 1}, {receive, 1, 1}, {spare, 1, 1}, {receive, 1, 1}}, {{receive, 0, 1}, {spare, 0, 1}, {receive, 0, 1}, {spare, 0, 1}}, nil},
		"last first":  {{{spare, 2, 1}, {spare, 2, 2}, {send, 2, 2}, {send, 2, 2}, {send, 2, 2}, {spare, 2, 3}}, nil, {{receive, 0, 3}, {claim, 0, 1}, {receive, anything, anything}}},
		"reclaimed":   {{{spare, 1, 1}, {send, 1, 1}, {send, 1, 2}, {spare, 1, 2}, {receive, 1, 1}}, {{receive, 0, 1}, {trim, 0, 0}, {trim, 0, 0}, {spare, 0, 1}, {receive, 0, 2}}, nil},
	} {
		for _, window := range []int64{4, 7} {
			for _, room := range []int{1, 99} {
				m := newModel(p, 2*ranks*window*EnvelopeCost, room)
				if _, err := m.check(); err != nil || m.spares == 0 {
					t.Errorf("%s: %d messages went on spare credit: %v", name, m.spares, err)
				}
			}
		}
	}
}

// A window may be widened at any moment: while its sender starves or is stuck, or is asked to give credit back.
func TestEveryInterleavingWithAWidenedWindow(t *testing.T) {
	for name, p := range map[string]program{
		"last first":  {{{send, 1, 1}, {send, 1, 1}, {spare, 1, 1}, {send, 1, 2}}, {{widen, 0, 0}, {receive, 0, 2}, {widen, 0, 0}, {receive, 0, 1}}, nil},
		"reclaimed":   {{{spare, 1, 1}, {spare, 1, 2}}, {{widen, 0, 0}, {trim, 0, 0}, {trim, 0, 0}, {widen, 0, 0}, {receive, 0, 2}}, nil},
		"two senders": {{{spare, 2, 1}}, {{send, 2, 1}, {send, 2, 1}, {send, 2, 2}}, {{widen, 0, 0}, {receive, 1, 2}, {trim, 0, 0}, {receive, 0, 1}}},
	} {
		spares := 0
		for _, window := range []int64{1, 2} {
			for _, room := range []int{1, 99} {
				m := newModel(p, 2*ranks*window*EnvelopeCost, room)
				if _, err := m.check(); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				spares += m.spares
			}
		}
		if spares == 0 { // which no base window here allows
			t.Errorf("%s: no message went on spare credit", name)
		}
	}
}

// Otherwise a short message would wait for its receive, although the receiver holds nothing.
func TestAStuckSenderNeedNotWaitToBeRepaid(t *testing.T) {
	const window, message = 8 * EnvelopeCost, 1
	m := newModel(program{}, 2*ranks*window, 99)
	f := m.flows[1]
	f.AddUnexpected(message, window/2+EnvelopeCost/2)
	f.markStuck(f.Account(0))
	if f.TakeUnexpected(message, window/2+EnvelopeCost/2); f.Account(0).in.stuck || f.Account(0).in.owed != 0 {
		t.Errorf("the sender is still owed %d", f.Account(0).in.owed)
	}
}

func randomProgram(r *rand.Rand) (p program) {
	pick := func(values ...int32) int32 { return values[r.IntN(len(values))] }
	for i := range 3 + r.IntN(2) {
		sender := pick(0, 0, 1)
		if i == 0 {
			sender = 1
		}
		p[sender] = append(p[sender], op{send, 2, pick(1, 2)})
	}
	if sent := int32(len(p[0])); sent > 0 && r.IntN(3) == 0 {
		p[0] = append(p[0], op{cancel, r.Int32N(sent), 0})
	}
	for range 2 + r.IntN(2) {
		p[2] = append(p[2], op{verb(pick(1, 1, 1, 2, 3)), pick(0, 0, 1, anything), pick(1, 2, anything)})
		if last := len(p[2]) - 1; p[2][last].verb == receive && r.IntN(5) == 0 {
			p[2] = append(p[2], op{cancel, int32(last), 0})
		} else if r.IntN(8) == 0 {
			p[2] = append(p[2], op{verb: trim})
		}
	}
	return p
}

func TestEveryInterleavingOfRandomPrograms(t *testing.T) {
	total, count := 0, *programs
	if testing.Short() {
		count /= 8
	}
	for seed := range uint64(count) {
		r := rand.New(rand.NewPCG(seed, 0))
		// A budget of six messages is the smallest with base windows.
		budget := []int64{1, 1, 1, 2, 6}[r.IntN(5)] * EnvelopeCost
		states, err := newModelOfJobs(randomProgram(r), budget, []int{1, 99, 99}[r.IntN(3)], []int32{0, 0, 0, 1}[r.IntN(4)]).check()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		total += states
	}
	t.Logf("%d programs, %d states", count, total)
}

// Rank 0 is of another job than the receiver, or both senders are. The budget gives a base window of one message.
func TestEveryInterleavingWithAnotherJob(t *testing.T) {
	for name, p := range hardCases {
		for split := int32(1); split < ranks; split++ {
			if _, err := newModelOfJobs(p, 2*(ranks-int64(split))*EnvelopeCost, 99, split).check(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestStateComesOnFirstContact(t *testing.T) {
	const size, stranger = 1 << 30, 1<<30 + 5
	m := newModel(program{}, 0, 99)
	f := New(size, 2*size*EnvelopeCost, &m.pools[0], &slab.Memory{Heap: true}, modelWire{m, 0})
	for _, id := range []int32{0, size - 1, stranger} {
		_, found := f.Probe(match.Key{Source: id})
		if f.Pump(id); found || f.Contacted(id) || f.Starving(id) || f.Backlogged(id) || f.Owes(id) || f.MatchMark(id) != 0 {
			t.Errorf("peer %d has a past", id)
		}
	}
	if f.Trim() || f.Offering() || len(f.accounts.All()) != 0 {
		t.Errorf("queries made %d accounts", len(f.accounts.All()))
	}
	if own, other := f.Account(size-1).AdmitsShort(EnvelopeCost), f.Account(stranger).AdmitsShort(EnvelopeCost); !own || other {
		t.Errorf("has a base window: a rank of this job %t, one of another %t", own, other)
	}
}

func TestTheChecksNoticeABrokenProtocol(t *testing.T) {
	for name, c := range map[string]struct {
		program, want string
		tamper        tamper
	}{
		"any offer passes for the oldest of its context": {"any tag first", "overtaking", func(_ *Flow, _ peer.ID, fr frame, handle func(frame)) {
			fr.form |= First
			handle(fr)
		}},
		"a message that is taken has no successor": {"same tag", "deadlock", func(f *Flow, from peer.ID, fr frame, handle func(frame)) {
			if o := &f.Account(from).out; fr.signal.Kind == Taken {
				defer func(wants wantFilter) { o.wants = wants }(o.wants)
				o.wants = 0
			}
			handle(fr)
		}},
		"a sender forgets what is wanted": {"last first", "deadlock", func(f *Flow, from peer.ID, fr frame, handle func(frame)) {
			handle(fr)
			f.Account(from).out.wants = 0
		}},
		"returned credit does not reach the pool": {"credit follows", "lost credit", func(_ *Flow, _ peer.ID, fr frame, handle func(frame)) {
			if fr.signal.Kind != Return {
				handle(fr)
			}
		}},
		"a probe keeps a message that has left": {"probe twice", "a probe reported", func(f *Flow, _ peer.ID, fr frame, handle func(frame)) {
			before, results := maps.Clone(f.probes), f.probeResults
			if handle(fr); f.probeResults < results {
				f.probes, f.probeResults = before, results
			}
		}},
	} {
		m := newModel(hardCases[c.program], EnvelopeCost, 99)
		m.tamper = c.tamper
		if _, err := m.check(); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestTheSmallestBudgetIsTheOneThatSettingsAllow(t *testing.T) {
	if _, err := params.FromEnviron([]string{"SLUICE_BUDGET=" + params.FormatSize(MinimumBudget)}); err != nil {
		t.Error(err)
	}
	if _, err := params.FromEnviron([]string{"SLUICE_BUDGET=" + params.FormatSize(MinimumBudget-1)}); err == nil {
		t.Error("a budget below the minimum was accepted")
	}
}
