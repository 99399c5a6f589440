package face

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/coll/short"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These translate the arguments of a collective that are right and have no gaps, and run the call if it is short.

// A directCall reads those arguments. Once one is not of that sort, the readers give empty buffers.
type directCall struct {
	short.Call
	Arguments
	c    *Comm
	form Form
	// request is the place of that argument, which follows the communicator.
	request  int
	declined bool
}

// open reads the communicator, and reports whether the others may be read.
func (d *directCall) open(a Arguments, form Form, kind short.Kind, comm int) bool {
	d.Arguments, d.form, d.request, d.Kind = a, form, comm+1, kind
	goruntime.SetUnowned(&d.c, a.comm(comm))
	return d.c != nil && !d.c.IsInter() && (form == Blocking || form == Nonblocking && a.Address(comm+1) >= firstPage)
}

// openRooted also reads the root, which comes before the communicator.
func (d *directCall) openRooted(a Arguments, form Form, kind short.Kind, comm int) bool {
	d.Root = a.Int(comm - 1)
	return d.open(a, form, kind, comm) && uint(d.Root) < uint(d.c.Size())
}

func (d *directCall) isRoot() bool { return d.Root == d.c.Rank() }

func (d *directCall) run() error {
	team := d.c.ExistingTeam()
	if d.declined || team == nil {
		return ErrDeclined
	}
	if d.form == Blocking {
		if ran, err := team.RunShort(&d.Call); ran {
			return err
		}
		return ErrDeclined
	}
	id, started, err := team.StartShort(&d.Call)
	if !started {
		return ErrDeclined
	}
	if id == 0 && err == nil {
		id = request.SentAtOnce
	}
	d.c.started(id, d.Address(d.request))
	return err
}

func setSide(side *short.Side, address Address, n int) {
	goruntime.SetUnowned((**byte)(unsafe.Pointer(&side.Base)), at[byte](address))
	side.Len = n
}

// one reads an address, a count and a datatype.
func (d *directCall) one(i int) datatype.Buffer {
	b := d.contiguous(i)
	if b.Len < 0 {
		b.Len, d.declined = 0, true
	}
	return b
}

// blocks reads those of a buffer that has an equal block for each rank.
func (d *directCall) blocks(side *short.Side, i int) {
	const longest = 1 << 30
	b := d.one(i)
	d.Bytes, d.declined = min(b.Len, longest), d.declined || b.Len > longest
	setSide(side, Address(b.Base), d.Bytes*d.c.Size())
}

// parts reads an address, counts, displacements and a datatype, and returns the longest block.
func (d *directCall) parts(side *short.Side, i int, large bool) (longest int) {
	// A nonblocking call copies the arrays, which may be a compiler's temporaries.
	t := datatypes.find(d.Handle(i + 3))
	if large || d.form != Blocking || !t.isContiguous(d.Address(i), 1) || d.Address(i+1) < firstPage || d.Address(i+2) < firstPage {
		d.declined = true
		return 0
	}
	setSide(side, d.Address(i), 0)
	goruntime.SetUnowned(&side.Counts, at[short.Ints](d.Address(i+1)))
	goruntime.SetUnowned(&side.Displacements, at[short.Ints](d.Address(i+2)))
	side.Unit = t.Size()
	for _, count := range side.Counts[:d.c.Size()] {
		longest, d.declined = max(longest, int(count)), d.declined || count < 0
	}
	return longest * side.Unit
}

// own reads a rank's own block, which may be in place. The other side has been read, and has a place for it.
func (d *directCall) own(i int, other *short.Side) (b datatype.Buffer) {
	if d.declined {
		return b
	}
	place := other.Block(d.c.Rank(), d.Bytes)
	if d.Address(i).inPlace() {
		return place
	}
	b = d.one(i)
	d.declined = d.declined || b.Len != place.Len || b.Base == place.Base
	return b
}

func DirectBarrier(a Arguments, form Form) error {
	var d directCall
	if !d.open(a, form, short.Barrier, 0) {
		return ErrDeclined
	}
	return d.run()
}

func DirectBcast(a Arguments, form Form, _ bool) error {
	var d directCall
	if !d.openRooted(a, form, short.Bcast, 4) {
		return ErrDeclined
	}
	b := d.one(0)
	d.In.Base, d.In.Len, d.Out.Base, d.Out.Len, d.Bytes = b.Base, b.Len, b.Base, b.Len, b.Len
	return d.run()
}

func DirectGather(a Arguments, form Form, _ bool) error {
	var d directCall
	switch {
	case !d.openRooted(a, form, short.Gather, 7):
		return ErrDeclined
	case d.isRoot():
		d.blocks(&d.Out, 3)
		d.In.Buffer = d.own(0, &d.Out)
	default:
		d.In.Buffer = d.one(0)
		d.Bytes = d.In.Len
	}
	return d.run()
}

func DirectGatherv(a Arguments, form Form, large bool) error {
	var d directCall
	switch {
	case !d.openRooted(a, form, short.Gatherv, 8) || form != Blocking:
		return ErrDeclined
	case d.isRoot():
		d.parts(&d.Out, 3, large)
		d.In.Buffer = d.own(0, &d.Out)
	default:
		d.In.Buffer = d.one(0)
	}
	return d.run()
}

func DirectScatter(a Arguments, form Form, _ bool) error {
	var d directCall
	switch {
	case !d.openRooted(a, form, short.Scatter, 7):
		return ErrDeclined
	case d.isRoot():
		d.blocks(&d.In, 0)
		d.Out.Buffer = d.own(3, &d.In)
	default:
		d.Out.Buffer = d.one(3)
		d.Bytes = d.Out.Len
	}
	return d.run()
}

