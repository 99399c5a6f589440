package job

import (
	"path/filepath"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// Ranks leave once the fence is over, so a report must have reached rank 0 before.
func TestNoRankIsDialledOnceItIsInTheFence(t *testing.T) {
	const ranks = 8
	settings := params.Default()
	settings.Report = filepath.Join(t.TempDir(), "report.json") // every rank sends its part to rank 0
	members, err := spied(eachAlone(ranks), settings)
	if err != nil {
		t.Fatal(err)
	}
	first, fence := members[0], members[0].fence
	first.fence = func() error {
		if n := connections(first); n != ranks-1 {
			t.Errorf("rank 0 went into the fence when %d of %d ranks had reached it", n, ranks-1)
		}
		return fence()
	}
	each(t, members, func(*Member) error { return nil })
}
