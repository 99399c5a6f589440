package job

import (
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// treeOf returns a rank's place in the binomial tree that spans the job. Rank 0 is its own parent.
func treeOf(rank, size int) (parent int, children []int) {
	for bit := 1; rank&bit == 0 && rank+bit < size; bit <<= 1 {
		children = append(children, rank+bit)
	}
	return rank & (rank - 1), children
}

// barrier gathers up the tree and releases down it, which takes the fewest messages.
func barrier(e *engine.Engine) error {
	rank, size := e.Rank(), e.Size()
	c := &engine.Context{ID: engine.OwnContextID, Rank: int32(rank), Peers: make([]int32, size)}
	for i := range c.Peers {
		c.Peers[i] = int32(i)
	}
	var nothing datatype.Buffer
	parent, children := treeOf(rank, size)
	for _, child := range children {
		if _, err := e.Recv(c, nothing, child, 0); err != nil {
			return err
		}
	}
	if rank > 0 {
		if _, err := e.Sendrecv(c, nothing, parent, 0, nothing, parent, 0); err != nil {
			return err
		}
	}
	for _, child := range children {
		if err := e.Send(c, nothing, child, 0, engine.Standard); err != nil {
			return err
		}
	}
	return nil
}
