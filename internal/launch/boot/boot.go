// Package boot joins a process to the job that launched it, and lets ranks exchange addresses.
package boot

import (
	"fmt"
	"os"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// A Launcher is a rank's link to whatever started it. Its methods serve those of Job, and are safe from any goroutine.
type Launcher interface {
	Put(key, value string) error
	Get(owner int, key string) (string, error)
	Fence() error
	LastFence() error
	Abort(code int, reason string) error
	Finalize() error
	// Suspend is a Finalize that Resume may undo.
	Suspend() error
	Resume() error
}

// A Job is one rank's view of its job. Its methods are safe from any goroutine.
type Job struct {
	Rank, Size int
	App        int   // which of the job's programs this rank runs
	Hosts      []int // the host of each rank; ranks with equal numbers share one
	Native     bool  // the launcher is Sluice's

	// Cores holds the CPUs that the launcher inherited, and SpareCores those of them to which no rank
	// is bound. When ranks are unbound none is spare. Both are nil unless the launcher is Sluice's.
	Cores, SpareCores []int

	FenceExpires bool // the launcher fails a fence in which ranks have waited for minutes

	launcher  Launcher
	keyPrefix string  // keeps apart the keys of a process that joins again
	ending    *Ending // nil unless a Process has joined
}

// Join joins the job that environ describes, or makes a job of one rank. Errors are of class fault.Launch.
func Join(environ []string) (job *Job, err error) {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	job = &Job{}
	if job.launcher, err = connect(job, env); err != nil {
		return nil, fault.New(fault.Launch, "%w", err)
	}
	return job, nil
}

// Put publishes value under key, for every rank to Get after the next Fence.
// Both may hold any bytes. Keys are shared by the whole job, and each may be put once.
func (j *Job) Put(key, value string) error {
	if err := j.launcher.Put(j.keyPrefix+key, value); err != nil {
		return fault.New(fault.Launch, "publishing %q: %w", key, err)
	}
	return nil
}

// Get returns what the rank owner put under key before the last Fence. Under PMIx it may wait for a key never put.
func (j *Job) Get(owner int, key string) (string, error) {
	value, err := j.launcher.Get(owner, j.keyPrefix+key)
	if err != nil {
		return "", fault.New(fault.Launch, "looking up %q: %w", key, err)
	}
	return value, nil
}

// Fence returns when every rank has called it.
func (j *Job) Fence() error { return fenceError(j.launcher.Fence()) }

// LastFence is the Fence before Finalize. It publishes nothing, and Get works while it waits.
func (j *Job) LastFence() error {
	if j.ending.leftByC() {
		return nil
	}
	return fenceError(j.launcher.LastFence())
}

func fenceError(err error) error {
	if err != nil {
		return fault.New(fault.Launch, "waiting for the other ranks: %w", err)
	}
	return nil
}

// Abort ends the job with code as its status, has reason shown once, and does not return.
func (j *Job) Abort(code int, reason string) {
	if !j.Native || j.launcher.Abort(code, reason) != nil {
		fmt.Fprintf(os.Stderr, "sluice: rank %d %v\n", j.Rank, &pmi.Abort{Code: code, Reason: reason})
	}
	if !j.Native {
		_ = j.launcher.Abort(code, reason) // if the launcher cannot be told, the exit tells it
	}
	os.Exit(pmi.ExitStatus(code))
}

// Finalize tells the launcher that this rank may exit. It waits for no other rank.
func (j *Job) Finalize() error {
	leave := j.launcher.Finalize
	if j.ending != nil {
		if j.ending.stage.Load() == left {
			return nil
		}
		defer j.ending.stage.Store(left)
		if j.ending.resumable() {
			leave = j.launcher.Suspend
		}
	}
	if err := leave(); err != nil {
		return fault.New(fault.Launch, "leaving: %w", err)
	}
	return nil
}
