package tune

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// A candidate is a change to the starting settings, with what was measured of it.
type candidate struct {
	entries []string // SLUICE_NAME=value; none for the starting settings themselves
	parts   int      // how many simple candidates it combines

	times   []float64 // seconds
	ratios  []float64 // of its time to that of the starting settings in the same round
	memory  int       // the most of any rank in any run
	dropped error
}

func (c *candidate) String() string {
	if len(c.entries) == 0 {
		return "the starting settings"
	}
	return strings.Join(c.entries, " ")
}

// changes lists what is worth trying after a first run, the most promising first. Each needless one is a chance for noise to win.
func (j *Job) changes(first Outcome) [][]string {
	var lean, pressing, local, remote []string
	if j.MemoryCap > 0 {
		lean = []string{
			"LANES=0 COPY=attach", "LANE_SIZE=32KiB STAGING_SIZE=64KiB", "BUDGET=1MiB",
			"LANES=0 COPY=attach BUDGET=64KiB INBOX_SIZE=16KiB STAGING_SIZE=64KiB EAGER_LIMIT=2KiB",
		}
	}
	eager := func(limit int) string { return strings.Join(params.ForEagerLimit(limit), " ") }
	if first.Starved {
		pressing = []string{"BUDGET=64MiB"}
	}
	networked := j.SeveralHosts || !j.Start.Settings.Uses("shm")
	if first.Long || networked {
		pressing = append(pressing, eager(128*params.KiB), eager(32*params.KiB), "CHUNK_SIZE=64KiB", "CHUNK_SIZE=1MiB")
	}
	if j.Start.Settings.Uses("shm") {
		local = []string{"COPY=attach", "COPY=staging", "LANE_SIZE=64KiB", "LANE_SIZE=1MiB"} // collectives copy too
		if first.Long {
			local = append(local, "STAGING_SIZE=2MiB")
		}
		if j.Ranks > j.Start.Settings.Lanes+1 {
			local = append(local, "LANES=32")
		}
	}
	if networked {
		remote = []string{"WINDOW=256KiB", "WINDOW=8MiB"}
	}
	rest := []string{eager(2 * params.KiB), "SPIN=50us", "SPIN=50ms"}
	if j.Ranks > 2 && j.Start.Settings.Algorithms == "" {
		rest = append(rest, "ALGORITHMS=alltoall=bruck", "ALGORITHMS=alltoall=pairwise")
	}
	var changes [][]string
	for _, change := range slices.Concat(lean, pressing, remote, local, rest) {
		var entries []string
		for entry := range strings.FieldsSeq(change) {
			entries = append(entries, "SLUICE_"+strings.TrimPrefix(entry, "SLUICE_"))
		}
		changes = append(changes, entries)
	}
	return append(j.undoings(), changes...)
}

// undoings returns the changes that put the starting settings back to their defaults, all at once and each alone.
func (j *Job) undoings() (changes [][]string) {
	var all []string
	for _, name := range []string{"BUDGET", "EAGER_LIMIT", "CHUNK_SIZE", "COPY", "INBOX_SIZE", "LANE_SIZE", "LANES", "STAGING_SIZE", "SPIN", "WINDOW"} {
		if d, _ := params.Lookup("SLUICE_" + name); j.Start.Origin(d.Name) != params.FromDefault {
			entry := d.Name + "=" + d.Default
			all, changes = append(all, entry), append(changes, []string{entry})
		}
	}
	return append([][]string{all}, changes...)
}

// settingsWith returns the starting settings with a change, unless that is invalid or would clip its own eager limit.
func (j *Job) settingsWith(entries []string) (s params.Settings, valid bool) {
	loaded, err := params.Load(j.Start.Handover(), entries)
	if err != nil {
		return s, false
	}
	s = loaded.Settings
	setsLimit := loaded.Origin("SLUICE_EAGER_LIMIT") == params.FromCommandLine
	return s, !setsLimit || s.LongestEager() == s.EagerLimit
}

// add makes a candidate of a change, unless an earlier one has the same settings.
func (s *search) add(entries []string, parts int) *candidate {
	settings, valid := s.settingsWith(entries)
	if !valid || s.seen[settings] {
		return nil
	}
	s.seen[settings] = true
	c := &candidate{entries: entries, parts: parts}
	s.all = append(s.all, c)
	return c
}

// combine joins the best candidates that set different names. Each must have beaten the start in three rounds
// of four, or save memory that is lacking; or it would ride along on the others' gain.
func (s *search) combine(ranked []*candidate) (combined []*candidate) {
	const mostParts, leastSaving = 3, 0.05
	name := func(entry string) string { name, _, _ := strings.Cut(entry, "="); return name }
	var entries []string
	parts := 0
	for _, c := range ranked {
		clashes := slices.ContainsFunc(c.entries, func(entry string) bool {
			return slices.ContainsFunc(entries, func(other string) bool { return name(other) == name(entry) })
		})
		wins := len(slices.DeleteFunc(slices.Clone(c.ratios), func(ratio float64) bool { return ratio >= 1 }))
		speeds := 4*wins >= 3*len(c.ratios) && median(c.ratios) < 1-leastGain
		saves := !s.fits(s.start) && float64(c.memory) < (1-leastSaving)*float64(s.start.memory)
		if clashes || !speeds && !saves || parts == mostParts {
			continue
		}
		entries, parts = slices.Concat(entries, c.entries), parts+1
		if c := s.add(entries, parts); c != nil {
			combined = append(combined, c)
		}
	}
	return combined
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
