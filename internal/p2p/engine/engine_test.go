package engine

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

type rank struct {
	*Engine
	world *Context
}

// pair returns two connected ranks. permit, if not nil, may refuse a rank's attach.
func pair(t *testing.T, s params.Settings, permit func(rank int, write bool) error) (ranks [2]rank) {
	segment := shm.Heap(shm.Config{Ranks: 2, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 1})
	for i := range ranks {
		e := New(Config{Rank: i, Size: 2, Hosts: []int{0, 0}, Settings: s, Crowding: 1, InProcess: true})
		options := shm.Options{Grew: e.core.Grew}
		if permit != nil {
			options.Permit = func(write bool) error { return permit(i, write) }
		}
		e.Connect(router.New(segment.Open(i, options)))
		t.Cleanup(e.Close)
		ranks[i] = rank{e, &Context{Rank: int32(i), Peers: []int32{0, 1}}}
	}
	return ranks
}

func TestATransferFinishesWhenAttachWorksOnlyInPart(t *testing.T) {
	s := params.Default()
	s.Copy, s.ChunkSize = "attach", 8<<10
	var reads atomic.Int32
	refuseIf := map[bool]error{true: errors.New("refused")}
	for name, permit := range map[string]func(int, bool) error{
		"the sender is denied": func(rank int, _ bool) error { return refuseIf[rank == 0] },
		"reads fail":           func(rank int, write bool) error { return refuseIf[rank == 1 && !write && reads.Add(1)%2 == 0] },
	} {
		for _, senderWaits := range []bool{false, true} {
			reads.Store(0)
			r := pair(t, s, permit)
			out, in := bytes.Repeat([]byte("0123456"), 100_000), make([]byte, 700_000)
			receive, _ := r[1].Irecv(r[1].world, datatype.Bytes(in), 0, 0)
			send, _ := r[0].Isend(r[0].world, datatype.Bytes(out), 1, 0, Standard)
			waits := []func() (Status, error){func() (Status, error) { return r[1].Wait(receive) }, func() (Status, error) { return r[0].Wait(send) }}
			if senderWaits {
				waits[0], waits[1] = waits[1], waits[0]
			}
			for _, wait := range waits {
				if _, err := wait(); err != nil {
					t.Fatal(err)
				}
			}
			if !bytes.Equal(in, out) {
				t.Errorf("%s: wrong bytes", name)
			}
		}
	}
}
