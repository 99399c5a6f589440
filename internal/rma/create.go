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

// mostBytes limits a member's part, so that the parts of a host never overflow.
const mostBytes = 1 << 47

// A Config is one member's arguments to New.
type Config struct {
	Flavor     Flavor
	Base       unsafe.Pointer // of a created window
	Size, Unit int
	Alignment  int  // of allocated memory, if more than a page; a power of two
	Scattered  bool // the parts of a shared window need not be adjacent
	Wide       Wide // may be nil
}

// An introduction is what each member first tells the others.
type introduction struct {
	size, unit, slack, frame int
	address                  uintptr
	id                       uint32
	flavor                   Flavor
	scattered                bool
}

// A receipt is what a member makes of its host's segment.
type receipt struct {
	name   segmentName
	shift  int // of its part, for the alignment
	failed bool
}

// New makes a window. It is collective over the communicator, which may then be freed.
func New(c *comm.Comm, config Config) (*Window, error) {
	if err := config.check(c); err != nil {
		return nil, err
	}
	e := c.Engine()
	w := &Window{
		flavor: config.Flavor, rank: c.Rank(), group: c.Group(), engine: e, service: serviceOf(e), wide: config.Wide,
		targets: make([]Target, c.Size()),
	}
	own := introduction{
		size: config.Size, unit: config.Unit, frame: w.service.frame, address: uintptr(config.Base),
		id: w.service.ids.Add(1), flavor: config.Flavor, scattered: config.Scattered || config.Flavor != Shared,
	}
	if config.Alignment > os.Getpagesize() {
		own.slack = config.Alignment
	}
	all, err := exchange(c, own)
	if err != nil {
		return nil, err
	}
	if err := w.meet(all); err != nil {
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
	case config.Size > mostBytes || config.Alignment > mostBytes:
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

func (w *Window) meet(all []introduction) error {
	here := w.engine.Host(w.engine.Rank())
	w.frame = w.service.frame
	for rank, in := range all {
		if in.flavor != w.flavor {
			return fault.New(fault.Mismatch, "rank %d makes another flavor of window than rank %d", rank, w.rank)
		}
		t := &w.targets[rank]
		t.size, t.unit, t.id, t.address, t.seat = in.size, in.unit, in.id, in.address, -1
		if member := w.jobRank(rank); w.engine.Host(int(member)) == here {
			t.seat, w.mates = len(w.mates), append(w.mates, member)
		}
		w.frame = min(w.frame, in.frame)
	}
	w.mapped = len(w.mates) == len(all) && w.allocates()
	return nil
}

func (w *Window) allocates() bool { return w.flavor == Allocated || w.flavor == Shared }

// layOut returns where each mate's part would start in the segment, by rank, and the segment's size.
// A part that wants more alignment than a page moves down from there, into its slack.
func (w *Window) layOut(all []introduction, adjacent bool) (starts []int, size int) {
	page := os.Getpagesize()
	starts, size = make([]int, len(all)), controlBytes(len(w.mates))
	for rank, in := range all {
		if w.targets[rank].seat < 0 || !w.allocates() {
			continue
		}
		if !adjacent || rank == 0 {
			size = (size+page-1)&^(page-1) + in.slack
		}
		starts[rank], size = size, min(size+in.size, datatype.MaxBytes)
	}
	return starts, size + 1 // so that an empty last part has an address too
}

// share gives the members of each host one segment, and starts to serve the window.
func (w *Window) share(c *comm.Comm, all []introduction) (err error) {
	adjacent := slices.ContainsFunc(all, func(in introduction) bool { return !in.scattered })
	starts, size := w.layOut(all, adjacent)
	leader := slices.Index(w.group.Members(), w.mates[0])
	defer func() {
		if w.segment.stopSharing(); err != nil && w.service.withdraw(w) {
			w.segment.close()
		}
	}()
	var own receipt
	if leader == w.rank {
		w.segment, own.name, err = newSegment(size, w.engine.InProcess(), len(w.mates) > 1)
	}
	receipts, err := agree(c, own, err, size)
	if err == nil && len(w.mates) < len(all) {
		w.across, err = c.Split(0, w.rank)
	}
	if err != nil {
		return err
	}
	if leader != w.rank {
		w.segment, err = openSegment(receipts[leader].name, size, w.engine.InProcess())
	}
	if slack := all[w.rank].slack; err == nil && slack > 0 {
		own.shift = int(uintptr(w.segment.at(starts[w.rank]))) % slack
	}
	if receipts, err = agree(c, own, err, size); err != nil {
		return err
	}
	for rank := range w.targets {
		t, shift := &w.targets[rank], receipts[rank].shift
		if t.seat < 0 {
			continue
		}
		if t.control = w.segment.control(t.seat); adjacent {
			shift = receipts[0].shift
		}
		if w.allocates() {
			t.base = w.segment.at(starts[rank] - shift)
		}
	}
	if err := w.service.enrol(w); err != nil || w.mapped {
		return err
	}
	return w.barrier() // no request may come before its target serves the window
}

// agree exchanges receipts, and fails on every member if mapping failed on any.
func agree(c *comm.Comm, own receipt, failure error, size int) ([]receipt, error) {
	own.failed = failure != nil
	all, err := exchange(c, own)
	if failure != nil {
		return nil, fault.New(fault.NoMemory, "mapping %d bytes for the window's ranks on this host: %w", size, failure)
	}
	if rank := slices.IndexFunc(all, func(r receipt) bool { return r.failed }); rank >= 0 && err == nil {
		err = fault.New(fault.NoMemory, "rank %d could not map the window's memory", rank)
	}
	return all, err
}
