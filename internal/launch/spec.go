// Package launch starts a job's ranks, serves them PMI-1, carries their output, and ends them.
//
// Two processes share the work, so that either can clean up when the other is killed:
//
//	front        what the user started; it checks the Spec, and passes on signals (front.go)
//	supervisor   its child, in a session of its own; the parent of the ranks (supervisor.go, job.go)
//
// Both adopt orphans, so whatever a rank starts stays their descendant, even after setsid.
//
// In a job that has other hosts, the launcher's supervisor runs no ranks. It is the head (head.go), and starts an
// agent on each host, its own too. An agent is again a front and a supervisor (agent.go), and its standard input and
// output are its link to the head. So the launcher opens no port, and needs no secret,
// except under PBS, LSF and Grid Engine (callback.go).
package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/hosts"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
)

// MaxRanks is the most ranks that one host runs.
const MaxRanks = 4096

// The launcher's own exit statuses follow the shell and timeout(1).
const (
	StatusFailed        = 1
	StatusUsage         = 2
	StatusTimeout       = 124
	StatusNotExecutable = 126
	StatusNotFound      = 127
	statusSignal        = 128 // plus the signal's number
)

// A Spec describes a job.
type Spec struct {
	Apps []App // their ranks are numbered in this order

	HostFile string       // empty for the allocation or the file that the environment names, or else this host
	Hosts    []hosts.Host // in place of those, which then only give the slots of bare names
	PerHost  int          // in place of every host's slots; 0 for none
	Dealing  hosts.Policy
	Binding  topology.Policy
	Launcher string // how agents start: "ssh", "rsh", "fork" or a hosts.Scheduler; empty for the allocation's way, or else ssh

	// As with Open MPI:
	EachAppAlone    bool // PerHost and Dealing.ByNode hold for each app by itself, from the first host
	PoolAppHosts    bool // if the job has no hosts, an app with none runs on those of the others
	NoOversubscribe bool // a job with no hosts has at most a rank for each CPU

	DryRun         bool
	ReportBindings bool
	TagOutput      bool
	Timeout        time.Duration // 0 for none

	Report, Trace string // the files that the launcher writes; Run takes them from the settings
}

// An App is one program of a job.
type App struct {
	Ranks int          // 0 for one in each slot or, as one of several on the same hosts, for one
	Argv  []string     // an executable, or a Go package folder or file; then its arguments
	Env   []string     // NAME=value, over the launcher's own
	Dir   string       // empty for the launcher's own
	Hosts []hosts.Host // in place of the job's

	NoForwarding bool // on other hosts Env lies over the login's environment, and not over the launcher's
}

// A Failure is why a job did not start or did not succeed.
type Failure struct {
	Status int
	Err    error // nil if the user has been told, or need not be
}

func (f *Failure) Error() string {
	if f.Err == nil {
		return fmt.Sprintf("exit status %d", f.Status)
	}
	return f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

func failf(status int, format string, args ...any) *Failure {
	return &Failure{status, fmt.Errorf(format, args...)}
}

// Usagef returns the failure for a command line that is wrong.
func Usagef(format string, args ...any) error {
	return &Failure{StatusUsage, fault.New(fault.Argument, format, args...)}
}

// Report shows err in one line on standard error, and returns the exit status for it.
func Report(err error) int {
	if err == nil {
		return 0
	}
	failure := &Failure{StatusFailed, err}
	errors.As(err, &failure)
	if failure.Err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", failure.Err)
	}
	return failure.Status
}

func (s *Spec) size() (ranks int) {
	for _, app := range s.Apps {
		ranks += app.Ranks
	}
	return ranks
}

// appOf returns which app a rank runs.
func (s *Spec) appOf(rank int) (app int) {
	for ; rank >= s.Apps[app].Ranks; app++ {
		rank -= s.Apps[app].Ranks
	}
	return app
}

// loadSettings refuses a bad setting, warns of misspelled ones, and hands the others to the apps. It returns the first app's.
func (s *Spec) loadSettings() (first params.Settings, err error) {
	var warnings []string
	for i, app := range s.Apps {
		loaded, err := params.Load(os.Environ(), without(app.Env, peersLaunching))
		if err != nil {
			return first, &Failure{StatusUsage, err}
		}
		if i == 0 {
			first = loaded.Settings
		}
		s.Apps[i].Env = slices.Concat(loaded.Exported, app.Env, loaded.Handover())
		for _, warning := range loaded.Warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	Warn(warnings...)
	return first, nil
}

// Warn shows each warning in one line on standard error.
func Warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "sluice: warning:", warning)
	}
}
