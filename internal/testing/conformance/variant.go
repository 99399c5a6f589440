package conformance

// A Variant is a choice of settings that must change no result.
type Variant struct {
	Name     string
	Settings []string // as NAME=value
	Method   string   // the copy method that they force, or empty
}

// Variants returns them all. The first has the default settings, and the last the harshest.
func Variants() []Variant {
	tiny := func(and string) []string {
		return []string{"SLUICE_INBOX_SIZE=1KiB", "SLUICE_LANE_SIZE=1KiB", "SLUICE_LANES=1",
			"SLUICE_STAGING_SIZE=4KiB", "SLUICE_CHUNK_SIZE=1KiB", and}
	}
	const smallestBudget = "SLUICE_BUDGET=512"
	return []Variant{
		{"default", nil, ""},
		{"tiny rings, staging", tiny("SLUICE_COPY=staging"), "staging"},
		{"no lanes, attach", []string{"SLUICE_LANES=0", "SLUICE_CHUNK_SIZE=16KiB", "SLUICE_COPY=attach"}, "attach"},
		{"never eager, no spinning", []string{"SLUICE_EAGER_LIMIT=0", "SLUICE_SPIN=0"}, ""},
		{"smallest budget", []string{smallestBudget}, ""},
		{"smallest budget, tiny rings", tiny(smallestBudget), ""},
	}
}
