package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
)

// peersOptions are those of Open MPI's mpirun, Hydra and mpirun_rsh that are not just another name for one of Sluice's.
// One that takes no value is given itself, as it was typed.
var peersOptions = []option{
	{"hosts hostlist", "HOSTS", wholeJob, "the hosts of every program", func(l *commandLine, list string) (err error) {
		l.spec.Hosts, err = parseHosts(list)
		return err
	}},
	{"default-hostfile", "FILE", wholeJob, "the host file, if there is no other and no allocation", setting("OMPI_MCA_orte_default_hostfile")},
	{"configfile", "FILE", wholeJob, "read the programs from this file, one on each line with its options", func(l *commandLine, name string) error {
		return l.nameProgramFile(name, false)
	}},
	{"app", "FILE", wholeJob, "the same; -x and -wdir beside it hold for every line", func(l *commandLine, name string) error {
		return l.nameProgramFile(name, true)
	}},
	{"wd", "DIR", ownProgram, "the working directory of this program", func(l *commandLine, dir string) error {
		if l.isPeer() {
			return l.giveAs("wdir", dir) // which --app spreads
		}
		l.app.dir = dir
		return nil
	}},
	{"env", "NAME VALUE", ownProgram, "set a variable for this program", func(l *commandLine, name string) error {
		return l.addVariable(&l.app.environ, name)
	}},
	{"genv", "NAME VALUE", everyProgram, "set a variable for every program", func(l *commandLine, name string) error {
		return l.addVariable(&l.environ, name)
	}},
	{"x", "NAME[=VALUE]", firstForAll, "set or pass on a variable for this program; the first program's are the defaults of the others",
		func(l *commandLine, entry string) error { return l.export(&l.app.exported, entry) }},
	{"envlist", "NAMES", ownProgram, "of the launcher's variables, pass only these to this program on other hosts", func(l *commandLine, names string) error {
		l.app.forward = forwardOnly(l.app.forward, names)
		return nil
	}},
	{"envnone envall", "", ownProgram, "pass none of them, or all", func(l *commandLine, flag string) error {
		l.app.forward = &forwarding{all: strings.HasSuffix(flag, "all")}
		return nil
	}},
	{"genvlist", "NAMES", everyProgram, "-envlist, for every program that does not choose", func(l *commandLine, names string) error {
		l.forward = forwardOnly(l.forward, names)
		return nil
	}},
	{"genvnone genvall", "", wholeJob, "-envnone or -envall, for every program that does not choose", func(l *commandLine, flag string) error {
		l.forward = &forwarding{all: strings.HasSuffix(flag, "all")}
		return nil
	}},
	{"bynode byslot bycore bysocket", "", wholeJob, "--map-by that part", func(l *commandLine, flag string) error {
		return l.giveAs("map-by", strings.TrimPrefix(strings.TrimLeft(flag, "-"), "by"))
	}},
	{"bind-to-core bind-to-socket bind-to-none", "", wholeJob, "--bind-to that part", func(l *commandLine, flag string) error {
		return l.giveAs("bind-to", flag[strings.LastIndexByte(flag, '-')+1:])
	}},
	{"rr", "", wholeJob, "--map-by node, counting through all programs", func(l *commandLine, _ string) error {
		l.spec.Dealing.ByNode = true
		return nil
	}},
	{"npernode N", "N", wholeJob, "--map-by ppr:N:node", func(l *commandLine, n string) error {
		l.spec.EachAppAlone = l.isPeer()
		return l.giveAs("ranks-per-node", n)
	}},
	{"pernode", "", wholeJob, "--map-by ppr:1:node", func(l *commandLine, _ string) error { return l.giveAs("npernode", "1") }},
	{"npersocket", "N", wholeJob, "--map-by ppr:N:socket", func(l *commandLine, n string) error { return l.giveAs("map-by", "ppr:"+n+":socket") }},
	{"use-hwthread-cpus", "", wholeJob, "count hardware threads as cores", func(l *commandLine, _ string) error { return l.mapBy(":hwtcpus") }},
	{"nooversubscribe", "", wholeJob, "refuse more ranks than slots or, with no hosts, than CPUs", func(l *commandLine, _ string) error {
		l.oversubscribe(false)
		return nil
	}},
	{"iface", "NAME", wholeJob, "SLUICE_INTERFACES=NAME", setting("SLUICE_INTERFACES")},
	{"launcher bootstrap", "ssh|rsh|slurm|pbs|lsf|sge|fork", wholeJob, "how to reach other hosts; fork runs their ranks on this one", (*commandLine).reachBy},
	{"ssh rsh", "", wholeJob, "-launcher of that name", func(l *commandLine, flag string) error {
		return l.giveAs("launcher", strings.TrimLeft(flag, "-"))
	}},
	{"mca gmca omca prtemca pmixmca", "NAME VALUE", everyProgram, "most have no effect, and a line says what Sluice has instead", (*commandLine).mca},
	{"allow-run-as-root export export-all q quiet", "", wholeJob, "accepted: it is always so", func(*commandLine, string) error { return nil }},
	{"v verbose display-map display-allocation print-all-exitcodes print-rank-map disable-x enable-x legacy", "", wholeJob,
		"no effect, and a line that says so", func(l *commandLine, flag string) error {
			l.warn("%s has no effect in Sluice", flag)
			return nil
		}},
	ignored("rank-by", "ranks are numbered in the order of --map-by"),
	ignored("prefix", "other hosts need sluice at the same path, or in PATH"),
	ignored("display", "see --dry-run and --report-bindings"),
	ignored("membind", "memory lies near the CPU that first touches it"),
	ignored("binding", "see --bind-to"),
	ignored("rmk", "an allocation is found unasked"),
	{"version V", "", wholeJob, "name this launcher", func(*commandLine, string) error { return errVersion }},
	{"help h", "", wholeJob, "show this text", func(*commandLine, string) error { return errHelp }},
}

