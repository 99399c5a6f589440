package job

import (
	"fmt"
	"os"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// tellTuner gives "sluice tune" this rank's time between Init and Finalize, its peak resident bytes, and what it met.
// Standard error carries them, because it reaches the launcher from any host.
func (m *Member) tellTuner() {
	if os.Getenv(params.TrialName) != "" {
		took, s := time.Since(m.began), m.Engine.Stats()
		fmt.Fprintf(os.Stderr, "\n%s %d %d %d %t %t\n", params.TrialName, m.Engine.Rank(), took.Nanoseconds(), peakResident(),
			s.Staged.Messages+s.Attached.Messages > 0, s.CreditStall > 0)
	}
}
