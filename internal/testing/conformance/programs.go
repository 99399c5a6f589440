package conformance

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/testing/conformance/random"
	"github.com/sluice-mpi/sluice/mpi"
)

var programCases = []Case{
	{Name: "random programs, 2 ranks", Ranks: 2, MayWarn: true, Run: randomPrograms},
	{Name: "random programs, 4 ranks", Ranks: 4, MayWarn: true, Run: randomPrograms},
}

// The safe programs come first, since they check that the budget has never stretched.
func randomPrograms(r *Rank) {
	const each = 4
	for i := range uint64(2 * each) {
		must(RunProgram(r.Comm, r.Seed*2*each+i, i < each))
	}
}

// RunProgram runs the seed's random program on every rank, and checks it against the model.
func RunProgram(world *mpi.Comm, seed uint64, safe bool) error {
	history, err := random.Generate(seed, world.Size(), safe).Run(world)
	if err == nil {
		err = history.Check()
	}
	if err != nil {
		return fmt.Errorf("program %d: %w", seed, err)
	}
	return nil
}
