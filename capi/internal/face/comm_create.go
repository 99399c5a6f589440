package face

import (
	"errors"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
)

// child gives a handle to a communicator that was made from c.
func (c *Comm) child(inner *comm.Comm, err error) (*Comm, error) {
	if err != nil {
		return nil, err
	}
	return newComm(inner, c.errhandler.get(), c.session)
}

// hinted applies the hints to what a constructor returned.
func (i *Info) hinted(c *Comm, err error) (*Comm, error) {
	if c != nil && err == nil {
		err = CommSetInfo(c, i)
	}
	return c, err
}

func CommDup(c *Comm) (*Comm, error)                      { return c.child(c.Dup()) }
func CommDupWithInfo(c *Comm, hints *Info) (*Comm, error) { return hints.hinted(CommDup(c)) }
func CommIdup(c *Comm) (*Comm, Request, error)            { return CommIdupWithInfo(c, nil) }

func CommIdupWithInfo(c *Comm, hints *Info) (*Comm, Request, error) {
	inner, id, err := c.Idup()
	dup, err := hints.hinted(c.child(inner, err))
	return dup, Request{id, c.plain}, err
}

func CommCreate(c *Comm, g *Group) (*Comm, error) { return c.child(c.Create(g.Group)) }

func CommCreateGroup(c *Comm, g *Group, tag int) (*Comm, error) {
	return c.child(c.CreateGroup(g.Group, tag))
}

func CommSplit(c *Comm, color, key int) (*Comm, error) {
	inner, err := c.Split(color, key)
	if errors.Is(err, fault.Argument) {
		err = blame("color", err)
	}
	return c.child(inner, err)
}

var splitTypes = enum[string]{
	"MPI_COMM_TYPE_SHARED": "shared", "MPI_COMM_TYPE_HW_GUIDED": "guided", "MPI_COMM_TYPE_RESOURCE_GUIDED": "resource",
	"MPI_COMM_TYPE_HW_UNGUIDED": "unguided", "MPIX_COMM_TYPE_NEIGHBORHOOD": "neighborhood", "MPI_UNDEFINED": "none",
}

// The one piece of hardware that Sluice tells apart, and the key that names it.
const resourceKey, sharedMemory = "mpi_hw_resource_type", "mpi_shared_memory"

// CommSplitType gives the null handle for a resource that it does not know, as MPI asks.
func CommSplitType(c *Comm, splitType, key int, hints *Info) (*Comm, error) {
	kind, known := splitTypes.fromC(splitType)
	if !known {
		return nil, blame("split_type", fault.New(fault.Argument, "%d is neither an MPI_COMM_TYPE_ value nor MPI_UNDEFINED", splitType))
	}
	resource, _ := hints.hint(resourceKey)
	set, _ := hints.hint("mpi_pset_name")
	dir, _ := hints.hint("nbhd_common_dirname")
	switch {
	case kind == "shared", (kind == "guided" || kind == "resource") && resource == sharedMemory:
		return hints.hinted(c.child(c.SplitByHost(key)))
	case kind == "unguided" && c.SpansHosts():
		if hints != nil {
			hints.Set(resourceKey, sharedMemory)
		}
		return hints.hinted(c.child(c.SplitByHost(key)))
	case kind == "resource" && strings.EqualFold(set, "mpi://WORLD"):
		return hints.hinted(CommSplit(c, 0, key))
	case kind == "resource" && strings.EqualFold(set, "mpi://SELF"):
		return hints.hinted(CommSplit(c, process.engine.Rank(), key))
	case kind == "neighborhood" && dir != "":
		return hints.hinted(c.child(c.SplitByDirectory(dir, key)))
	}
	return CommSplit(c, comm.Undefined, key)
}

func CommCreateFromGroup(g *Group, tag string, hints *Info, handler *Errhandler) (*Comm, error) {
	return hints.hinted(g.found(tag, handler, func() (*comm.Comm, error) { return comm.FromGroup(process.world.Comm, g.Group, tag) }))
}

func IntercommCreateFromGroups(local *Group, localLeader int, remote *Group, remoteLeader int, tag string, hints *Info, handler *Errhandler) (*Comm, error) {
	if remote == emptyGroup {
		return nil, nil
	}
	if remote == nil {
		remote = emptyGroup // which no leader can reach
	}
	return hints.hinted(local.found(tag, handler, func() (*comm.Comm, error) {
		return comm.InterFromGroups(process.world.Comm, local.Group, localLeader, remote.Group, remoteLeader, tag)
	}))
}

// found gives a handle to a communicator that has no parent.
func (g *Group) found(tag string, handler *Errhandler, create func() (*comm.Comm, error)) (*Comm, error) {
	if limit := constant("MPI_MAX_STRINGTAG_LEN"); len(tag) > limit {
		return nil, blame("stringtag", fault.New(fault.Argument, "it has %d bytes, and may have at most %d", len(tag), limit))
	}
	if err := handler.suits("communicator"); err != nil {
		return nil, err
	}
	inner, err := create()
	if err != nil {
		return nil, err
	}
	return newComm(inner, handler, g.session)
}

func IntercommCreate(c *Comm, localLeader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	var bridge *comm.Comm
	if peer != nil {
		bridge = peer.Comm
	}
	return c.child(c.CreateInter(localLeader, bridge, remoteLeader, tag))
}

func IntercommMerge(c *Comm, high bool) (*Comm, error) { return c.child(c.Merge(high)) }
