package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// results holds every run's figures. A figure that is missing reads as NaN.
type results struct {
	contestants, figures []string // in order of first appearance
	runs                 map[cell][]float64
}

type cell struct{ who, figure string }

func (r *results) add(who, figure string, value float64) {
	if !slices.Contains(r.contestants, who) {
		r.contestants = append(r.contestants, who)
	}
	if !slices.Contains(r.figures, figure) {
		r.figures = append(r.figures, figure)
	}
	if r.runs == nil {
		r.runs = map[cell][]float64{}
	}
	r.runs[cell{who, figure}] = append(r.runs[cell{who, figure}], value)
}

func (r *results) drop(who string) {
	r.contestants = slices.DeleteFunc(r.contestants, func(other string) bool { return other == who })
	for _, figure := range r.figures {
		delete(r.runs, cell{who, figure})
	}
}

func (r *results) median(who, figure string) float64 {
	runs := slices.Sorted(slices.Values(r.runs[cell{who, figure}]))
	if len(runs) == 0 {
		return math.NaN()
	}
	return (runs[(len(runs)-1)/2] + runs[len(runs)/2]) / 2
}

var higherIsBetter = regexp.MustCompile(`^(mb_per_s|million_per_s|hidden_percent)`)

// beats is false if either value is missing.
func beats(figure string, value, other float64) bool {
	if higherIsBetter.MatchString(figure) {
		return value > other
	}
	return value < other
}

// best returns the best of the rivals' figures, and whose it is.
func (r *results) best(figure string, rivals ...string) (best float64, whose string) {
	best = math.NaN()
	for _, rival := range rivals {
		if value := r.median(rival, figure); beats(figure, value, best) || math.IsNaN(best) && !math.IsNaN(value) {
			best, whose = value, rival
		}
	}
	return best, whose
}

// ratio divides a contestant's figure by the best of the rivals'.
func (r *results) ratio(who, figure string, rivals ...string) float64 {
	best, _ := r.best(figure, rivals...)
	if best <= 0 {
		return math.NaN()
	}
	return r.median(who, figure) / best
}

// loses tells whether a peer has a better figure than the contestant.
func (r *results) loses(who, figure string) bool {
	best, _ := r.best(figure, peers...)
	return beats(figure, best, r.median(who, figure))
}

// patterns returns the figures of everyday: all but the time of the whole job.
func (r *results) patterns() []string {
	return slices.DeleteFunc(slices.Clone(r.figures), func(figure string) bool { return figure == wallTime })
}

// A summary sums up the ratios of C's times to the best peer's.
type summary struct {
	mean, worst float64 // the mean is geometric
	worstFigure string
	lost, of    int
}

func (r *results) summarize(figures []string) summary {
	s := summary{of: len(figures)}
	var logs float64
	for _, figure := range figures {
		ratio := r.ratio("c", figure, peers...)
		logs += math.Log(ratio)
		if ratio > s.worst {
			s.worst, s.worstFigure = ratio, figure
		}
		if r.loses("c", figure) {
			s.lost++
		}
	}
	s.mean = math.Exp(logs / float64(s.of))
	return s
}

func (s summary) String() string {
	if math.IsNaN(s.mean) {
		return "no mean: it needs every figure from c and from a peer"
	}
	return fmt.Sprintf("c/best: geometric mean %.2f; worst %.2f, %s; %d of %d lost", s.mean, s.worst, s.worstFigure, s.lost, s.of)
}

func oursAmong(contestants []string) []string {
	return slices.DeleteFunc(slices.Clone(contestants), func(who string) bool { return !slices.Contains(ours, who) })
}

func (r *results) table() string {
	var text strings.Builder
	number := func(value float64) {
		if math.IsNaN(value) {
			fmt.Fprintf(&text, "%11s", "-")
		} else {
			fmt.Fprintf(&text, "%11.5g", value)
		}
	}
	fmt.Fprintf(&text, "%28s", "")
	for _, who := range r.contestants {
		fmt.Fprintf(&text, "%11s", who)
	}
	for _, who := range oursAmong(r.contestants) {
		fmt.Fprintf(&text, "%11s", who+"/best")
	}
	for _, figure := range r.figures {
		fmt.Fprintf(&text, "\n%-28s", figure)
		for _, who := range r.contestants {
			number(r.median(who, figure))
		}
		for _, who := range oursAmong(r.contestants) {
			number(r.ratio(who, figure, peers...))
		}
	}
	return text.String() + "\n"
}

// A need is a bound on one of Sluice's figures.
type need struct {
	text, figure string
	atMost       bool
	bound        float64
	rivals       []string // nil unless the bound is a ratio
}

var needSyntax = regexp.MustCompile(`^(\w+)([<>])=(\d*\.?\d+)([xL]?)$`)

func parseNeeds(texts []string) ([]need, error) {
	var needs []need
	for _, text := range texts {
		parts := needSyntax.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("cannot read --need %q; write it like 'latency_ns_8<=0.8x'", text)
		}
		bound, err := strconv.ParseFloat(parts[3], 64)
		if err != nil {
			return nil, fmt.Errorf("cannot read --need %q: %w", text, err)
		}
		rivals := map[string][]string{"x": peers, "L": {limit}}[parts[4]]
		needs = append(needs, need{text, parts[1], parts[2] == "<", bound, rivals})
	}
	return needs, nil
}

// shortfalls returns an error for each need that one of Sluice's entrants does not meet.
func (r *results) shortfalls(needs []need, entrants []string) error {
	judged := oursAmong(entrants)
	if len(needs) > 0 && len(judged) == 0 {
		return errors.New("--need judges go and c, and neither is in the race")
	}
	var missed []error
	for _, n := range needs {
		for _, who := range judged {
			value := r.median(who, n.figure)
			if n.rivals != nil {
				value = r.ratio(who, n.figure, n.rivals...)
			}
			switch {
			case math.IsNaN(value):
				missed = append(missed, fmt.Errorf("%s: %s was not measured", who, n.text))
			case n.atMost && value > n.bound, !n.atMost && value < n.bound:
				missed = append(missed, fmt.Errorf("%s: %s is not met, at %.3g", who, n.text, value))
			}
		}
	}
	return errors.Join(missed...)
}
