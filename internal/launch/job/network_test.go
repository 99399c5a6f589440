package job

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// A spy notes the peers of which its streams report anything, which they do for each connection.
type spy struct {
	streams
	mu    sync.Mutex
	peers map[int32]bool
}

func (s *spy) Poll(thorough bool) []network.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.streams.Poll(thorough)
	for _, event := range events {
		s.peers[event.Peer] = true
	}
	return events
}

func connections(m *Member) int {
	s := m.streams.(*spy)
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.peers)
}

// spied is Spread for a test that counts connections.
func spied(hosts []int, settings params.Settings) ([]*Member, error) {
	j, err := newLocalJob(hosts, settings, float64(len(hosts)))
	if err != nil {
		return nil, err
	}
	for _, m := range j.members {
		m.streams = &spy{streams: m.streams, peers: map[int32]bool{}}
	}
	return j.connect(j.route)
}

func TestARankConnectsOnlyToItsRemoteNeighbours(t *testing.T) {
	const side = 4
	hosts, peers := make([]int, side*side), make([]int32, side*side)
	for rank := range hosts {
		hosts[rank], peers[rank] = rank, int32(rank)
	}
	hosts[1] = 0
	members, err := spied(hosts, params.Default())
	if err != nil {
		t.Fatal(err)
	}
	each := func(f func(rank int, m *Member) error) {
		var all sync.WaitGroup
		for rank, m := range members {
			all.Go(func() {
				if err := f(rank, m); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	}
	each(func(rank int, m *Member) error {
		c := &engine.Context{ID: engine.FirstContextID, Rank: int32(rank), Peers: peers}
		at := func(down, right int) int { return (rank/side+down+side)%side*side + (rank+right+side)%side }
		for _, d := range [][2]int{{0, 1}, {0, -1}, {1, 0}, {-1, 0}} {
			if _, err := m.Engine.Sendrecv(c, datatype.Buffer{}, at(d[0], d[1]), 0, datatype.Buffer{}, at(-d[0], -d[1]), 0); err != nil {
				return err
			}
		}
		return nil
	})
	for rank, m := range members {
		if got, want := connections(m), map[bool]int{true: 3, false: 4}[rank < 2]; got != want {
			t.Errorf("rank %d holds %d connections; want %d", rank, got, want)
		}
	}
	each(func(_ int, m *Member) error { return m.Finalize() })
}

// Each rank swaps with one of the other host. The first round opens the connection, and earns the room.
func TestUpToFourEagerLimitsGoWholeBetweenHosts(t *testing.T) {
	const rounds = 4
	settings := params.Default()
	for size, eager := range map[int]bool{settings.EagerLimit + 1: true, 4 * settings.EagerLimit: true, 4*settings.EagerLimit + 1: false} {
		members, err := Spread([]int{0, 0, 1, 1}, settings)
		if err != nil {
			t.Fatal(err)
		}
		each(t, members, func(m *Member) error {
			e, in := m.Engine, make([]byte, size)
			peer, before := e.Rank()^2, e.Stats().Eager.Bytes
			for round := range rounds {
				out := bytes.Repeat([]byte{byte(round + e.Rank())}, size)
				if _, err := e.Sendrecv(world(e), datatype.Bytes(out), peer, 0, datatype.Bytes(in), peer, 0); err != nil {
					return err
				}
				if bytes.Count(in, []byte{byte(round + peer)}) != size {
					return fmt.Errorf("wrong bytes in round %d", round)
				}
			}
			if got := e.Stats().Eager.Bytes - before; eager != (got >= int64(size)*(rounds-2)) {
				return fmt.Errorf("%d bytes went eagerly in %d messages of %d", got, rounds, size)
			}
			return nil
		})
	}
}
