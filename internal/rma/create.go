package rma

import (
	"os"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// maxPartBytes limits a member's part, so that the sum over a host cannot overflow.
const maxPartBytes = 1 << 47

// A Config is one member's arguments to New.
type Config struct {
	Flavor     Flavor
	Base       unsafe.Pointer // of a created window
	Size, Unit int
	Alignment  int  // of allocated memory, if more than a page; a power of two
	Scattered  bool // the parts of a shared window need not be adjacent
	Wide       Wide // may be nil
}

// A memberInfo is what each member tells the others when a window is made.
type memberInfo struct {
	size, unit int
	padding    int // to be left before its part, for an alignment above a page
	maxPayload int
	address    uintptr
	id         uint32
	flavor     Flavor
	scattered  bool
}

// A mapResult tells the others how a member's creation or mapping of its host's segment went.
type mapResult struct {
	name   segmentName
	shift  int // how far its part moves down into the padding, to be aligned in its own address space
	failed bool
}

// New makes a window. It is collective over the communicator, which may then be freed.
func New(c *comm.Comm, config Config) (*Window, error) {
	if err := config.check(c); err != nil {
		return nil, err
	}
	e := c.Engine()
	w := &Window{
		flavor: config.Flavor, rank: c.Rank(), group: c.Group(), engine: e, dispatcher: dispatcherOf(e), wide: config.Wide,
		targets: make([]target, c.Size()),
	}
	own := memberInfo{
		size: config.Size, unit: config.Unit, maxPayload: w.dispatcher.maxPayload, address: uintptr(config.Base),
		id: w.dispatcher.ids.Add(1), flavor: config.Flavor, scattered: config.Scattered || config.Flavor != Shared,
	}
	if config.Alignment > os.Getpagesize() {
		own.padding = config.Alignment
	}
	all, err := exchange(c, own)
	if err != nil {
		return nil, err
	}
	if err := w.learnMembers(all); err != nil {
		return nil, err
	}
	if config.Flavor == Created {
		w.own().base = config.Base
	}
	if err := w.share(c, all); err != nil {
		return nil, err
	}
	return w, nil
}

func (config *Config) check(c *comm.Comm) error {
	switch {
	case c.IsInter():
		return fault.New(fault.Comm, "a window cannot be made on an intercommunicator; merge it first")
	case config.Size < 0:
		return fault.New(fault.Size, "the size is %d; it must not be negative", config.Size)
	case config.Unit <= 0:
		return fault.New(fault.Displacement, "the displacement unit is %d; it must be at least 1", config.Unit)
	case config.Size > maxPartBytes || config.Alignment > maxPartBytes:
		return fault.New(fault.NoMemory, "%d bytes pass the limit of 2^47 for one rank's part", max(config.Size, config.Alignment))
	case config.Flavor == Shared && c.SpansHosts():
		return fault.New(fault.Shared, "the communicator spans several hosts; split it by host first")
	}
	return nil
}

// exchange gathers one value without pointers from every member.
func exchange[T any](c *comm.Comm, own T) ([]T, error) {
	team, err := c.Team()
	if err != nil {
		return nil, err
	}
	all, size := make([]T, c.Size()), int(unsafe.Sizeof(own))
	call := coll.Allgather(datatype.Buffer{Base: unsafe.Pointer(&own), Len: size}, datatype.Buffer{Base: unsafe.Pointer(&all[0]), Len: size * len(all)})
	return all, team.Run(&call)
}

func (w *Window) learnMembers(all []memberInfo) error {
	here := w.engine.Host(w.engine.Rank())
	w.maxPayload = w.dispatcher.maxPayload
	for rank, in := range all {
		if in.flavor != w.flavor {
			return fault.New(fault.Mismatch, "rank %d makes another flavor of window than rank %d", rank, w.rank)
		}
		t := &w.targets[rank]
		t.size, t.unit, t.id, t.address, t.hostIndex = in.size, in.unit, in.id, in.address, -1
		if member := w.jobRank(rank); w.engine.Host(int(member)) == here {
			t.hostIndex, w.onHost = int32(len(w.onHost)), append(w.onHost, member)
		}
		w.maxPayload = min(w.maxPayload, in.maxPayload)
	}
	w.allMapped = len(w.onHost) == len(all) && w.allocates()
	return nil
}

func (w *Window) allocates() bool { return w.flavor == Allocated || w.flavor == Shared }

// layOut returns where the part of each member on this host starts in the segment, by rank, and the segment's size.
// A part with padding later moves down from there, by its mapResult's shift.
func (w *Window) layOut(all []memberInfo, adjacent bool) (starts []int, size int) {
	page := os.Getpagesize()
	starts, size = make([]int, len(all)), headerBytes(len(w.onHost))
	for rank, in := range all {
		if w.targets[rank].hostIndex < 0 || !w.allocates() {
			continue
		}
		if !adjacent || rank == 0 {
			size = (size+page-1)&^(page-1) + in.padding
		}
		starts[rank], size = size, min(size+in.size, datatype.MaxBytes)
	}
	return starts, size + 1 // so that an empty last part has an address too
}

// share maps one segment into all members of each host, and starts to accept commands for the window.
func (w *Window) share(c *comm.Comm, all []memberInfo) (err error) {
	adjacent := slices.ContainsFunc(all, func(in memberInfo) bool { return !in.scattered })
	starts, size := w.layOut(all, adjacent)
	leader := slices.Index(w.group.Members(), w.onHost[0])
	defer func() {
		if w.segment.stopSharing(); err != nil && w.dispatcher.remove(w) {
			w.segment.close()
		}
	}()
	var own mapResult
	if leader == w.rank {
		w.segment, own.name, err = newSegment(size, w.engine.InProcess(), len(w.onHost) > 1)
	}
	results, err := agree(c, own, err, size)
	if err == nil && len(w.onHost) < len(all) {
		w.across, err = c.Split(0, w.rank)
	}
	if err != nil {
		return err
	}
	if leader != w.rank {
		w.segment, err = openSegment(results[leader].name, size, w.engine.InProcess())
	}
	if padding := all[w.rank].padding; err == nil && padding > 0 {
		own.shift = int(uintptr(w.segment.at(starts[w.rank]))) % padding
	}
	if results, err = agree(c, own, err, size); err != nil {
		return err
	}
	for rank := range w.targets {
		t, shift := &w.targets[rank], results[rank].shift
		if t.hostIndex < 0 {
			continue
		}
		if t.sync = w.segment.sync(t.hostIndex); adjacent {
			shift = results[0].shift
		}
		if w.allocates() {
			t.base = w.segment.at(starts[rank] - shift)
		}
	}
	if err := w.dispatcher.add(w); err != nil || w.allMapped {
		return err
	}
	return w.barrier() // no command may arrive before its target knows the window
}

// agree exchanges results, and fails on every member if mapping failed on any.
func agree(c *comm.Comm, own mapResult, failure error, size int) ([]mapResult, error) {
	own.failed = failure != nil
	all, err := exchange(c, own)
	if failure != nil {
		return nil, fault.New(fault.NoMemory, "mapping %d bytes for the window's ranks on this host: %w", size, failure)
	}
	if rank := slices.IndexFunc(all, func(r mapResult) bool { return r.failed }); rank >= 0 && err == nil {
		err = fault.New(fault.NoMemory, "rank %d could not map the window's memory", rank)
	}
	return all, err
}