// hostsInOrder are the spellings under which Hydra gives ranks to hosts in the order written, so that "a,b,a,b" alternates.
var hostsInOrder = []string{"f", "machinefile", "machine", "hosts", "hostlist"}

func ignored(name, advice string) option {
	return option{name, "VALUE", everyProgram, "no effect: " + advice, func(l *commandLine, _ string) error {
		l.warn("--%s has no effect in Sluice: %s", name, advice)
		return nil
	}}
}

// launchers gives the launch.Spec's name for each value of -launcher, Intel's among them.
var launchers = map[string]string{
	"ssh": "ssh", "rsh": "rsh", "fork": "fork", "slurm": "slurm", "srun": "slurm",
	"pbs": "pbs", "pbsdsh": "pbs", "lsf": "lsf", "blaunch": "lsf", "sge": "sge", "qrsh": "sge",
}

func (l *commandLine) reachBy(launcher string) error {
	if l.spec.Launcher = launchers[launcher]; l.spec.Launcher == "" {
		return launch.Usagef("the launcher %.80q is not supported; it must be ssh, rsh, slurm, pbs, lsf, sge or fork", launcher)
	}
	return nil
}

// mca honours the parameters without which a job would not start, or would lack its variables.
func (l *commandLine) mca(name string) error {
	value, err := l.next("--mca " + name)
	switch {
	case err != nil:
	case name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent":
		l.environ = append(l.environ, "OMPI_MCA_plm_rsh_agent="+value)
	case name == "plm_rsh_args" || name == "plm_ssh_args":
		l.environ = append(l.environ, "OMPI_MCA_plm_rsh_args="+value)
	case name == "plm" && (value == "rsh" || value == "ssh"):
		return l.giveAs("launcher", "ssh")
	case name == "orte_default_hostfile" || name == "prte_default_hostfile":
		return l.giveAs("default-hostfile", value)
	case name == "mca_base_env_list":
		for entry := range strings.SplitSeq(value, ";") {
			if err := l.export(&l.environ, entry); err != nil {
				return err
			}
		}
	default:
		l.warn("--mca has no effect here: %s", params.PeerLine(name, value))
	}
	return err
}

// mpiexec is that command, under any of its names.
func mpiexec(name string, args []string) error {
	line := &commandLine{command: name}
	if timeout := os.Getenv("MPIEXEC_TIMEOUT"); timeout != "" {
		if err := line.setTimeout(timeout); err != nil {
			return fmt.Errorf("MPIEXEC_TIMEOUT: %w", err)
		}
	}
	return line.execute(args, func() error {
		fmt.Printf("Usage: %s [OPTION...] [NAME=value...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n", name)
		for _, o := range slices.Concat(options, peersOptions) {
			fmt.Printf("  -%s\n        %s\n", strings.TrimSpace(strings.ReplaceAll(o.names, " ", ", -")+" "+o.value), o.help)
		}
		return nil
	})
}

// execute does what a command line asks.
func (l *commandLine) execute(args []string, help func() error) error {
	switch err := l.parse(args); {
	case errors.Is(err, errHelp):
		return help()
	case errors.Is(err, errVersion):
		fmt.Printf("%s (Sluice) %s, for MPI 5.0\n", l.command, version)
		return nil
	case err != nil:
		return err
	}
	return l.run()
}
