package bench

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

const (
	// dropRatio is the share of the best bandwidth before it under which a size counts as a drop.
	dropRatio = 0.85
	// Memory explains a drop if it accounts for the first share of it, and a part if for the second.
	explainsAll, explainsPart = 0.75, 0.25
)

// Drops returns a sentence for each size at which a bandwidth falls by more than its noise.
func (t *Table) Drops(s *params.Settings) (notes []string) {
	for _, c := range t.Columns {
		if c.reference == 0 {
			continue
		}
		peak := 0
		for row := range t.Sizes {
			switch {
			case c.figure(row) >= c.figure(peak):
				peak = row
			case c.figure(row) < dropRatio*c.figure(peak) && c.quartile(row, 3) < c.quartile(peak, 1):
				notes = append(notes, t.describeDrop(&c, peak, row, s))
				peak = row
			}
		}
	}
	return notes
}

func spell(size int) string {
	if size%params.KiB != 0 || size == 0 {
		return fmt.Sprint(size, " bytes")
	}
	return params.FormatSize(size)
}

func (t *Table) describeDrop(c *Column, from, to int, s *params.Settings) string {
	memory := &t.Columns[c.reference]
	fall := func(c *Column) float64 { return 1 - c.figure(to)/c.figure(from) }
	extraTime := func(c *Column) float64 { return 1/c.figure(to) - 1/c.figure(from) }
	// Times for a byte add up, and rates do not: a copy that halves its speed means nothing beside a slow network.
	const copiesPerMessage = 2
	share := copiesPerMessage * extraTime(memory) / extraTime(c)

	what := "Bandwidth"
	if c.Heading != t.Columns[0].Heading {
		what = "Cold bandwidth"
	}
	text := fmt.Sprintf("%s drops by %.0f%% at %s, from %.0f MB/s at %s. ",
		what, 100*fall(c), spell(t.Sizes[to]), c.figure(from), spell(t.Sizes[from]))
	plain := fmt.Sprintf("a plain copy goes from %.0f to %.0f MB/s.", memory.figure(from), memory.figure(to))
	switch {
	case share >= explainsAll:
		return text + "The machine's memory explains it: " + plain
	case share >= explainsPart:
		text += "The machine's memory explains a part: " + plain
	default:
		text += "The machine's memory does not explain it: " + plain
	}
	crosses := func(limit int) bool { return t.Sizes[from] <= limit && limit < t.Sizes[to] }
	switch {
	case crosses(s.LongestEager()):
		text += " Messages above " + spell(s.LongestEager()) + " wait for their receive; see SLUICE_EAGER_LIMIT."
	case crosses(s.ChunkSize):
		text += " Messages above " + spell(s.ChunkSize) + " are copied in pieces; see SLUICE_CHUNK_SIZE."
	}
	return text
}
