package params

import (
	"maps"
	"slices"
	"strings"
)

const algorithmsAllowed = "pairs of collective=algorithm with commas between them, such as alltoall=bruck,bcast=binomial"

// Algorithms returns the names that SLUICE_ALGORITHMS takes for each collective.
func Algorithms() map[string][]string {
	return map[string][]string{
		"barrier":        {"binomial", "dissemination", "host-dissemination", "shared"},
		"bcast":          {"binomial", "host-binomial", "host-chain", "host-pipeline", "pipeline", "shared"},
		"gather":         {"binomial", "host-binomial", "host-linear", "linear", "shared"},
		"scatter":        {"attach", "binomial", "host-binomial", "host-linear", "linear", "shared"},
		"allgather":      {"bruck", "host-bruck", "ring", "shared", "streamed"},
		"alltoall":       {"attach", "bruck", "host-pairwise", "pairwise", "shared", "streamed"},
		"reduce":         {"binomial", "combining", "halving", "host-binomial", "host-pairwise", "shared", "sliced", "streamed"},
		"allreduce":      {"binomial", "combining", "doubling", "elected", "halving", "host-doubling", "host-pairwise", "shared", "sliced"},
		"reduce_scatter": {"combining", "doubling", "elected", "host-doubling", "host-pairwise", "pairwise", "shared", "sliced", "streamed"},
		"scan":           {"doubling", "elected", "shared"},
	}
}

// ParseAlgorithms returns the algorithm that a value of SLUICE_ALGORITHMS forces for each collective it names.
func ParseAlgorithms(text string) (map[string]string, error) {
	forced, err := parseAlgorithms(text)
	if err != nil {
		return nil, refuse("SLUICE_ALGORITHMS", text, err, algorithmsAllowed)
	}
	return forced, nil
}

// algorithms declares a list that is kept in one spelling, so that ranks can compare theirs.
func algorithms(name string, field func(*Settings) *string, help string) Declaration {
	d := Declaration{Name: name, Type: Text, Allowed: algorithmsAllowed, Help: help}
	return declare(d, field, func(text string) (string, error) {
		forced, err := parseAlgorithms(text)
		var pairs []string
		for _, collective := range slices.Sorted(maps.Keys(forced)) {
			pairs = append(pairs, collective+"="+forced[collective])
		}
		return strings.Join(pairs, ","), err
	})
}

func parseAlgorithms(text string) (map[string]string, error) {
	forced := map[string]string{}
	for pair := range strings.FieldsFuncSeq(strings.ToLower(squeeze(text)), func(r rune) bool { return r == ',' }) {
		known := Algorithms()
		collective, name, _ := strings.Cut(pair, "=")
		names, found := known[collective]
		if !found {
			return nil, problem("the collectives are " + strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if !slices.Contains(names, name) {
			return nil, problem("the algorithms of " + collective + " are " + strings.Join(names, ", "))
		}
		forced[collective] = name
	}
	return forced, nil
}
