package conformance_test

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	"github.com/sluice-mpi/sluice/mpi"
)

// With one of these as its first argument, the test binary is part of a job.
const (
	playRole    = "play"    // HOST CASE FOLDER METHOD SEED
	confineRole = "confine" // RESTRICTION COMMAND...
)

const denyAttach = "attach denied"

func TestMain(m *testing.M) {
	var err error
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == playRole:
		err = play(args[1], args[2], args[3], args[4], args[5])
	case len(args) > 0 && args[0] == confineRole:
		err = confine(args[1], args[2:])
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func play(host, name, folder, method, seedText string) error {
	cases := conformance.Cases()
	c := cases[slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == name })]
	settings, err := params.FromEnviron(os.Environ())
	if err != nil {
		return err
	}
	seed, err := strconv.ParseUint(seedText, 10, 64)
	if err != nil {
		return err
	}
	main := func(world *mpi.Comm) error {
		signals := conformance.NewSignals(folder, world.Rank())
		c.Run(&conformance.Rank{Comm: world, Signals: signals, Settings: settings, Method: method, Seed: seed})
		return nil
	}

	if host == "launched" {
		mpi.Run(main)
		if c.Ranks > 1 {
			if _, err := mpi.Init(); !errors.Is(err, mpi.ErrLaunch) {
				return errors.Join(errors.New("a second Init was not refused"), err)
			}
		}
		return nil
	}
	members, err := newJob(host, c.Ranks, settings, seed)
	if err != nil {
		return err
	}
	return inproc.Run(members, func(world *mpi.Comm) error {
		// No abort reaches a rank that waits for a signal, so a failure ends the process at once.
		defer func() {
			if cause := recover(); cause != nil {
				fmt.Fprintf(os.Stderr, "rank %d: %v\n\n%s", world.Rank(), cause, debug.Stack())
				os.Exit(1)
			}
		}()
		return main(world)
	})
}
