package conformance_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/conformance"
)

var (
	deadline = flag.Duration("deadline", time.Minute, "how long a case may take before it counts as hung")
	prebuilt = flag.String("launcher", "", "the sluice command, where it cannot be built")
	inTurn   = flag.Bool("in-turn", false, "run one case at a time, as on an emulated machine")
	seed     = flag.Uint64("seed", 1, "of the simulated transport and the first random program")
)

// An environment is one way to run a case. Each run is a new process, even where the ranks are
// goroutines, so that it has its own standard error and a hang can be ended.
type environment struct {
	name     string
	host     string // "local", "simulated" and "spread" hold all ranks in one process; "launched" is one process for each
	variant  conformance.Variant
	defaults bool     // it runs the cases of every reach
	confine  string   // a restriction that the whole job inherits
	flags    []string // of the launcher
	environ  []string
}

// replacements are the only environments, under a build tag that has some.
var replacements []environment

func environments() []environment {
	if replacements != nil {
		return replacements
	}
	variants := conformance.Variants()
	all := []environment{
		{name: "local", host: "local", defaults: true},
		{name: "simulated, harshest", host: "simulated", variant: variants[len(variants)-1]},
		{name: "two hosts", host: "spread"},
	}
	if conformance.Slowdown > 1 {
		return all // a process is slow to start under the race detector, which sees nothing between processes
	}
	all = append(all, []environment{
		{name: "simulated", host: "simulated"},
		{name: "processes", host: "launched", defaults: true},
		{name: "processes, tcp", host: "launched", defaults: true, variant: conformance.Variant{Settings: []string{tcp}, Method: "staging"}},
		{name: "tcp, harshest", host: "local", variant: overTCP(variants[len(variants)-1])},
		{name: "processes, GOMAXPROCS=1, bound", host: "launched", environ: []string{"GOMAXPROCS=1"}, flags: []string{"--bind-to", "core"}},
	}...)
	for _, confine := range confinements {
		all = append(all, environment{name: "processes, " + confine, host: "launched", confine: confine})
	}
	for _, variant := range variants[1 : len(variants)-1] {
		all = append(all, environment{name: "local, " + variant.Name, host: "local", variant: variant})
	}
	return all
}

const tcp = "SLUICE_TRANSPORTS=tcp"

// overTCP adds a window so small that most frames are cut.
func overTCP(v conformance.Variant) conformance.Variant {
	return conformance.Variant{Settings: slices.Concat(v.Settings, []string{tcp, "SLUICE_WINDOW=8KiB"}), Method: "staging"}
}

func TestConformance(t *testing.T) {
	launcher := filepath.Join(t.TempDir(), "sluice")
	build := sync.OnceValues(exec.Command("go", "build", "-o", launcher, "../../../cmd/sluice").CombinedOutput)
	if *prebuilt != "" {
		launcher, build = *prebuilt, func() ([]byte, error) { return nil, nil }
	}
	var running sync.WaitGroup
	defer running.Wait()
	busy := make(chan struct{}, 3) // t.Parallel would give the idle cases a place too
	for _, e := range environments() {
		for _, c := range conformance.Cases() {
			if c.Reach != conformance.Everywhere && !e.defaults {
				continue
			}
			running.Go(func() {
				if c.Reach != conformance.Idle {
					busy <- struct{}{}
					defer func() { <-busy }()
				}
				t.Run(e.name+"/"+c.Name, func(t *testing.T) {
					if e.host == "launched" {
						if output, err := build(); err != nil {
							t.Fatalf("building the launcher: %v\n%s", err, output)
						}
					}
					e.check(t, c, launcher)
				})
			})
			if *inTurn {
				running.Wait()
			}
		}
	}
}

func (e environment) check(t *testing.T, c conformance.Case, launcher string) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	method := e.variant.Method
	if e.confine == denyAttach || e.host == "spread" && c.Ranks == 2 && replacements == nil {
		method = "staging"
	}
	command := []string{self, playRole, e.host, c.Name, t.TempDir(), method, fmt.Sprint(*seed)}
	if e.host == "launched" {
		command = slices.Concat([]string{launcher, "run", "-n", strconv.Itoa(c.Ranks)}, e.flags, command)
	}
	if e.confine != "" {
		command = slices.Concat([]string{self, confineRole, e.confine}, command)
	}

	ctx, cancel := context.WithTimeout(t.Context(), *deadline)
	defer cancel()
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGQUIT) } // for the stacks
	process.WaitDelay = 5 * time.Second
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	process.Env = slices.Concat(inherited, []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}, c.Settings, e.variant.Settings, e.environ)
	raw, err := process.CombinedOutput()
	output := string(raw)

	warnings := strings.Count("\n"+output, "\nsluice: warning:")
	switch {
	case ctx.Err() != nil:
		t.Errorf("the job hung:\n%s", output)
	case c.Fails != "":
		if err == nil || !strings.Contains(output, c.Fails) {
			t.Errorf("the job ended with %v; want a failure that says %q:\n%s", err, c.Fails, output)
		}
	case err != nil:
		t.Errorf("%v:\n%s", err, output)
	case c.MayWarn && warnings == 1:
	case !c.Warns && output != "":
		t.Errorf("the job should print nothing:\n%s", output)
	case c.Warns && (warnings != 1 || !strings.Contains(output, "rank") || !strings.Contains(output, "Isend")):
		t.Errorf("want one warning, which names the ranks and the fix:\n%s", output)
	}
}
