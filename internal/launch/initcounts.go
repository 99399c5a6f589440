package launch

// initCounts finds a rank that has exited without calling Init while others wait for it there. A rank may be a script
// that runs several MPI programs in turn, so it counts calls of Init.
type initCounts struct {
	MostInits int // by any rank

	Exited                  bool // some rank has exited
	ExitedRank, ExitedInits int  // of the ranks that have, one with the fewest calls, and how many
}

// merge adds what is known of other ranks, and reports whether it was news.
func (a *initCounts) merge(other initCounts) bool {
	before := *a
	a.MostInits = max(a.MostInits, other.MostInits)
	if other.Exited && (!a.Exited || other.ExitedInits < a.ExitedInits) {
		a.Exited, a.ExitedRank, a.ExitedInits = true, other.ExitedRank, other.ExitedInits
	}
	return *a != before
}

func (a *initCounts) failure() *Failure {
	if !a.Exited || a.ExitedInits >= a.MostInits {
		return nil
	}
	return failf(StatusFailed, "rank %d exited without calling Init, and the other ranks wait for it", a.ExitedRank)
}
