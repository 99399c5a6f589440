package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/launch"
)

// options are Sluice's own. Each has its own name first, and then those that other launchers give it.
var options = []option{
	{"ranks n np c", "N", ownProgram, "the number of ranks (default: one for each slot, or each core of this host)", func(l *commandLine, value string) (err error) {
		l.app.ranks, err = parseCount("-n", value, "from 1 to "+strconv.Itoa(launch.MaxRanks)+" for each host")
		return err
	}},
	{"host H", "HOSTS", ownProgram, "run on these hosts, such as a,b or a:4,b:4", func(l *commandLine, list string) error {
		l.app.hosts = append(l.app.hosts, list)
		return nil
	}},
	{"hostfile f machinefile machine", "FILE", wholeJob, "run on the hosts that this file lists", func(l *commandLine, name string) error {
		if name == "" {
			return launch.Usagef("--hostfile needs the name of a file")
		}
		if l.spec.HostFile != "" && l.spec.HostFile != name {
			return launch.Usagef("a job has one host file, not both %q and %q; give a program its own hosts with --host", l.spec.HostFile, name)
		}
		l.spec.HostFile = name
		return nil
	}},
	{"ranks-per-node ppn perhost", "N", wholeJob, "give every host this many slots", func(l *commandLine, value string) (err error) {
		l.spec.PerHost, err = parsePerHost("--ranks-per-node", value)
		return err
	}},
	{"oversubscribe", "", wholeJob, "allow more ranks than slots", func(l *commandLine, _ string) error {
		l.oversubscribe(true)
		return nil
	}},
	{"map-by", "PART", wholeJob, "deal ranks by slot, core, cache, numa, socket or node (default: slot)", (*commandLine).mapBy},
	{"bind-to", "PART", wholeJob, "bind each rank to a core, cache, numa node or socket, or to none (default: an equal share)", (*commandLine).bindTo},
	{"cpus-per-rank cpus-per-proc", "N", wholeJob, "bind each rank to this many CPUs", func(l *commandLine, value string) (err error) {
		l.spec.Binding.CPUs, err = parsePerHost("--cpus-per-rank", value)
		return err
	}},
	{"report-bindings", "", wholeJob, "show each rank's host and CPUs on standard error", func(l *commandLine, _ string) error {
		l.spec.ReportBindings = true
		return nil
	}},
	{"wdir", "DIR", ownOrOnward, "the working directory of this program; with sluice run, also of those after it", func(l *commandLine, dir string) error {
		l.app.dir = dir
		return nil
	}},
	{"paramfile tune am", "FILE", wholeJob, "read settings from this file", setting("SLUICE_PARAMFILE")},
	{"report", "FILE", wholeJob, "write a page with the job's traffic, waits and memory, and advice", setting("SLUICE_REPORT")},
	{"trace", "FILE", wholeJob, "write a timeline that Perfetto opens", setting("SLUICE_TRACE")},
	{"ssh-command launcher-exec bootstrap-exec", "COMMAND", wholeJob, "reach other hosts with this, such as 'ssh -p 2222'", setting("SLUICE_SSH")},
	{"tag-output prepend-rank l", "", wholeJob, "start each line of output with its rank", func(l *commandLine, _ string) error {
		l.spec.TagOutput = true
		return nil
	}},
	{"timeout", "TIME", wholeJob, "end the job after this time, such as 90 (seconds) or 1h30m", (*commandLine).setTimeout},
	{"dry-run show", "", wholeJob, "print each rank and its host, and start nothing", func(l *commandLine, _ string) error {
		l.spec.DryRun = true
		return nil
	}},
}

// setting makes an option that sets a variable for every program.
func setting(name string) func(*commandLine, string) error {
	return func(l *commandLine, value string) error {
		l.environ = append(l.environ, name+"="+value)
		return nil
	}
}

func parseCount(flag, text, allowed string) (int, error) {
	n, err := strconv.Atoi(text)
	switch {
	case err != nil:
		return 0, launch.Usagef("%s is %.80q; it must be a number %s", flag, text, allowed)
	case n < 1:
		return 0, launch.Usagef("%s is %d; it must be %s", flag, n, allowed)
	}
	return n, nil
}

// parsePerHost reads a number of things that one host has.
func parsePerHost(flag, text string) (int, error) {
	allowed := "from 1 to " + strconv.Itoa(launch.MaxRanks)
	n, err := parseCount(flag, text, allowed)
	if n > launch.MaxRanks {
		return 0, launch.Usagef("%s is %d; it must be %s", flag, n, allowed)
	}
	return n, err
}

func (l *commandLine) setTimeout(text string) (err error) {
	l.spec.Timeout, err = parseTime("--timeout", text)
	return err
}

func parseTime(flag, text string) (time.Duration, error) {
	withUnit := text
	if strings.Trim(text, "0123456789.") == "" {
		withUnit += "s"
	}
	parsed, err := time.ParseDuration(withUnit)
	if err != nil || parsed < 0 {
		return 0, launch.Usagef("%s is %q; it must be a time such as 90 (seconds), 500ms or 1h30m", flag, text)
	}
	return parsed, nil
}
