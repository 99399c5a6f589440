package launch

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// Extent returns how many ranks a job would have, and whether on several hosts.
func Extent(spec Spec) (ranks int, severalHosts bool, err error) {
	spec.Apps, spec.DryRun = slices.Clone(spec.Apps), true
	p, err := newPlan(spec, "")
	if err != nil {
		return 0, false, err
	}
	return p.Spec.size(), len(p.Nodes) > 1, nil
}

// A Series runs one job many times. It warns and places the ranks once. On one host it also builds Go source once.
type Series struct {
	plan     *plan
	settings params.Settings
	scratch  string
}

// NewSeries prepares the runs. Its error is for Report.
func NewSeries(spec Spec) (s *Series, err error) {
	s = &Series{}
	if s.settings, err = spec.loadSettings(); err != nil {
		return nil, err
	}
	if s.plan, err = newPlan(spec, s.settings.SSH); err != nil {
		return nil, err
	}
	if err := checkDescriptors(s.plan.descriptorsFor()); err != nil || !s.plan.isLocal() {
		return s, err
	}
	if s.scratch, err = scratchName(); err != nil {
		return nil, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals()...)
	defer signal.Stop(signals)
	for i, app := range s.plan.Spec.Apps {
		source, isSource, err := locate(app)
		if isSource {
			app.Argv = slices.Clone(app.Argv)
			app.Argv[0], err = build(app.Argv[0], source, appScratch(s.scratch, i), signals)
		}
		if s.plan.Spec.Apps[i] = app; err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Run runs the job with more variables, within limit and the job's own timeout. input may be nil.
// The job's standard output and error, and the reason for a failure, go to output.
func (s *Series) Run(environ []string, limit time.Duration, input, output *os.File) error {
	p := *s.plan
	p.Spec.Apps = slices.Clone(p.Spec.Apps)
	for i, app := range p.Spec.Apps {
		p.Spec.Apps[i].Env = slices.Concat(app.Env, environ)
	}
	if p.Spec.Timeout == 0 || limit < p.Spec.Timeout {
		p.Spec.Timeout = limit
	}
	// A run that is cut off is of no use, and so neither is its checkpoint.
	return front(orders{Plan: &p, HostTimeout: s.settings.HostTimeout, Grace: termGrace}, streams{input, output, output})
}

// Close removes what was built.
func (s *Series) Close() { _ = os.RemoveAll(s.scratch) }

// UntilInterrupted returns a context that ends with any signal that ends a job, also between two runs.
func UntilInterrupted() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), endingSignals()...)
}
