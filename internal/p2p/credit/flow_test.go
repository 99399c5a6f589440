package credit

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

var programs = flag.Int("programs", 70, "how many random programs to explore")

const anything = match.Any

// Rank 2 receives. Each of these goes through one of the protocol's hard spots.
var hardCases = map[string]program{
	"last first":       {{{send, 2, 1}, {send, 2, 2}, {send, 2, 3}}, {{send, 2, 1}}, {{receive, 0, 3}, {receive, 0, 2}, {receive, anything, 1}}},
	"wildcard race":    {{{send, 2, 9}, {send, 2, 1}}, {{send, 2, 1}, {send, 2, 1}}, {{receive, anything, 1}, {receive, anything, 1}}},
	"same tag":         {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}}, nil, {{receive, 0, 1}, {receive, 0, 1}}},
	"any tag first":    {{{send, 2, 1}, {send, 2, 2}}, {{send, 2, 9}}, {{receive, 0, 2}, {cancel, 0, 0}, {receive, 0, anything}, {receive, 0, 2}}},
	"probe twice":      {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}}, nil, {{claim, 0, 1}, {probe, anything, 1}, {receive, 0, 1}, {probe, 0, 1}}},
	"cancel a sighted": {{{send, 2, 9}, {send, 2, 1}, {send, 2, 1}, {cancel, 1, 0}}, nil, {{probe, 0, 1}, {claim, anything, 1}}},
	"credit follows":   {{{send, 2, 1}}, {{send, 2, 2}}, {{receive, 0, 1}, {trim, 0, 0}, {trim, 0, 0}, {receive, 1, 2}}},
	"both ways":        {{{send, 1, 1}, {send, 1, 2}, {receive, 1, 2}}, {{send, 0, 1}, {send, 0, 2}, {receive, 0, 2}}, nil},
	"itself":           {{{send, 0, 1}, {send, 0, 2}, {receive, 0, 2}, {receive, anything, anything}}, {{send, 0, 1}}, nil},
}

func TestEveryInterleavingOfTheHardCases(t *testing.T) {
	for name, p := range hardCases {
		for _, room := range []int{1, 99} {
			states, err := check(p, EnvelopeCost, room, 0)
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
				m := newModel(p, 2*ranks*window*EnvelopeCost, room, 0)
				if _, err := m.check(); err != nil || m.spares == 0 {
					t.Errorf("%s: %d messages went on spare credit: %v", name, m.spares, err)
				}
			}
		}
	}
}

// Otherwise a short message would wait for its receive, although the receiver holds nothing.
func TestAStuckSenderNeedNotWaitToBeRepaid(t *testing.T) {
	const window, message = 8 * EnvelopeCost, 1
	m := newModel(program{}, 2*ranks*window, 99, 0)
	f := m.flows[1]
	f.Hold(message, window/2+EnvelopeCost/2)
	f.stick(0)
	if f.Take(message, window/2+EnvelopeCost/2); f.from[0].stuck || f.from[0].owed != 0 {
		t.Errorf("the sender is still owed %d", f.from[0].owed)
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
		states, err := check(randomProgram(r), budget, []int{1, 99, 99}[r.IntN(3)], 0)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		total += states
	}
	t.Logf("%d programs, %d states", count, total)
}

func TestTheChecksNoticeABrokenProtocol(t *testing.T) {
	for _, c := range []struct {
		sabotage      sabotage
		program, want string
	}{
		{takeOutOfOrder, "any tag first", "overtaking"},
		{forgetSuccessor, "same tag", "deadlock"},
		{forgetWants, "last first", "deadlock"},
		{keepReturned, "credit follows", "lost credit"},
		{trustStaleSighting, "probe twice", "a probe reported"},
	} {
		_, err := check(hardCases[c.program], EnvelopeCost, 99, c.sabotage)
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("sabotage %d of %q: got %v, want %q", c.sabotage, c.program, err, c.want)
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
