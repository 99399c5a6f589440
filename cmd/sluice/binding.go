package main

import (
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
)

// levels are the parts of a host, under the names of Open MPI and Hydra too.
var levels = map[string]topology.Level{
	"hwthread": topology.Thread, "thread": topology.Thread,
	"core": topology.Core, "l1cache": topology.Core, "l2cache": topology.L2,
	"cache": topology.Cache, "l3cache": topology.Cache,
	"numa": topology.NUMA, "socket": topology.Socket, "package": topology.Socket,
	"node": topology.Host, "board": topology.Host, "machine": topology.Host, "none": topology.Host,
}

// qualified splits "socket:PE=4,span" into its words, in lower case. The first may be empty.
func qualified(text string) []string {
	return strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
}

// mapBy reads PART or ppr:N:PART, and Open MPI's qualifiers after either.
func (l *commandLine) mapBy(text string) (err error) {
	words, perPart := qualified(text), 0
	if words[0] == "ppr" && len(words) >= 3 {
		if perPart, err = parsePerHost("the count of --map-by ppr", words[1]); err != nil {
			return err
		}
		words = words[2:]
	}
	switch level, known := levels[words[0]]; {
	case perPart == 0 && (words[0] == "slot" || words[0] == "none" || words[0] == "" && len(words) > 1):
	case !known:
		return launch.Usagef("--map-by is %.80q; it must be slot, core, cache, numa, socket or node, or such as ppr:2:socket", text)
	case level != topology.Host:
		l.spec.Binding.MapBy, l.spec.Binding.PerPart = level, perPart
	case perPart > 0:
		l.spec.PerHost = perPart
	default:
		l.spec.Dealing.ByNode = true
	}
	if l.isPeer() && (perPart > 0 || l.spec.Dealing.ByNode) {
		l.spec.EachAppAlone = true
	}
	for _, word := range words[1:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "pe":
			if l.spec.Binding.CPUs, err = parsePerHost("PE", value); err != nil {
				return err
			}
		case "oversubscribe", "nooversubscribe":
			l.oversubscribe(name == "oversubscribe")
		case "hwtcpus":
			l.useThreads()
		case "corecpus":
		case "span":
			l.warn("SPAN in --map-by has no effect; --ranks-per-node balances the hosts")
		default:
			return launch.Usagef("--map-by has %.80q; after the part it takes PE=N, OVERSUBSCRIBE or HWTCPUS", word)
		}
	}
	return nil
}

func (l *commandLine) oversubscribe(allowed bool) {
	l.spec.Dealing.Oversubscribe, l.spec.NoOversubscribe = allowed, !allowed
}

func (l *commandLine) useThreads() {
	if l.spec.Binding.MapBy <= topology.Core {
		l.spec.Binding.MapBy = topology.Thread
	}
}

// bindTo reads PART, with Open MPI's qualifiers or Hydra's count of cores after it.
func (l *commandLine) bindTo(text string) (err error) {
	words := qualified(text)
	level, known := levels[words[0]]
	if !known {
		return launch.Usagef("--bind-to is %.80q; it must be socket, numa, cache, core or none", text)
	}
	l.spec.Binding.BindTo = level
	for _, word := range words[1:] {
		switch {
		case word == "overload-allowed" || word == "if-supported" || word == "1":
		case word == "report":
			l.spec.ReportBindings = true
		case level > topology.Core:
			return launch.Usagef("--bind-to has %.80q; only core takes a count, as in core:4", word)
		default:
			if l.spec.Binding.CPUs, err = parsePerHost("the count of --bind-to", word); err != nil {
				return err
			}
		}
	}
	return nil
}
