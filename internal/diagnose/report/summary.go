package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Title names the job.
func (r *Report) Title() string {
	title := cmp.Or(r.Program, "A job")
	hosts := map[string]bool{}
	for i := range r.Ranks {
		hosts[r.Ranks[i].Host] = true
	}
	if len(hosts) == 0 {
		return title
	}
	return fmt.Sprintf("%s: %s on %s, %s", title, Count(r.Size, "rank"), Count(len(hosts), "host"), Time(r.Seconds()))
}

// Count spells a number of things.
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// Trouble says how a job failed and what the report therefore lacks. It is empty for a job that did not.
func (r *Report) Trouble() string {
	var sentences []string
	switch {
	case r.Failure != "":
		sentences = append(sentences, "The job failed: "+strings.TrimSuffix(r.Failure, ".")+".")
	case !r.Finished:
		sentences = append(sentences, "The job had not finished when this was written. It is still running, or was killed.")
	}
	if len(r.Ranks) == 0 {
		sentences = append(sentences, "No rank sent any figures.")
	} else if silent := r.Size - len(r.Ranks); silent > 0 {
		sentences = append(sentences, fmt.Sprintf("The figures of %s are missing.", Count(silent, "rank")))
	}
	return strings.Join(sentences, " ")
}

// AllClear stands in for the advice when there is none.
func (r *Report) AllClear() string {
	switch {
	case !r.Finished:
		return "Nothing that was measured calls for another setting."
	case len(r.Settings) > 0:
		return "The settings are right: nothing that was measured calls for a change."
	}
	return "The defaults are right: nothing that was measured calls for a change."
}

// SettingLines returns the settings that differ from their defaults, in order.
func (r *Report) SettingLines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		lines = append(lines, name+"="+r.Settings[name])
	}
	return lines
}

// A Fact is a headline figure.
type Fact struct{ Name, Value string }

// Facts returns the headline figures.
func (r *Report) Facts() []Fact {
	if len(r.Ranks) == 0 {
		return nil
	}
	traffic, commonest, hidden := r.Traffic(), "none", "no long messages"
	if sizes := r.Sizes(); traffic.Messages > 0 {
		s := slices.MaxFunc(sizes, func(a, b Size) int { return cmp.Compare(a.Messages, b.Messages) })
		commonest = fmt.Sprintf("%s (%s)", Bytes(s.Bytes/max(s.Messages, 1)), Percent(ratio(s.Messages, traffic.Messages)))
	}
	if transfer := Sum(r, func(k *Rank) float64 { return k.Transfer }); transfer > 0 {
		hidden = Percent(Sum(r, func(k *Rank) float64 { return k.Hidden })/transfer) + " of " + Time(transfer)
	}
	return []Fact{
		{"Messages", fmt.Sprintf("%d, with %s", traffic.Messages, Bytes(traffic.Bytes))},
		{"Commonest size", commonest},
		{"Peers of a rank", fmt.Sprint("up to ", Most(r, (*Rank).Degree))},
		{"Sends outstanding", fmt.Sprint("up to ", uint64(1)<<len(r.Outstanding())/2)},
		{"Time waiting", Percent(r.Share(Sum(r, func(k *Rank) float64 { return k.Waited })))},
		{"Transfer time hidden", hidden},
		{"Library memory", fmt.Sprintf("up to %s a rank", Bytes(Most(r, (*Rank).PeakMemory)))},
		{"Messages held", fmt.Sprintf("up to %s a rank", Bytes(Most(r, func(k *Rank) int64 { return k.PeakHeld })))},
	}
}

// Summary returns the report for a terminal.
func (r *Report) Summary() string {
	const shown = 5
	var text strings.Builder
	say := func(format string, values ...any) { fmt.Fprintf(&text, format+"\n", values...) }
	say("%s", r.Title())
	if trouble := r.Trouble(); trouble != "" {
		say("\n%s\n%s", trouble, strings.TrimSuffix(r.Picture, "\n"))
	}
	if len(r.Advice) == 0 {
		say("\n%s", r.AllClear())
	}
	for _, a := range r.Advice {
		say("\n%s\n  %s\n  %s", a.Finding, a.Evidence, a.Remedy)
		for _, line := range a.Set {
			say("      %s", line)
		}
	}
	say("")
	for _, f := range r.Facts() {
		say("%-22s%s", f.Name, f.Value)
	}
	list := func(title string, lines []string) {
		for _, line := range lines {
			say("%-22s%s", title, line)
			title = ""
		}
	}
	var calls, delays []string
	for _, c := range first(r.Calls(), shown) {
		calls = append(calls, fmt.Sprintf("%-9s%v", Time(c.Seconds), c.Site))
	}
	for _, d := range first(r.Delays(), shown) {
		delays = append(delays, fmt.Sprintf("%-9srank %d", Time(d.Seconds), d.Rank))
	}
	list("Waiting in", calls)
	list("Waiting for", delays)
	list("Settings", r.SettingLines())
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' {
			return unicode.ReplacementChar
		}
		return c
	}, text.String())
}

func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }
