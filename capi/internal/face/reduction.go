package face

import (
	"math"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// how reads an operation and the type that it works on.
func (s *sides) how(op *Op, t *Datatype) coll.Op {
	how, err := reduction(op, t)
	if err != nil {
		s.fail("", err)
	}
	return how
}

// operand reads a buffer of a reduction, whose count and type have no prefix.
func (s *sides) operand(name string, address Address, count int, t *Datatype) datatype.Buffer {
	b, err := buffer(address, count, t)
	if err != nil {
		if classOf(err) != "MPI_ERR_BUFFER" {
			name = ""
		}
		s.fail(name, err)
	}
	return b
}

// operands reads both buffers. In place, recv holds the whole input.
func (s *sides) operands(send, recv Address, sendCount, recvCount int, t *Datatype) (in, out datatype.Buffer) {
	if s.inPlace(send) {
		return coll.InPlace(), s.operand("recvbuf", recv, sendCount, t)
	}
	in, out = s.operand("sendbuf", send, sendCount, t), s.operand("recvbuf", recv, recvCount, t)
	s.apart(in, out)
	return in, out
}

// reduce is run for a call that needs its operation and type for as long as its request lasts.
func (s *sides) reduce(call coll.Call, op *Op, t *Datatype) (Request, error) {
	if s.form == Blocking || s.err != nil {
		return s.run(call)
	}
	release := op.hold(t)
	r, err := s.run(call)
	if release != nil {
		r = r.whenReleased(release)
	}
	return r, err
}

func Reduce(form Form, send, recv Address, count int, t *Datatype, op *Op, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	var in, out datatype.Buffer
	switch {
	case root == engine.ProcNull:
		return s.run(coll.Reduce(in, out, coll.Op{}, root))
	case !c.IsRoot(root):
		in = s.operand("sendbuf", send, count, t)
	case s.hasShare(root):
		in, out = s.operands(send, recv, count, count, t)
	default:
		out = s.operand("recvbuf", recv, count, t)
	}
	return s.reduce(coll.Reduce(in, out, s.how(op, t), root), op, t)
}

func Allreduce(form Form, send, recv Address, count int, t *Datatype, op *Op, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, out := s.operands(send, recv, count, count, t)
	return s.reduce(coll.Allreduce(in, out, s.how(op, t)), op, t)
}

func Scan(form Form, send, recv Address, count int, t *Datatype, op *Op, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, out := s.operands(send, recv, count, count, t)
	return s.reduce(coll.Scan(in, out, s.how(op, t)), op, t)
}

func Exscan(form Form, send, recv Address, count int, t *Datatype, op *Op, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	if c.Rank() == 0 && !send.inPlace() && send != recv {
		// recv is not significant here, and nothing is written.
		return s.reduce(coll.Exscan(coll.InPlace(), s.operand("sendbuf", send, count, t), s.how(op, t)), op, t)
	}
	in, out := s.operands(send, recv, count, count, t)
	return s.reduce(coll.Exscan(in, out, s.how(op, t)), op, t)
}

func ReduceScatterBlock(form Form, send, recv Address, count int, t *Datatype, op *Op, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	if limit := math.MaxInt / c.Size(); count < 0 || count > limit {
		return Request{}, fault.New(fault.Count, "it is %d, and must be from 0 to %d", count, limit)
	}
	in, out := s.operands(send, recv, count*c.Size(), count, t)
	return s.reduce(coll.ReduceScatterBlock(in, out, s.how(op, t)), op, t)
}

func ReduceScatter(form Form, send, recv Address, recvCounts Array, t *Datatype, op *Op, c *Comm) (Request, error) {
	counts, err := recvCounts.ints(c.Size())
	if err != nil {
		return Request{}, blame("recvcounts", err)
	}
	total := 0
	for rank, count := range counts {
		if count < 0 || count > math.MaxInt-total {
			return Request{}, fault.New(fault.Count, "element %d is %d, and must be from 0 to %d", rank, count, math.MaxInt-total)
		}
		total += count
	}
	s := sides{c: c, form: form}
	in, out := s.operands(send, recv, total, counts[c.Rank()], t)
	return s.reduce(coll.ReduceScatter(in, out, counts, s.how(op, t)), op, t)
}
