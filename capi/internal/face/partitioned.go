package face

import (
	"context"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/compound"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

var partitionTags compound.TagRanges

func (c *Comm) partitioned(address Address, partitions, count int, t *Datatype, peer, tag int) (compound.Partitioned, error) {
	p := compound.Partitioned{Engine: process.engine, Partitions: partitions, Peer: peer, Tag: tag}
	if partitions < 0 {
		return p, blame("partitions", fault.New(fault.Argument, "it is %d, and must not be negative", partitions))
	}
	if count < 0 || count > 0 && partitions > (1<<62)/count {
		return p, fault.New(fault.Count, "%d partitions cannot have %d elements each", partitions, count)
	}
	err := c.Context().Check(peer, tag, false)
	if err == nil {
		p.Buffer, err = buffer(address, partitions*count, t)
	}
	p.Setup, p.Data = c.PartitionContexts()
	return p, err
}

func (c *Comm) partitionedRequest(side interface {
	Start() (engine.Request, error)
	Free()
},
) (Request, error) {
	r, err := c.persistent(side.Start)
	r.origin.special = side
	return r.whenReleased(side.Free), err
}

func PsendInit(address Address, partitions, count int, t *Datatype, dest, tag int, c *Comm, _ *Info) (Request, error) {
	p, err := c.partitioned(address, partitions, count, t, dest, tag)
	if err != nil {
		return Request{}, err
	}
	sender, err := p.Sender(&partitionTags)
	if err != nil {
		return Request{}, err
	}
	return c.partitionedRequest(sender)
}

func PrecvInit(address Address, partitions, count int, t *Datatype, source, tag int, c *Comm, _ *Info) (Request, error) {
	p, err := c.partitioned(address, partitions, count, t, source, tag)
	if err != nil {
		return Request{}, err
	}
	receiver, err := p.Receiver()
	if err != nil {
		return Request{}, err
	}
	return c.partitionedRequest(receiver)
}

func Pready(partition int, r Request) error { return PreadyRange(partition, partition, r) }

func PreadyRange(first, last int, r Request) error {
	sender, err := specialOf[*compound.Sender](r, "a partitioned send")
	if err != nil {
		return err
	}
	return r.route(sender.Ready(first, last))
}

func PreadyList(_ int, partitions []int, r Request) error {
	for _, partition := range partitions {
		if err := Pready(partition, r); err != nil {
			return err
		}
	}
	return nil
}

func Parrived(r Request, partition int) (bool, error) {
	if r.id == 0 {
		return true, nil
	}
	receiver, err := specialOf[*compound.Receiver](r, "a partitioned receive")
	if err == nil {
		err = process.engine.Poll(r.id)
	}
	if err != nil {
		return false, err
	}
	arrived, err := receiver.Arrived(partition)
	if arrived && receiver.AllArrived() {
		// The helper may be about to finish the request, and programs expect the next MPI_Test to succeed.
		err = process.engine.Await(context.Background(), r.id)
	}
	return arrived, r.route(err)
}
