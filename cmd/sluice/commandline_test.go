package main

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
)

func parsed(t *testing.T, words string) launch.Spec {
	t.Helper()
	line := &commandLine{command: "mpiexec"}
	if err := line.parse(strings.Fields(words)); err != nil {
		t.Fatalf("%s: %v", words, err)
	}
	return line.job()
}

// sameJobs pairs other launchers' words with Sluice's own.
var sameJobs = [][2]string{
	{"-np 64 -hostfile mf NAME=value ./a.out", "--ranks=64 --hostfile=mf -env NAME value ./a.out"},
	{"-machinefile mf -ppn 2 -prepend-rank x", "-f mf --ranks-per-node 2 --tag-output x"},
	{"-H a:2,b x", "-H a -H a,b x"},
	{"--map-by ppr:4:node:PE=2,OVERSUBSCRIBE x", "-N 4 --cpus-per-rank 2 --oversubscribe x"},
	{"--map-by :oversubscribe --bind-to core:overload-allowed x", "--oversubscribe --bind-to core x"},
	{"-bind-to core:4 x", "--bind-to core --cpus-per-rank 4 x"},
	{"-bynode -bind-to-socket x", "--map-by node --bind-to socket x"},
	{"--map-by L3cache --bind-to package x", "--map-by cache --bind-to socket x"},
	{"-npersocket 2 x", "--map-by ppr:2:socket x"},
	{"-launcher-exec myssh -iface ib0 x", "SLUICE_SSH=myssh SLUICE_INTERFACES=ib0 x"},
	{"A=1 x : B=2 y", "-env A 1 x : -env A 1 -env B 2 y"},
	{"-x A=1 x : -x B=2 y : z", "-env A 1 x : -env A 1 -env B 2 y : -env A 1 z"},
	{"-wd d x : y : -wdir e z : w", "--wdir d x : y : --wdir e z : w"},
	{"--bind-to none x : -bind-to-none y", "--bind-to none x : y"},
	{"--mca plm rsh --mca mca_base_env_list A=1;B=2 x : y", "-ssh -genv A 1 x : -genv B 2 y"},
	{"--rank-by core --mca btl self --prefix /opt -v x", "x"},
}

func TestPeersSpellingsMeanTheSame(t *testing.T) {
	for _, pair := range sameJobs {
		if theirs, ours := parsed(t, pair[0]), parsed(t, pair[1]); !reflect.DeepEqual(theirs, ours) {
			t.Errorf("%s:\n%+v\n%s:\n%+v", pair[0], theirs, pair[1], ours)
		}
	}
	want := topology.Policy{MapBy: topology.Socket, PerPart: 2, BindTo: topology.NUMA, CPUs: 4}
	if got := parsed(t, "--map-by ppr:2:socket:pe=4 --bind-to numa x").Binding; got != want {
		t.Errorf("got %+v", got)
	}
}

func TestNoNameHasTwoMeanings(t *testing.T) {
	seen := map[string]bool{}
	for _, o := range slices.Concat(options, peersOptions) {
		for name := range strings.FieldsSeq(o.names) {
			if seen[name] {
				t.Errorf("-%s is in two rows", name)
			}
			seen[name] = true
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	for _, pair := range sameJobs {
		f.Add(pair[0], false)
		f.Add(pair[1], true)
	}
	f.Fuzz(func(t *testing.T, words string, positionalHosts bool) {
		// A file of programs counts as read, so that no file is opened.
		line, args := &commandLine{command: runName, programFile: programFile{name: "none"}}, strings.Split(words, " ")
		if positionalHosts {
			line.command = "mpirun_rsh"
		}
		var failure *launch.Failure
		switch err := line.parse(args); {
		case err == nil:
			for _, app := range line.job().Apps {
				if len(app.Argv) == 0 || app.Ranks < 0 || !strings.Contains(words, strings.Join(app.Argv, " ")) {
					t.Fatalf("got %+v", app)
				}
			}
		case errors.Is(err, errHelp) || errors.Is(err, errVersion):
		case !errors.As(err, &failure) || failure.Status != launch.StatusUsage:
			t.Fatalf("%v is not an error of usage", err)
		}
	})
}
