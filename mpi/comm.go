package mpi

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Comm is a communicator: a numbered set of ranks, whose messages never mix with those of another.
// [Run] and [Init] give the world communicator, which has every rank of the job.
type Comm struct {
	core    *comm.Comm
	origin  origin
	process *process
}

// derive wraps a communicator that was made from c. It returns nil for nil.
func (c *Comm) derive(core *comm.Comm) *Comm { return c.process.wrap(core) }

// Rank returns the caller's number in the communicator, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.core.Rank() }

// Size returns the number of ranks in the communicator.
func (c *Comm) Size() int { return c.core.Size() }

var (
	errNoComm    = fault.New(fault.Comm, "the communicator is nil or zero; use one that Run, Init or another call gave")
	errFinalized = fault.New(fault.Finalized, "the rank has left the job; make every other call first")
)

// usable returns nil if calls may be made on c.
func (c *Comm) usable() error {
	if _, err := c.space(); err != nil {
		return err
	}
	if c.process.finalized.Load() {
		return errFinalized
	}
	return nil
}

// space returns where the communicator's point-to-point messages match. The engine checks for Finalize.
func (c *Comm) space() (*engine.Context, error) {
	if c == nil || c.core == nil {
		return nil, errNoComm
	}
	return c.core.Context(), c.core.Err()
}
