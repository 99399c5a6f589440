// Package random makes seeded random programs of point-to-point calls, runs them, and checks what
// happened against a naive model of MPI's matching rules.
package random

import (
	"math/rand/v2"

	"github.com/sluice-mpi/sluice/mpi"
)

const (
	communicators = 2
	commonTags    = 3 // higher tags are each used by one blocking send
	idSize        = 4 // every message starts with its number
	longest       = 50_000
)

// A Program is one list of steps, of which each rank takes its own in order. A step blocks only on
// what earlier steps of the list guarantee, so the program finishes however its wildcards match. A safe
// one does so even if no send is buffered.
type Program struct {
	ranks    int
	safe     bool
	steps    []step
	messages []message // in the order of their steps
}

// Ranks here are those of the world, whatever the communicator.
type message struct {
	comm, source, dest, tag, size int
	synchronous, mayCancel        bool
	step                          int
}

// A pattern is what a receive or a probe asks for.
type pattern struct{ comm, source, dest, tag int }

func (p pattern) matches(m message) bool {
	return p.comm == m.comm && p.dest == m.dest &&
		(p.source == mpi.AnySource || p.source == m.source) && (p.tag == mpi.AnyTag || p.tag == m.tag)
}

type action int

const (
	startSend action = iota
	blockingSend
	cancelSend
	testSend
	finishSend // waits for a standard one if the program is unsafe, and tests it otherwise
	startReceive
	keptReceive // is not cancelled, since a blocking send counts on it
	cancelReceive
	finishReceive // waits for it if that is safe, and tests it otherwise
	receive       // the same for a new one
	finishAll     // waits at once for all for which that is safe
	probe         // blocks if that is safe
	matchedProbe
)

type step struct {
	rank    int
	action  action
	message int
	pattern pattern
	room    int // of a receive's buffer
	choice  int // picks among the requests that are open by then
}

// Generate returns the seed's program.
func Generate(seed uint64, ranks int, safe bool) *Program {
	const steps = 300
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), Program: Program{ranks: ranks, safe: safe}}
	g.wildcards = max(0, g.Float64()*0.8-0.2)
	for len(g.steps) < steps {
		// Phases that mostly send or mostly receive make both kinds of queue deep.
		sending := g.Float64()
		for range 1 + g.IntN(steps/3) {
			switch {
			case g.IntN(40) == 0:
				g.addWindow()
			case g.Float64() < sending:
				g.addSendStep()
			default:
				g.addReceiveStep()
			}
		}
	}
	return &g.Program
}

type generator struct {
	*rand.Rand
	Program
	wildcards float64
}

// receiver favours rank 0, so that senders compete.
func (g *generator) receiver() int { return g.IntN(2) * g.IntN(g.ranks) }

func (g *generator) size() int {
	return idSize + g.IntN([]int{40, 40, 40, 300, 3000, longest - idSize}[g.IntN(6)])
}

func (g *generator) addSendStep() {
	m := message{comm: g.IntN(communicators), source: g.IntN(g.ranks), dest: g.receiver(), tag: g.IntN(commonTags),
		size: g.size(), synchronous: g.IntN(4) == 0}
	s := step{rank: m.source, message: len(g.messages), choice: g.Int()}
	switch roll := g.IntN(14); roll {
	case 0, 1, 2:
		s.action = []action{cancelSend, testSend, finishSend}[roll]
		g.steps = append(g.steps, s)
		return
	case 3:
		if s.action = blockingSend; !g.safe && !m.synchronous {
			break
		}
		m.tag = commonTags + len(g.messages)
		g.steps = append(g.steps, step{rank: m.dest, action: keptReceive, room: longest, pattern: pattern{m.comm, m.source, m.dest, m.tag}})
	default:
		s.action, m.mayCancel = startSend, g.IntN(5) == 0
	}
	m.step = len(g.steps)
	g.steps, g.messages = append(g.steps, s), append(g.messages, m)
}

// addWindow adds a run of receives, the short messages for them, and one wait: what programs mostly do.
func (g *generator) addWindow() {
	m := message{comm: g.IntN(communicators), source: g.IntN(g.ranks), dest: g.IntN(g.ranks), tag: g.IntN(commonTags)}
	length := 1 + g.IntN(12)
	for range length {
		g.steps = append(g.steps, step{rank: m.dest, action: startReceive, room: longest, pattern: pattern{m.comm, m.source, m.dest, m.tag}})
	}
	for range length {
		m.size, m.step = idSize+g.IntN(40), len(g.steps)
		g.steps = append(g.steps, step{rank: m.source, action: startSend, message: len(g.messages)})
		g.messages = append(g.messages, m)
	}
	g.steps = append(g.steps, step{rank: m.dest, action: finishAll})
}

func (g *generator) addReceiveStep() {
	p := pattern{g.IntN(communicators), g.IntN(g.ranks), g.receiver(), g.IntN(commonTags)}
	if g.Float64() < g.wildcards {
		p.source = mpi.AnySource
	}
	if g.Float64() < g.wildcards {
		p.tag = mpi.AnyTag
	}
	s := step{rank: p.dest, pattern: p, room: longest, choice: g.Int()}
	if g.IntN(10) == 0 {
		s.room = g.size()
	}
	actions := []action{startReceive, startReceive, receive, receive, receive, finishReceive, finishAll, cancelReceive, probe, matchedProbe}
	s.action = actions[g.IntN(len(actions))]
	g.steps = append(g.steps, s)
}
