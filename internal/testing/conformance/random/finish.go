package random

import (
	"errors"
	"fmt"

	"github.com/sluice-mpi/sluice/mpi"
)

// finish receives whatever is left, once every rank has taken its steps.
func (r *runner) finish() error {
	if err := r.shareSends(); err != nil {
		return err
	}
	for len(r.openReceives) > 0 {
		if err := r.cancelReceive(len(r.openReceives) / 2); err != nil {
			return err
		}
	}
	var due []pattern
	for id, m := range r.program.messages {
		if m.dest == r.rank && !r.received[id] && !r.sends[id].cancelled {
			due = append(due, pattern{m.comm, mpi.AnySource, r.rank, mpi.AnyTag})
		}
	}
	for _, p := range due {
		o := r.open(step{pattern: p, room: longest}, now())
		status, err := mpi.Recv(r.comms[p.comm], o.buf, p.source, p.tag)
		if err := r.record(o, status, err); err != nil {
			return err
		}
	}
	for _, o := range r.openSends {
		if _, err := o.request.Wait(); err != nil {
			return err
		}
		r.sends[o.id].ended = now()
	}
	return errors.Join(r.shareSends(), r.nothingIsLeft(), r.comms[0].Barrier())
}

// shareSends gives every rank the record that each message's source has.
func (r *runner) shareSends() error {
	world := r.comms[0]
	all := make([]sendRecord, len(r.sends)*world.Size())
	err := mpi.Allgather(world, r.sends, all)
	for id, m := range r.program.messages {
		r.sends[id] = all[m.source*len(r.sends)+id]
	}
	return err
}

func (r *runner) nothingIsLeft() error {
	for _, c := range r.comms {
		if status, found, err := mpi.Iprobe[byte](c, mpi.AnySource, mpi.AnyTag); found {
			return fmt.Errorf("a stray message: %+v", status)
		} else if err != nil {
			return err
		}
	}
	if stats := r.comms[0].Stats(); r.program.safe && stats.PeakStretched != 0 {
		return fmt.Errorf("the budget stretched, with no cycle: %+v", stats)
	}
	return nil
}