func DirectScatterv(a Arguments, form Form, large bool) error {
	var d directCall
	switch {
	case !d.openRooted(a, form, short.Scatterv, 8) || form != Blocking:
		return ErrDeclined
	case d.isRoot():
		d.parts(&d.In, 0, large)
		d.Out.Buffer = d.own(4, &d.In)
	default:
		d.Out.Buffer = d.one(4)
	}
	return d.run()
}

func DirectAllgather(a Arguments, form Form, _ bool) error {
	var d directCall
	if !d.open(a, form, short.Allgather, 6) {
		return ErrDeclined
	}
	d.blocks(&d.Out, 3)
	d.In.Buffer = d.own(0, &d.Out)
	return d.run()
}

func DirectAllgatherv(a Arguments, form Form, large bool) error {
	var d directCall
	if !d.open(a, form, short.Allgatherv, 7) {
		return ErrDeclined
	}
	d.Bytes = d.parts(&d.Out, 3, large)
	d.In.Buffer = d.own(0, &d.Out)
	return d.run()
}

func DirectAlltoall(a Arguments, form Form, _ bool) error {
	var d directCall
	if !d.open(a, form, short.Alltoall, 6) {
		return ErrDeclined
	}
	if d.blocks(&d.Out, 3); a.Address(0).inPlace() {
		d.In.Buffer = d.Out.Buffer
	} else if d.blocks(&d.In, 0); d.In.Len != d.Out.Len || d.In.Base == d.Out.Base {
		return ErrDeclined
	}
	return d.run()
}

func DirectAlltoallv(a Arguments, form Form, large bool) error {
	var d directCall
	if !d.open(a, form, short.Alltoallv, 8) {
		return ErrDeclined
	}
	if d.parts(&d.Out, 4, large); a.Address(0).inPlace() {
		d.In = d.Out
		return d.run()
	}
	d.parts(&d.In, 0, large)
	for rank := 0; !d.declined && rank < d.c.Size(); rank++ {
		if in, out := d.In.Block(rank, 0), d.Out.Block(rank, 0); rank == d.c.Rank() {
			d.declined = in.Len != out.Len
		} else {
			d.declined = in.Base == out.Base && in.Len > 0
		}
	}
	return d.run()
}

// directLoop reads a predefined datatype and a predefined operation. It returns nil unless so many elements have no gaps.
func (a Arguments) directLoop(i, count int) *loop {
	t, o := datatypes.predefined(a.Handle(i)), ops.predefined(a.Handle(i+1))
	if t == nil || o == nil || o.code > op.MaxLoc || t.loops == nil || uint(count) >= 1<<30 {
		return nil
	}
	// One pair may have its padding at the end.
	if l := t.loops[o.code]; l != nil && l.Exists() && (t.Dense() || count == 1 && t.TrueExtent() == l.size) {
		return l
	}
	return nil
}

// reduce reads the arguments of a reduction of count elements, of which this rank keeps some.
func (d *directCall) reduce(count, skipped, kept int, receives bool) error {
	send, recv := d.Address(0), d.Address(1)
	if send.inPlace() && receives {
		send = recv
	} else if send == recv && receives {
		return ErrDeclined
	}
	l := d.directLoop(3, count)
	if l == nil || int(send) < firstPage || receives && int(recv) < firstPage {
		return ErrDeclined
	}
	d.Loop, d.Bytes, d.Skip = l.Loop, count*l.size, skipped*l.size
	if setSide(&d.In, send, d.Bytes); receives {
		setSide(&d.Out, recv, kept*l.size)
	}
	return d.run()
}

func DirectReduce(a Arguments, form Form, _ bool) error {
	var d directCall
	if !d.openRooted(a, form, short.Reduce, 6) {
		return ErrDeclined
	}
	return d.reduce(a.Int(2), 0, a.Int(2), d.isRoot())
}

func DirectAllreduce(a Arguments, form Form, _ bool) error { return a.reduceAll(form, short.Allreduce) }

func DirectScan(a Arguments, form Form, _ bool) error { return a.reduceAll(form, short.Scan) }

func DirectExscan(a Arguments, form Form, _ bool) error { return a.reduceAll(form, short.Exscan) }

func (a Arguments) reduceAll(form Form, kind short.Kind) error {
	var d directCall
	if !d.open(a, form, kind, 5) {
		return ErrDeclined
	}
	return d.reduce(a.Int(2), 0, a.Int(2), true)
}

func DirectReduceScatterBlock(a Arguments, form Form, _ bool) error {
	var d directCall
	if !d.open(a, form, short.ReduceScatterBlock, 5) || uint(a.Int(2)) >= 1<<30 {
		return ErrDeclined
	}
	return d.reduce(a.Int(2)*d.c.Size(), a.Int(2)*d.c.Rank(), a.Int(2), true)
}

func DirectReduceScatter(a Arguments, form Form, large bool) error {
	var d directCall
	if !d.open(a, form, short.ReduceScatter, 5) || large || a.Address(2) < firstPage {
		return ErrDeclined
	}
	counts, total, skipped := at[short.Ints](a.Address(2))[:d.c.Size()], 0, 0
	for rank, count := range counts {
		if count < 0 {
			return ErrDeclined
		}
		if total += int(count); rank < d.c.Rank() {
			skipped = total
		}
	}
	return d.reduce(total, skipped, int(counts[d.c.Rank()]), true)
}
