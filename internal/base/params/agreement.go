package params

import (
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// Agreed spells out, in one line, the settings that all ranks must share. None of their values has a space.
func Agreed(s *Settings) string {
	var entries []string
	for _, d := range Declarations() {
		if d.Agreed {
			entries = append(entries, d.Name+"="+d.Spell(s))
		}
	}
	return strings.Join(entries, " ")
}

// CheckAgreed compares what Agreed gave on two ranks. Its error is of class fault.Setting, and names what differs.
func CheckAgreed(rank int, mine string, other int, theirs string) error {
	if mine == theirs {
		return nil
	}
	only := func(these, notThose string) string {
		those := strings.Fields(notThose)
		return strings.Join(slices.DeleteFunc(strings.Fields(these), func(entry string) bool { return slices.Contains(those, entry) }), " ")
	}
	return fault.New(fault.Setting, "rank %d has %s, but rank %d has %s; all ranks need the same", rank, only(mine, theirs), other, only(theirs, mine))
}
