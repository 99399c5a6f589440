package face

import (
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/comm/info"
)

// given may be called on nil.
func (i *Info) given() *info.Hints {
	if i == nil {
		return nil
	}
	return &i.Hints
}

// openingHints lays the file that ROMIO_HINTS names over the program's hints. Only rank 0's hints count.
func openingHints(c *Comm, given *Info) *info.Hints {
	var hints info.Hints
	if given != nil {
		hints.Merge(&given.Hints)
	}
	if c.Rank() != 0 {
		return &hints
	}
	for _, variable := range environ() {
		if path, ok := strings.CutPrefix(variable, "ROMIO_HINTS="); ok {
			text, _ := os.ReadFile(path) // like any hint, it may go unused
			readHints(&hints, string(text))
		}
	}
	return &hints
}

// readHints takes a key and a value from each line. Of two lines with one key, the first counts.
func readHints(hints *info.Hints, text string) {
	for _, line := range slices.Backward(strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n")) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) == 2 {
			hints.Set(strings.ToLower(words[0]), words[1])
		}
	}
}
