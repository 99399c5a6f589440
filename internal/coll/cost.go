package coll

import "math"

// An algorithm writes the schedule of a call, and estimates its time.
type algorithm struct {
	name    string
	inArena bool                     // it needs the team's arena
	cost    func(b *builder) float64 // in nanoseconds, the same on every rank; never if it cannot serve
	build   func(b *builder)

	spansHosts bool // it needs a placement, and its cost includes the network
	// footprint, for those that span hosts and use scratch memory, is the most that they need for each
	// byte of a piece. It is the same on every rank.
	footprint func(b *builder) int
}

// The model's prices, in nanoseconds. They are round figures for a current server: only their ratios
// matter, and only near the points where two algorithms cost about the same anyway.
const (
	lineCost    = 50   // a cache line moves between cores
	messageCost = 250  // a rank sends one message and receives one
	stepCost    = 15   // a copy or a combination starts
	switchCost  = 3000 // a core changes ranks, and refills its caches
	callCost    = 1500 // the kernel finds and pins another rank's pages
	copyCost    = 0.05 // a byte is copied or combined
	attachCost  = 0.12 // a byte is copied by the kernel
	stageCost   = 1000 // a pipeline between cores fills and drains
	// lockstepCost is charged when all ranks of a rooted collective wait, although some could have returned.
	lockstepCost = 500
)

// clearlyLess gives a tie to the earlier algorithm on every rank. On arm64 the compiler fuses products and sums, so
// the last bits of a price depend on the processor.
const clearlyLess = 1 - 1e-9

// lastResort is the price of an algorithm that is to run only if it is forced.
const lastResort = math.MaxFloat64

var never = math.Inf(1)

// nothing is the algorithm of a call that moves no data.
var nothing = algorithm{name: "nothing", build: func(*builder) {}}

// choose returns the forced algorithm if it can serve the call, and otherwise the cheapest other than except.
func (b *builder) choose(forced, except *algorithm) *algorithm {
	candidates := algorithms[b.kind]
	switch {
	case b.inter():
		return &interExchange
	case b.bytes == 0 && b.kind != barrier && (kinds[b.kind].regular || b.kind.reduces()):
		return &nothing
	case len(candidates) == 1 || b.size == 1:
		return candidates[0]
	}
	best, least := candidates[0], never
	for _, a := range candidates {
		if a == except {
			continue
		}
		cost := b.price(a)
		if a == forced && cost < never {
			return a
		}
		if cost < least*clearlyLess {
			best, least = a, cost
		}
	}
	return best
}

// estimate prices a schedule in which ranks wait for each other hops times in a row, the longest chain
// of work takes path, and the average rank works for mean. Ranks that share a core take turns, both to
// work and to notice that a wait is over.
func (b *builder) estimate(hops int, path, mean float64) float64 {
	return float64(hops)*(lineCost+switchCost*(b.crowding-1)) + max(path, mean*b.crowding)
}

// evenly prices a schedule in which all ranks do the same work.
func (b *builder) evenly(hops int, work float64) float64 { return b.estimate(hops, work, work) }

// inRounds prices a schedule in an arena. In each round the counter's line visits every rank.
func (b *builder) inRounds(rounds int, path, mean float64) float64 {
	return b.estimate(rounds, path, mean) + float64(rounds*b.size)*lineCost/2 + b.lockstep()
}

func (b *builder) lockstep() float64 {
	if b.kind.rooted() {
		return lockstepCost
	}
	return 0
}

// pieces returns into how many segments piece cuts the call.
func (b *builder) pieces(limit int) int { return max(1, ceilDiv(b.bytes, b.pieceSize(limit))) }

// messages prices sending and receiving. A byte is copied twice, and crosses between cores in small pieces.
func messages(count, bytes int) float64 {
	return float64(count)*messageCost + float64(bytes)*3*copyCost
}

// copies prices local copies and combinations.
func copies(count, bytes int) float64 { return float64(count)*stepCost + float64(bytes)*copyCost }
