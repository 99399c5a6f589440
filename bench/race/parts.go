package main

// A part of the whole comparison fills the blocks that have its name in performance.md and in the README.
type part struct {
	name     string
	heats    []heat
	table    func([]outcome) string
	headline func([]outcome) string // nil if the README has none
}

// A heat is one race.
type heat struct {
	command       string // the program and its arguments
	ranks, rounds int
	rivals        []string
	rows          []row // for probeTable
	tcp           bool
	chart         chart
}

// A row shows one figure, multiplied by scale.
type row struct {
	figure, label string
	scale         float64
}

// An outcome is a heat that has been run.
type outcome struct {
	heat
	*results
}

// With more ranks than cores, MPICH and MVAPICH are several times slower than these.
var crowd, intel = []string{"openmpi", "intel"}, []string{"intel"}

var (
	latencyRows = []row{
		{"latency_ns_8", "8 bytes, µs", 1e-3}, {"latency_ns_1024", "1 KiB, µs", 1e-3}, {"latency_ns_16384", "16 KiB, µs", 1e-3},
		{"latency_ns_131072", "128 KiB, µs", 1e-3}, {"latency_ns_1048576", "1 MiB, µs", 1e-3}, {"million_per_s", "Million messages a second", 1},
	}
	bandwidthRows = []row{
		{"mb_per_s_4096", "4 KiB, GB/s", 1e-3}, {"mb_per_s_16384", "16 KiB, GB/s", 1e-3}, {"mb_per_s_65536", "64 KiB, GB/s", 1e-3},
		{"mb_per_s_262144", "256 KiB, GB/s", 1e-3}, {"mb_per_s_1048576", "1 MiB, GB/s", 1e-3}, {"mb_per_s_4194304", "4 MiB, GB/s", 1e-3},
		{"mb_per_s_16777216", "16 MiB, GB/s", 1e-3},
	}
	reduceRows = []row{
		{"barrier_us", "Barrier, µs", 1}, {"allreduce_us_8", "Allreduce of 8 bytes, µs", 1},
		{"allreduce_us_8192", "Allreduce of 8 KiB, µs", 1}, {"allreduce_us_1048576", "Allreduce of 1 MiB, µs", 1},
	}
	peak      = row{"peak_growth_mib", "Peak growth, MiB", 1}
	duration  = row{"seconds", "Time, s", 1}
	floodRows = []row{peak, {"kept_after_2s_mib", "Kept, MiB", 1}, duration}
	wholeJob  = row{wallTime, "The whole job, s", 1}
	perRank   = row{"pss_per_rank_mib", "Memory for each rank, MiB", 1}
	hidden    = row{"hidden_percent", "Over before `Wait`, %", 1}
)

var parts = []part{
	{"applications", []heat{
		{command: "openfoam", ranks: 2, rounds: 5, rivals: mpichABI},
		{command: "openfoam", ranks: 8, rounds: 3, rivals: intel},
		{command: "meep", ranks: 2, rounds: 5, rivals: mpichABI},
		{command: "meep", ranks: 8, rounds: 3, rivals: intel},
		{command: "coarray", ranks: 2, rounds: 5, rivals: mpichABI},
		{command: "coarray", ranks: 8, rounds: 3, rivals: intel},
	}, applicationTable, applicationHeadline},
	{everyday, []heat{
		{command: "everyday", ranks: 2, rounds: 5, rivals: peers},
		{command: "everyday 8", ranks: 8, rounds: 3, rivals: crowd},
	}, everydayTable, everydayHeadline},
	{"messages", []heat{
		{command: "pingpong", ranks: 2, rounds: 7, rivals: peers, rows: latencyRows, chart: chart{"latency.svg", "Latency", "nanoseconds", "latency_ns_"}},
		{command: "stream", ranks: 2, rounds: 5, rivals: peers, rows: bandwidthRows, chart: chart{"bandwidth.svg", "Bandwidth", "MB/s", "mb_per_s_"}},
		{command: "halo 65536 1000", ranks: 2, rounds: 5, rivals: peers, rows: []row{{"step_us", "A step with faces of 64 KiB, µs", 1}, perRank}},
		{command: "match", ranks: 2, rounds: 3, rivals: crowd, rows: []row{
			{"posted_ns_per_message", "A posted receive at depth 20,000, µs", 1e-3},
			{"unexpected_ns_per_message", "An unexpected message at that depth, µs", 1e-3}}},
		{command: "idle", ranks: 2, rounds: 1, rivals: peers, rows: []row{{"cpu_percent", "Use of a core while a rank waits, %", 1}}},
	}, probeTable, nil},
	{"starting", []heat{
		{command: "hello", ranks: 50, rounds: 5, rows: []row{wholeJob}},
		{command: "hello", ranks: 64, rounds: 3, rivals: crowd, rows: []row{wholeJob}},
		{command: "hello", ranks: 500, rounds: 3, rows: []row{wholeJob}},
		{command: "halo 8 10", ranks: 50, rounds: 1, rows: []row{perRank}},
		{command: "halo 8 10", ranks: 500, rounds: 1, rows: []row{perRank}},
	}, probeTable, nil},
	{"overlap", []heat{
		{command: "overlap", ranks: 2, rounds: 3, rivals: peers, rows: []row{hidden}},
		{command: "overlap 16777216 1", ranks: 2, rounds: 3, rivals: peers, rows: []row{hidden, {"total_ratio", "The whole, over the two stages in sequence", 1}}},
	}, probeTable, nil},
	{"memory", []heat{
		{command: "flood 50000 100", ranks: 2, rounds: 3, rivals: crowd, rows: floodRows},
		{command: "flood", ranks: 64, rounds: 1, rivals: intel, rows: floodRows},
		{command: "runahead", ranks: 2, rounds: 3, rivals: peers, rows: []row{peak, duration}},
	}, probeTable, floodHeadline},
	{"collectives", []heat{
		{command: "reduce", ranks: 2, rounds: 5, rivals: peers, rows: reduceRows[2:]}, // everyday has the first two
		{command: "reduce 100", ranks: 16, rounds: 3, rivals: crowd, rows: reduceRows},
		{command: "alltoall 262144 0 21", ranks: 64, rounds: 3, rivals: crowd, rows: []row{{"median_ms", "Blocks of 64 bytes, ms", 1}}},
		{command: "alltoall", ranks: 64, rounds: 3, rivals: crowd, rows: []row{
			{"median_ms", "Blocks of 32 KiB, ms", 1}, {"growth_per_rank_mib", "Memory that it holds in each rank, MiB", 1}}},
		{command: "alltoall 134217728 1", ranks: 64, rounds: 3, rivals: crowd, rows: []row{{"median_ms", "Blocks of 32 KiB, with `Irecv` and `Isend`, ms", 1}}},
	}, probeTable, nil},
	{"tcp", []heat{
		{command: "pingpong", ranks: 2, rounds: 5, rivals: []string{"openmpi"}, rows: latencyRows, tcp: true},
	}, probeTable, nil},
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}
