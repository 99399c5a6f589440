package boot

import (
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// A Process joins its job as a C program needs: it may join again after it has left, for a session that follows
// MPI_Finalize, and it lets the C library end the job or leave it without Go.
type Process struct {
	Ending *Ending
	latest *Job
}

// Ending is struct sluice_ending of capi/core/bridge.h: what a signal handler needs in order to speak to the
// launcher, while the thread that it interrupted may hold any lock of Go's.
//
// Whichever side moves stage on from joined enters the last fence, leaves the job and sets left. The other waits for that.
type Ending struct {
	stage          atomic.Int32
	socketUser     atomic.Int32 // who is between a request and its reply; C never gives the socket back
	socket, sentry int32        // descriptors, or -1
	rank           int32
	native, pmix   bool
	keepsPMIx      bool // set by C, which then calls PMIx_Finalize as the process exits
}

// resumable reports whether the process leaves its job in a way that lets it join again.
func (e *Ending) resumable() bool { return !e.pmix || e.keepsPMIx }

const (
	_ = iota
	joined
	leavingInGo
	leavingInC
	left
)

const nobody, goCode, cCode = 0, 1, 2

// Lock takes the launcher's socket for one request. If C has it, the process is about to end.
func (e *Ending) Lock() {
	for !e.socketUser.CompareAndSwap(nobody, goCode) {
		time.Sleep(time.Second)
	}
}

// Unlock follows the reply.
func (e *Ending) Unlock() { e.socketUser.CompareAndSwap(goCode, nobody) }

// Join is the package's Join the first time. Later, the ranks that have left meet again.
func (p *Process) Join(environ []string) (job *Job, err error) {
	if p.latest == nil {
		job, err = Join(environ)
	} else {
		job, err = p.latest.resume()
	}
	if err != nil {
		return nil, err
	}
	e := p.Ending
	p.latest, job.ending = job, e
	e.socket, e.sentry, e.rank, e.native = -1, -1, int32(job.Rank), job.Native
	switch l := job.launcher.(type) {
	case *pmiLauncher:
		e.socket, e.sentry = int32(l.socket.file.Fd()), l.sentry.descriptor()
		l.client.Share(e)
	case *noLauncher:
	default:
		e.pmix = true
	}
	e.stage.Store(joined)
	return job, nil
}

func (j *Job) resume() (*Job, error) {
	if j.ending.stage.Load() != left || j.ending.socketUser.Load() != nobody {
		return nil, fault.New(fault.Finalized, "the process cannot join its job again, since it did not leave it in order")
	}
	if !j.ending.resumable() {
		return nil, fault.New(fault.Launch, "under PMIx a session may follow MPI_Finalize only in an executable that is linked "+
			"with MPI_Session_init; start the first session before MPI_Finalize")
	}
	if err := j.launcher.Resume(); err != nil {
		return nil, fault.New(fault.Launch, "joining the job again: %w", err)
	}
	again := *j
	again.keyPrefix += "+"
	return &again, nil
}

// leftByC is for the last fence. It claims the leaving for Go, or else waits until C has left the job.
func (e *Ending) leftByC() bool {
	if e == nil || e.stage.CompareAndSwap(joined, leavingInGo) {
		return false
	}
	for e.stage.Load() == leavingInC {
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

// Leaving reports whether a signal handler has finalized for this rank, unknown to its engine. It is false for a nil Job.
func (j *Job) Leaving() bool {
	return j != nil && j.ending != nil && j.ending.socketUser.Load() == cCode && j.ending.stage.Load() >= leavingInC
}
