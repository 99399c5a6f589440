// Package params declares every setting once, and reads them from the environment and from parameter files.
package params

import "time"

// Settings holds the value of every setting. Sizes are in bytes.
type Settings struct {
	Budget      int
	BudgetMax   int // 0 stands for a share of the host's memory
	EagerLimit  int
	ChunkSize   int
	Copy        string
	InboxSize   int
	LaneSize    int
	Lanes       int
	StagingSize int
	Spin        time.Duration
	Check       bool
	Algorithms  string
	Transports  string
	Interfaces  string
	Window      int // 0 stands for a window that follows the network
	HostTimeout time.Duration
	GracePeriod time.Duration
	SSH         string
	Paramfile   string
	Report      string
	Trace       string
	Deadlock    string
	Quiet       bool

	// EagerLimitGiven says that SLUICE_EAGER_LIMIT was set, even if to its default.
	EagerLimitGiven bool
}

// Declarations lists every setting, in the order of the manual.
// After a change, run "go test ./internal/base/params -update" to rewrite docs/settings.md.
func Declarations() []Declaration {
	return []Declaration{
		size("SLUICE_BUDGET", func(s *Settings) *int { return &s.Budget }, "8MiB", 512, 4*GiB,
			"Memory that one rank sets aside for unexpected messages, which have arrived but are not yet received.").agreed().advise(
			"A larger budget lets senders run further ahead of their receivers, and a flood then takes that much memory. What is not used costs nothing.",
			"Raise it if sends wait for credit. Lower it to bound the memory of a rank that is flooded."),
		size("SLUICE_BUDGET_MAX", func(s *Settings) *int { return &s.BudgetMax }, "0", 0, 64*TiB,
			"The most that a rank may buffer, the budget included, when ranks send to each other before receiving. "+
				"0 means half of the memory that the host or its cgroup allows, shared among its ranks; "+
				"any other value must be at least SLUICE_BUDGET.").advise(
			"A higher limit lets such a program finish; a lower one stops it, as a deadlock, before it fills the host. A correct program only waits at the limit.",
			"Set it to SLUICE_BUDGET to find code that relies on buffering, or raise it when a job ends at this limit."),
		size("SLUICE_EAGER_LIMIT", func(s *Settings) *int { return &s.EagerLimit }, "16KiB", 0, GiB,
			"The longest message that is sent without waiting for its receive. "+
				"It is at most half of the least of SLUICE_INBOX_SIZE, SLUICE_LANE_SIZE and SLUICE_STAGING_SIZE. "+
				"Unless it is set, or SLUICE_COPY names a method, messages of up to 256KiB also go that way to a busy peer on the same host, "+
				"while that posts its receives in time.").advise(
			"An eager message saves a round trip and lets its sender go on, but is copied twice and counts against the budget until it is received.",
			"Raise it, and those sizes with it, if sends that are a little longer wait for late receives. With 0, all data goes by rendezvous."),
		size("SLUICE_CHUNK_SIZE", func(s *Settings) *int { return &s.ChunkSize }, "256KiB", KiB, GiB,
			"The piece of a long message that one side copies at a time.").advise(
			"Larger pieces take fewer system calls; smaller ones divide a copy more evenly between the two ranks.",
			"Try 64KiB to 1MiB if the time goes into messages of 256 KiB and more."),
		choice("SLUICE_COPY", func(s *Settings) *string { return &s.Copy }, []string{"auto", "staging", "attach"},
			"How long messages cross between ranks on one host: through a shared staging ring, "+
				"by cross-memory attach, or by whichever measures faster. Over libfabric, attach means RDMA.").advise(
			"Staging copies twice, through shared pages; attach copies once, at the price of a system call. auto spends a few transfers on the slower one.",
			"Choose a method for repeatable timings, or choose attach to save the staging rings' memory."),
		ring("SLUICE_INBOX_SIZE", func(s *Settings) *int { return &s.InboxSize }, "64KiB",
			"The size of a rank's inbox: the ring buffer in shared memory through which any peer on its host can send to it.").agreed().advise(
			"A larger ring takes a longer burst before its writers wait. It is resident in its rank and in each peer that writes to it.",
			"Raise it to allow a higher SLUICE_EAGER_LIMIT, or when many peers send to one rank at once."),
		ring("SLUICE_LANE_SIZE", func(s *Settings) *int { return &s.LaneSize }, "256KiB",
			"The size of a lane: a ring buffer in shared memory that a rank reserves for one busy peer.").agreed().advise(
			"A larger ring holds more eager messages from one peer, and takes that much memory and cache for each lane in use.",
			"Lower it to save memory when few sends are outstanding. Raise it for long bursts to one peer."),
		count("SLUICE_LANES", func(s *Settings) *int { return &s.Lanes }, "8", 0, 64,
			"How many busy peers of a rank get a lane, a ring buffer of their own.").agreed().advise(
			"A lane is faster than the inbox, since its writer contends with nobody. Each one in use costs a lane ring and a staging ring, and is polled.",
			"Raise it if ranks have more steady peers on their host, as in a 27-point stencil. 0 takes the least memory."),
		ring("SLUICE_STAGING_SIZE", func(s *Settings) *int { return &s.StagingSize }, "512KiB",
			"The size of the ring buffer in shared memory through which long messages are copied; a rank with several busy peers divides it among them.").agreed().advise(
			"A larger ring lets the sender copy further ahead of the receiver, and takes more memory and cache.",
			"Lower it to save memory. Try the size of a core's level-2 cache if long messages take the time."),
		duration("SLUICE_SPIN", func(s *Settings) *time.Duration { return &s.Spin }, "2ms", time.Hour,
			"How long a waiting rank polls before it sleeps.").advise(
			"Polling answers at once and keeps a core busy. Sleeping frees the core, and waking takes tens of microseconds.",
			"Lower it when ranks share their cores with other work. Raise it if waits often last a little longer."),
		toggle("SLUICE_CHECK", func(s *Settings) *bool { return &s.Check },
			"Check that all ranks of a collective agree on the call, the root and the size.").agreed().advise(
			"A mismatch becomes an error in place of a hang or wrong data, and each collective takes an extra exchange.",
			"Turn it on while developing, or when a job hangs in a collective."),
		algorithms("SLUICE_ALGORITHMS", func(s *Settings) *string { return &s.Algorithms },
			"Forces the algorithms of collectives, in place of the cost model's choice. docs/collectives.md lists them.").agreed().advise(
			"A forced algorithm is used at every size, also where another is faster. Results keep the same bits.",
			"Set it when sluice tune finds a faster one for your program, or to compare algorithms."),
		transports("SLUICE_TRANSPORTS", func(s *Settings) *string { return &s.Transports },
			"How ranks reach each other. Without shm, each rank counts as a host of its own.").agreed().advise(
			"Shared memory is the fastest within a host. Between hosts tcp works everywhere, and ofi needs libfabric.",
			"Unset, a job on several hosts takes ofi if it finds an RDMA adapter. Choose tcp alone to try on one host how a program behaves across hosts."),
		text("SLUICE_INTERFACES", func(s *Settings) *string { return &s.Interfaces }, interfacesAllowed, checkInterfaces,
			"Restricts TCP and libfabric to the addresses of these interfaces and ranges. Empty means that Sluice finds a route itself.").advise(
			"A list keeps traffic on the network that you mean, and fails on a host that has none of it.",
			"Set it when hosts share several networks, and the job takes a slow one."),
		size("SLUICE_WINDOW", func(s *Settings) *int { return &s.Window }, "0", 0, GiB,
			"How many bytes may be on the network toward one host at a time. 0 follows the measured rate and delay.").advise(
			"A larger window fills a long or fast link. A smaller one spares a switch with shallow queues, which would drop packets.",
			"Set it near the link's rate times its round trip if bandwidth is low or the switch counts drops."),
		duration("SLUICE_HOST_TIMEOUT", func(s *Settings) *time.Duration { return &s.HostTimeout }, "20s", 24*time.Hour,
			"How long a host may be cut off before the job ends. 0 waits for ever.").advise(
			"A longer time rides out an outage; a shorter one frees the allocation sooner when a host is lost.",
			"Raise it on a network that is known to pause."),
		duration("SLUICE_GRACE_PERIOD", func(s *Settings) *time.Duration { return &s.GracePeriod }, "60s", 24*time.Hour,
			"How long the launcher waits for ranks that catch the signal that ends a job, and for what still reads a rank's output, such as gzip.").advise(
			"A longer time lets a large checkpoint finish; a shorter one ends a job sooner whose ranks catch the signal and go on.",
			"Raise it if a checkpoint takes over a minute, and the batch system allows that long."),
		text("SLUICE_SSH", func(s *Settings) *string { return &s.SSH }, "a command, as sh reads it", nil,
			"What the launcher runs to reach another host, followed by the host and a command. Empty means ssh. --ssh-command sets it.").advise(
			"Any command will do that carries standard input and output unchanged, and asks no questions.",
			"Set it to give ssh a port, a key or a configuration file."),
		text("SLUICE_REPORT", func(s *Settings) *string { return &s.Report }, "the path of a file", nil,
			"Where to write a page that describes the job and gives advice, with its data as JSON beside it. --report sets it.").advise(
			"Every message and wait is counted, which costs a small message about as much as sending it.",
			"Set it to see why a job is slow, or what it was doing when it failed."),
		text("SLUICE_TRACE", func(s *Settings) *string { return &s.Trace }, "the path of a file", nil,
			"Where to write a timeline of messages and waits, which Perfetto opens. --trace sets it.").advise(
			"Each wait costs about a microsecond more, and each rank keeps up to 4 MiB of events.",
			"Set it for a short run, to see in what order things happened."),
		choice("SLUICE_DEADLOCK", func(s *Settings) *string { return &s.Deadlock }, []string{"auto", "end", "warn", "off"},
			"What happens when ranks are in a deadlock. auto ends the job, unless another thread or goroutine could still send.").advise(
			"end and warn act also in those cases, and so may end, or warn about, a job that would have gone on. With end, sends that wait for each other are buffered whatever other threads do.",
			"Choose end for a program that calls MPI from one thread or goroutine, and warn to attach a debugger."),
		toggle("SLUICE_QUIET", func(s *Settings) *bool { return &s.Quiet },
			"Leave out the warnings at launch that say that a variable of another MPI library is ignored.").advise(
			"Standard error stays clean, and nothing says that such a variable has no effect. All other warnings remain.",
			"Turn it on when one environment serves several libraries, or a test compares the output."),
		text(paramfileName, func(s *Settings) *string { return &s.Paramfile }, "the path of a file", nil,
			"A parameter file, which gives the settings that the environment does not. --paramfile sets it.").advise(
			"Settings stay with the program, with comments. Under a launcher other than Sluice's, every host must have the file.",
			"Set it to use what sluice tune wrote, also under srun."),
	}
}
