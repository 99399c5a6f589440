package tune

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// tailLines is how much of a run's output is kept, to show if it fails.
const tailLines = 12

// ErrSilent is for a run that succeeded, but in which no rank told its time.
var ErrSilent = errors.New("no rank told its time; the program must call Init and Finalize of Sluice, and keep its standard error")

// ReadOutput reads a job's output to its end. It returns what the ranks told of themselves, and the last other lines.
// A script may run several MPI programs in turn, so times add up.
func ReadOutput(output io.Reader) (outcome Outcome, tail string) {
	var last []string
	lines := bufio.NewReader(output)
	for {
		line, _, err := lines.ReadLine() // a long line comes in pieces
		if err != nil {
			return outcome, strings.Join(last, "\n")
		}
		var rank, memory int
		var took time.Duration
		var long, starved bool
		_, figures, isTold := bytes.Cut(line, []byte(params.TrialName+" "))
		if isTold {
			_, err = fmt.Sscan(string(figures), &rank, &took, &memory, &long, &starved)
		}
		switch {
		case isTold && err == nil:
			outcome.Long, outcome.Starved = outcome.Long || long, outcome.Starved || starved
			if outcome.Memory = max(outcome.Memory, memory); rank == 0 {
				outcome.Time += took
			}
		case len(line) > 0:
			last = append(last[max(0, len(last)+1-tailLines):], string(line))
		}
	}
}
