package callers

import (
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Goroutine is the runtime's number for one.
type Goroutine = string

// Current returns the caller's.
func Current() Goroutine { return goruntime.CurrentID() }

// FreeInProcess tells who could make a new call for a rank that is a Go program. It stops the world for a moment.
func FreeInProcess() Free {
	for _, g := range goruntime.Goroutines() {
		if !tied(g) {
			return freeBy(g, Real)
		}
	}
	return Free{Unseen, "a timer"}
}

// A Lineage tells the goroutines of a rank that shares a test's process from the others.
type Lineage struct {
	First Goroutine          // the one that the rank began as
	Older map[Goroutine]bool // those that existed before it
}

// Existing returns all goroutines. It stops the world for a moment.
func Existing() map[Goroutine]bool {
	existing := map[Goroutine]bool{}
	for _, g := range goruntime.Goroutines() {
		existing[g.ID] = true
	}
	return existing
}

// FreeBeside is FreeInProcess for a rank that shares a test's process. A goroutine that does not descend from the rank's
// first could only wake those that do, as a timer could. One whose descent is lost, because a parent has ended, may be the rank's.
func FreeBeside(rank Lineage) (free Free) {
	all := goruntime.Goroutines()
	parents := make(map[Goroutine]Goroutine, len(all))
	for _, g := range all {
		parents[g.ID] = g.Parent
	}
	for _, g := range all {
		if tied(g) {
			continue
		}
		ancestor, alive := g.ID, true
		for alive && ancestor != rank.First && !rank.Older[ancestor] {
			ancestor, alive = parents[ancestor]
		}
		if !rank.Older[ancestor] {
			return freeBy(g, Real)
		}
		free = freeBy(g, Unseen)
	}
	return free
}

func freeBy(g goruntime.Goroutine, doubt Doubt) Free {
	return Free{doubt, "the goroutine of " + strings.TrimPrefix(g.Functions[len(g.Functions)-1], module)}
}

// tied reports whether a goroutine can do nothing for the program until an MPI call returns. One that receives from
// a channel is not, since the channel may be a timer's.
func tied(g goruntime.Goroutine) bool {
	if len(g.Functions) == 0 {
		return true
	}
	runs := func(function string) bool { return slices.Contains(g.Functions, module+"internal/"+function) }
	waits := func(state string) bool { return strings.HasPrefix(g.State, state) }
	switch innermost, outermost := g.Functions[0], g.Functions[len(g.Functions)-1]; {
	case runs("p2p/progress.(*Core).poll"), runs("p2p/progress.(*Core).park"), runs("diagnose/monitor.(*Monitor).look"):
		return true
	case serves(outermost), serves(g.Creator), strings.HasPrefix(outermost, "os/signal."):
		return true
	case slices.ContainsFunc([]string{"sync.WaitGroup.Wait", "sync.Mutex.Lock", "sync.RWMutex.", "sync.Cond.Wait", "chan send", "select (no cases)"}, waits):
		return !slices.ContainsFunc(g.Functions, withinCall)
	default:
		return waits("chan receive") && strings.HasPrefix(innermost, "testing.")
	}
}

// withinCall reports whether a function is part of an MPI call, whose waits the library's own goroutines may end.
func withinCall(function string) bool {
	return serves(function) || strings.HasPrefix(function, module+"internal/file.")
}

// serves reports whether a function belongs to the parts of the library that only move frames and answer questions.
func serves(function string) bool {
	name, ours := strings.CutPrefix(function, module+"internal/")
	return ours && slices.ContainsFunc([]string{
		"launch/boot.", "launch/job.", "launch/pmi.", "p2p/", "diagnose/monitor.", "diagnose/status.", "diagnose/waits.", "transport/",
	}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
