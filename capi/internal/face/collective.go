package face

import (
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func Barrier(form Form, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	return s.run(coll.Barrier())
}

func Bcast(form Form, address Address, count int, t *Datatype, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	var buf datatype.Buffer
	if c.IsRoot(root) || s.hasShare(root) {
		buf = s.one("", address, count, t)
	}
	return s.run(coll.Bcast(buf, root))
}

// share reads a rank's own buffer in a call that has a root, which alone may be in place.
func (s *sides) share(prefix string, address Address, count int, t *Datatype, root int) datatype.Buffer {
	switch {
	case !s.hasShare(root):
		return datatype.Buffer{}
	case s.c.IsRoot(root):
		return s.own(prefix, address, count, t)
	}
	return s.one(prefix, address, count, t)
}

func Gather(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, out := s.share("send", send, sendCount, sendType, root), datatype.Buffer{}
	if c.IsRoot(root) {
		out = s.blocks("recv", c.PeerSize(), recv, recvCount, recvType)
		s.apartFromBlock(in, out)
	}
	return s.run(coll.Gather(in, out, root))
}

func Gatherv(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCounts, displacements Array, recvType *Datatype, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, outs := s.share("send", send, sendCount, sendType, root), []datatype.Buffer(nil)
	if c.IsRoot(root) {
		outs = s.parts("recv", c.PeerSize(), recv, recvCounts, displacements, recvType)
		s.apartFromPart(in, outs)
	}
	return s.run(coll.Gatherv(in, outs, root))
}

func Scatter(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, out := datatype.Buffer{}, s.share("recv", recv, recvCount, recvType, root)
	if c.IsRoot(root) {
		in = s.blocks("send", c.PeerSize(), send, sendCount, sendType)
		s.apartFromBlock(out, in)
	}
	return s.run(coll.Scatter(in, out, root))
}

func Scatterv(form Form, send Address, sendCounts, displacements Array, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, root int, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	ins, out := []datatype.Buffer(nil), s.share("recv", recv, recvCount, recvType, root)
	if c.IsRoot(root) {
		ins = s.parts("send", c.PeerSize(), send, sendCounts, displacements, sendType)
		s.apartFromPart(out, ins)
	}
	return s.run(coll.Scatterv(ins, out, root))
}

func Allgather(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, out := s.own("send", send, sendCount, sendType), s.blocks("recv", c.PeerSize(), recv, recvCount, recvType)
	s.apartFromBlock(in, out)
	return s.run(coll.Allgather(in, out))
}

func Allgatherv(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCounts, displacements Array, recvType *Datatype, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in, outs := s.own("send", send, sendCount, sendType), s.parts("recv", c.PeerSize(), recv, recvCounts, displacements, recvType)
	s.apartFromPart(in, outs)
	return s.run(coll.Allgatherv(in, outs))
}

func Alltoall(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	in := coll.InPlace()
	if !s.inPlace(send) {
		in = s.blocks("send", c.PeerSize(), send, sendCount, sendType)
	}
	out := s.blocks("recv", c.PeerSize(), recv, recvCount, recvType)
	s.apart(in, out)
	return s.run(coll.Alltoall(in, out))
}

func Alltoallv(form Form, send Address, sendCounts, sendDisplacements Array, sendType *Datatype, recv Address, recvCounts, recvDisplacements Array, recvType *Datatype, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	outs := s.parts("recv", c.PeerSize(), recv, recvCounts, recvDisplacements, recvType)
	if s.inPlace(send) {
		return s.run(coll.AlltoallvInPlace(outs))
	}
	return s.exchange(s.parts("send", c.PeerSize(), send, sendCounts, sendDisplacements, sendType), outs)
}

func Alltoallw(form Form, send Address, sendCounts, sendDisplacements, sendTypes Array, recv Address, recvCounts, recvDisplacements, recvTypes Array, c *Comm) (Request, error) {
	s := sides{c: c, form: form}
	outs := s.typedParts("recv", c.PeerSize(), recv, recvCounts, recvDisplacements, recvTypes)
	if s.inPlace(send) {
		return s.run(coll.AlltoallvInPlace(outs))
	}
	return s.exchange(s.typedParts("send", c.PeerSize(), send, sendCounts, sendDisplacements, sendTypes), outs)
}

func (s *sides) exchange(ins, outs []datatype.Buffer) (Request, error) {
	for rank := range min(len(ins), len(outs)) {
		if rank != s.c.Rank() { // programs do leave their own part where it is
			s.apart(ins[rank], outs[rank])
		}
	}
	return s.run(coll.Alltoallv(ins, outs))
}

// neighborhood starts a call on a topology. Without one, there are no neighbors and the call fails.
func neighborhood(form Form, c *Comm) (sides, *coll.Neighbors) {
	neighbors, err := c.Neighbors()
	if err != nil {
		neighbors = &coll.Neighbors{}
	}
	return sides{c: c, form: form, err: blame("comm", err)}, neighbors
}

func NeighborAllgather(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, c *Comm) (Request, error) {
	s, n := neighborhood(form, c)
	in := s.blocks("send", min(len(n.Destinations), 1), send, sendCount, sendType)
	return s.run(coll.NeighborAllgather(n, in, s.blocks("recv", len(n.Sources), recv, recvCount, recvType)))
}

func NeighborAllgatherv(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCounts, displacements Array, recvType *Datatype, c *Comm) (Request, error) {
	s, n := neighborhood(form, c)
	in := s.blocks("send", min(len(n.Destinations), 1), send, sendCount, sendType)
	return s.run(coll.NeighborAllgatherv(n, in, s.parts("recv", len(n.Sources), recv, recvCounts, displacements, recvType)))
}

func NeighborAlltoall(form Form, send Address, sendCount int, sendType *Datatype, recv Address, recvCount int, recvType *Datatype, c *Comm) (Request, error) {
	s, n := neighborhood(form, c)
	in := s.blocks("send", len(n.Destinations), send, sendCount, sendType)
	return s.run(coll.NeighborAlltoall(n, in, s.blocks("recv", len(n.Sources), recv, recvCount, recvType)))
}

func NeighborAlltoallv(form Form, send Address, sendCounts, sendDisplacements Array, sendType *Datatype, recv Address, recvCounts, recvDisplacements Array, recvType *Datatype, c *Comm) (Request, error) {
	s, n := neighborhood(form, c)
	ins := s.parts("send", len(n.Destinations), send, sendCounts, sendDisplacements, sendType)
	return s.run(coll.NeighborAlltoallv(n, ins, s.parts("recv", len(n.Sources), recv, recvCounts, recvDisplacements, recvType)))
}

func NeighborAlltoallw(form Form, send Address, sendCounts, sendDisplacements, sendTypes Array, recv Address, recvCounts, recvDisplacements, recvTypes Array, c *Comm) (Request, error) {
	s, n := neighborhood(form, c)
	ins := s.typedParts("send", len(n.Destinations), send, sendCounts, sendDisplacements, sendTypes)
	return s.run(coll.NeighborAlltoallv(n, ins, s.typedParts("recv", len(n.Sources), recv, recvCounts, recvDisplacements, recvTypes)))
}
