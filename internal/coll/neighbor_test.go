package coll

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// tryNeighbors runs all four collectives. The block from source i left that rank as its block edge(i).
func tryNeighbors(m *member, n *Neighbors, edge func(i int) int) error {
	const absent = 777
	for k := neighborAllgather; k < kindCount; k++ {
		for f := range persistentForm + 1 {
			sent, got := make([]uint64, len(n.Destinations)+1), make([]uint64, len(n.Sources))
			want := slices.Repeat([]uint64{absent}, len(got))
			var ins, outs []datatype.Buffer
			for i := range sent {
				sent[i] = pattern(m.rank, i, 0)
				ins = append(ins, datatype.Values(sent[i:i+1]))
			}
			for i, source := range n.Sources {
				outs = append(outs, datatype.Values(got[i:i+1]))
				if source != engine.ProcNull && k >= neighborAlltoall {
					want[i] = pattern(source, edge(i), 0)
				} else if source != engine.ProcNull {
					want[i] = pattern(source, 0, 0)
				}
			}
			degree := len(n.Destinations)
			call := []Call{
				NeighborAllgather(n, ins[0], datatype.Values(got)), NeighborAllgatherv(n, ins[0], outs),
				NeighborAlltoall(n, datatype.Values(sent[:degree]), datatype.Values(got)), NeighborAlltoallv(n, ins[:degree], outs),
			}[k-neighborAllgather]
			err := perform(m.world, f, call, func() { copy(got, slices.Repeat([]uint64{absent}, len(got))) }, func() error {
				if !slices.Equal(got, want) {
					return fmt.Errorf("got %x, want %x", got, want)
				}
				return nil
			})
			if err != nil {
				return fmt.Errorf("%v %v: %w", f, k, err)
			}
		}
	}
	return nil
}

// The dimensions are a circle of all the ranks, a circle of one, and a line of one.
func TestCartesianNeighborsThatRepeat(t *testing.T) {
	for size := 1; size <= 3; size++ {
		runJob(t, size, func(m *member) error {
			around := []int{(m.rank + size - 1) % size, (m.rank + 1) % size, m.rank, m.rank, engine.ProcNull, engine.ProcNull}
			return tryNeighbors(m, &Neighbors{around, around, true}, func(i int) int { return i ^ 1 })
		}, fmt.Sprint("SLUICE_CHECK=", size%2))
	}
}

func TestGraphEdgesMatchInOrder(t *testing.T) {
	runJob(t, 4, func(m *member) error {
		n := []Neighbors{{Destinations: []int{1, 2, 1}}, {Sources: []int{0, 2, 0}}, {Sources: []int{0}, Destinations: []int{1}}, {}}[m.rank]
		edges := [][]int{nil, {0, 0, 2}, {1}, nil}[m.rank]
		return tryNeighbors(m, &n, func(i int) int { return edges[i] })
	})
}
