package mpi

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
)

// Each collective has one function that checks its arguments and describes it as a coll.Call.
// The blocking, nonblocking and persistent forms hand that to run, start and prepare.

// Root is what the root of a collective on an intercommunicator gives as root. The rest of its group
// give [ProcNull], and the other group gives the root's rank.
const Root = coll.Root

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error {
	team, err := c.team(c.usable())
	if err != nil {
		return err
	}
	return team.Barrier()
}

// Ibarrier starts a [Comm.Barrier]. The request finishes once every rank has started it.
func (c *Comm) Ibarrier() Request { return c.start(coll.Barrier(), c.usable()) }

// BarrierInit returns an inactive persistent request for [Comm.Barrier].
func (c *Comm) BarrierInit() Request { return c.prepare(coll.Barrier(), c.usable()) }

func (c *Comm) team(err error) (*coll.Team, error) {
	if err != nil {
		return nil, err
	}
	return c.core.Team()
}

func (c *Comm) run(call coll.Call, err error) error {
	team, err := c.team(err)
	if err != nil {
		return err
	}
	return team.Run(&call)
}

func (c *Comm) start(call coll.Call, err error) Request {
	team, err := c.team(err)
	if err != nil {
		return failed(err)
	}
	handle, err := team.Start(&call)
	return c.request(handle, err, 1)
}

func (c *Comm) prepare(call coll.Call, err error) Request {
	team, err := c.team(err)
	if err != nil {
		return failed(err)
	}
	handle, err := team.Persistent(&call)
	return c.request(handle, err, 1)
}

// ready returns nil if slices of T can travel on c. If T has pointers, the error recommends instead.
func ready[T any](c *Comm, instead string) error {
	if hasPointers[T]() {
		return pointerError[T](instead)
	}
	return c.usable()
}

// hasShare reports whether this rank gives the root something, or gets something from it.
func (c *Comm) hasShare(root int) bool { return !c.core.IsInter() || root >= 0 }

// checkBlocks checks that the slice called name has a block for each of the ranks.
func checkBlocks(name string, length, ranks, block int) error {
	if length != ranks*block {
		return fault.New(fault.Count, "%s has %d elements; it needs %d, a block of %d for each of %d ranks",
			name, length, ranks*block, block, ranks)
	}
	return nil
}

// checkDivisible is checkBlocks where this rank cannot know the length of a block.
func checkDivisible(name string, length, ranks int) error {
	if ranks > 0 && length%ranks != 0 {
		return fault.New(fault.Count, "%s has %d elements, which do not make equal blocks for %d ranks", name, length, ranks)
	}
	return nil
}

func checkParts(name string, parts, ranks int) error {
	if parts != ranks {
		return fault.New(fault.Count, "%s has %d parts; it needs one for each of %d ranks", name, parts, ranks)
	}
	return nil
}

func checkSameLength(in, out int) error {
	if in != out {
		return fault.New(fault.Count, "in has %d elements and out has %d; they must have the same number", in, out)
	}
	return nil
}
