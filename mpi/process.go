package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/launch/job"
)

// The job's exit status when Run ends it. That of a panic is the one that Go itself uses.
const (
	errorStatus = 1
	panicStatus = 2
)

// A process is what all of a rank's communicators share.
type process struct {
	member      *job.Member
	world, self *Comm
	finalized   atomic.Bool
}

func init() {
	inproc.NewWorld = func(member *job.Member) (inproc.World, error) { return newWorld(member) }
}

func newWorld(member *job.Member) (*Comm, error) {
	world, self, err := comm.Predefined(member.Engine)
	if err != nil {
		return nil, err
	}
	p := &process{member: member}
	p.world, p.self = p.wrap(world), p.wrap(self)
	return p.world, nil
}

func (p *process) wrap(core *comm.Comm) *Comm {
	if core == nil {
		return nil
	}
	c := &Comm{core: core, origin: origin{engine: p.member.Engine}, process: p}
	core.Face = c
	return c
}

// Run joins the job, calls main with the world communicator, and finalizes. It returns only if all
// of that went well. If main returns an error or panics, Run ends every rank, with a message on
// standard error and exit status 1 or 2.
func Run(main func(world *Comm) error) {
	world, err := Init()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", err)
		os.Exit(errorStatus)
	}
	member, returned := world.process.member, false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if cause == nil {
			member.Abort(errorStatus, "runtime.Goexit was called inside mpi.Run")
		}
		fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", cause, debug.Stack())
		member.Abort(panicStatus, fmt.Sprint("panic: ", cause))
	}()
	if err = main(world); err == nil {
		if err = world.Finalize(); errors.Is(err, ErrFinalized) {
			err = nil
		}
	}
	returned = true
	if err != nil {
		member.Abort(errorStatus, err.Error())
	}
}

// hasPeers is set once the process has used up its place in a job. Joining again would make a job of one rank.
var hasPeers atomic.Bool

// Init joins the job that launched this process, and returns the world communicator. Without a launcher
// the job has one rank. Call it once, and call [Comm.Finalize] before the process exits; [Run] does both.
// It raises GOMAXPROCS to 2 if it is 1, so that messages can move while the program computes.
func Init() (*Comm, error) {
	if hasPeers.Load() {
		return nil, fault.New(fault.Launch, "this process has joined its job already; call Init or Run once, and share the communicator")
	}
	member, err := job.Join(os.Environ())
	if err != nil {
		return nil, err
	}
	hasPeers.Store(member.Engine.Size() > 1)
	return newWorld(member)
}

// Finalize leaves the job, whichever of its communicators c is. It waits until every rank has called it.
// Calls that communicate give [ErrFinalized] afterwards. A rank that exits without it ends the whole job.
func (c *Comm) Finalize() error {
	if c == nil || c.process == nil {
		return errNoComm
	}
	self, world := c.process.self.core, c.process.world.core
	err := errors.Join(self.Attributes().Clear(self), world.Attributes().Clear(world))
	c.process.finalized.Store(true)
	return errors.Join(err, c.process.member.Finalize())
}

// Abort ends every rank of the job at once, with code as its exit status. It does not return.
// After [Comm.Finalize] it ends only the caller.
func (c *Comm) Abort(code int) {
	c.process.member.Abort(code, "Abort was called")
	runtime.Goexit() // under mpitest, where the process lives on
}
