package tune

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// A Result is the outcome of a search.
type Result struct {
	*search
	chosen *candidate
	tested *candidate // in the final comparison; nil if there was none
	ratio  estimate   // of its time to the starting settings'
}

func (r *Result) gains() bool { return r.ratio.high < 1 && r.ratio.median <= 1-leastGain }

func mebibytes(bytes int) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/params.MiB) }

// Verdict says in a few sentences what was found.
func (r *Result) Verdict() []string {
	start := "the starting settings"
	if s, _ := r.settingsWith(nil); s == params.Default() {
		start = "the defaults"
	}
	evidence := fmt.Sprintf("median of %d pairs of runs, too few to tell", r.ratio.samples)
	if !math.IsInf(r.ratio.high, 1) {
		evidence = fmt.Sprintf("median of %d pairs of runs; %+.1f%% to %+.1f%% at %.0f%% confidence",
			r.ratio.samples, 100*(r.ratio.low-1), 100*(r.ratio.high-1), 100*(1-2*doubt))
	}
	change := fmt.Sprintf("%+.1f%% (%s)", 100*(r.ratio.median-1), evidence)
	memory := fmt.Sprintf("The largest rank peaks at %s, against %s with %s.", mebibytes(r.chosen.memory), mebibytes(r.start.memory), start)
	switch {
	case r.chosen == r.start:
		verdict := []string{fmt.Sprintf("Keep %s: no candidate was faster by more than the noise.", start)}
		if r.tested != nil && r.tested.dropped == nil && r.fits(r.tested) {
			verdict = append(verdict, fmt.Sprintf("The closest, %s, changed the time by %s.", r.tested, change))
		}
		return append(verdict, fmt.Sprintf("The largest rank peaks at %s.", mebibytes(r.start.memory)))
	case r.tested != nil && r.gains():
		return []string{fmt.Sprintf("%s is faster than %s.", r.chosen, start), "The time changes by " + change + ".", memory}
	}
	cost := "Its time was not checked against the noise."
	if r.tested != nil && r.ratio.low > 1 {
		cost = "It is slower: the time changes by " + change + "."
	} else if r.tested != nil {
		cost = "The change in time is within the noise: " + change + "."
	}
	return []string{fmt.Sprintf("%s stays under the cap of %s, which %s exceed.", r.chosen, params.FormatSize(r.MemoryCap), start), cost, memory}
}

// Overridden returns the chosen settings that the environment would override, if the file were used in it.
func (r *Result) Overridden() (names []string) {
	for _, entry := range r.chosen.entries {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(r.Start.Given[name], func(a params.Assignment) bool { return a.Origin == params.FromEnvironment }) {
			names = append(names, name)
		}
	}
	return names
}

// byline starts the second line of a file.
const byline = "Written by: "

// Wrote reports whether File made the file at path.
func Wrote(path string) bool {
	want := params.FileHeader() + "\n# " + byline
	start := make([]byte, len(want))
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.ReadFull(file, start) // a shorter file differs
	}
	return string(start) == want
}

// quoted spells a command so that a reader sees its words.
func quoted(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\$`;&|<>()*?#") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// File returns a parameter file with the chosen settings and the evidence. command is how the search was asked for.
func (r *Result) File(command []string) string {
	var text strings.Builder
	comment := func(format string, args ...any) {
		line := strings.Join(strings.FieldsFunc(fmt.Sprintf(format, args...), func(r rune) bool { return r < ' ' }), " ")
		text.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	text.WriteString(params.FileHeader() + "\n")
	comment("%s%s", byline, quoted(command))
	comment("%d runs of %d ranks, in %v.", r.runs, r.Ranks, r.spent.Round(time.Second))
	comment("")
	for _, sentence := range r.Verdict() {
		comment("%s", sentence)
	}
	settings, _ := r.settingsWith(r.chosen.entries)
	defaults := params.Default()
	for _, d := range params.Declarations() {
		isChosen := slices.ContainsFunc(r.chosen.entries, func(entry string) bool { return strings.HasPrefix(entry, d.Name+"=") })
		if value := d.Spell(&settings); isChosen || value != d.Spell(&defaults) {
			text.WriteString("\n")
			comment("%s", d.Help)
			if !isChosen {
				comment("Kept from the starting settings.")
			}
			text.WriteString(params.FileLine(d.Name, value) + "\n")
		}
	}
	text.WriteString("\n")
	comment("Every candidate. These figures picked the one to check, and are no proof by themselves.")
	comment("%4s %10s %8s %11s", "runs", "time", "change", "memory")
	ranked := r.ranked(r.all)
	for _, c := range ranked {
		took := seconds(median(c.times)).Round(10 * time.Microsecond)
		comment("%4d %10v %+7.1f%% %11s  %s", len(c.times), took, 100*(median(c.ratios)-1), mebibytes(c.memory), c)
	}
	for _, c := range r.all {
		if c.dropped != nil {
			reason, _, _ := strings.Cut(c.dropped.Error(), "\n")
			comment("Dropped: %s: %s", c, reason)
		} else if !slices.Contains(ranked, c) {
			comment("Not tried, for lack of time: %s", c)
		}
	}
	return text.String()
}

// Failures returns a sentence for each candidate under which the program failed, or took far too long.
func (r *Result) Failures() (sentences []string) {
	for _, c := range r.all {
		if c.dropped != nil {
			sentences = append(sentences, fmt.Sprintf("with %s, %v", c, c.dropped))
		}
	}
	return sentences
}
