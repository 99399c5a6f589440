package waits

import (
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

type frame struct {
	header  transport.Header
	payload []byte
}

// slowRDMA is one end of a network whose pulls outlast the test. It wakes nobody.
type slowRDMA struct {
	transport.Network
	state   transport.State
	draft   frame
	in, out chan frame
}

func (n *slowRDMA) State() *transport.State                                  { return &n.state }
func (n *slowRDMA) Publish(transport.Urgency)                                { n.out <- n.draft }
func (n *slowRDMA) Watch(on bool)                                            { n.state.Watching.Store(on) }
func (n *slowRDMA) Trim() bool                                               { return false }
func (n *slowRDMA) Close()                                                   {}
func (n *slowRDMA) Register([]byte) transport.Registration                   { return n }
func (n *slowRDMA) Handle() transport.Handle                                 { return transport.Handle{} }
func (n *slowRDMA) Pull(peer.ID, []byte, transport.Handle, transport.Header) {}

func (n *slowRDMA) Reserve(to peer.ID, payload int) (*transport.Header, []byte) {
	n.draft = frame{transport.Header{Source: 1 - to}, make([]byte, payload)}
	return &n.draft.header, n.draft.payload
}

func (n *slowRDMA) Receive() (*transport.Header, []byte) {
	select {
	case f := <-n.in:
		return &f.header, f.payload
	default:
		return nil, nil
	}
}

// flushed are ranks with no frame in flight between them.
type flushed []*rank

func (flushed) Flush([]int32) bool { return true }

func (f flushed) Look(ranks []int32, _ bool) (states []waitfor.State, ok bool) {
	for _, i := range ranks {
		s, err := f[i].tracker.State()
		if err != nil {
			return nil, false
		}
		states = append(states, s)
	}
	return states, true
}

// The receiver takes the first message with no word to its sender, and is blocked waiting for the second.
// Neither is stuck, unless the tags differ.
func TestASendThatIsBeingPulledIsNotStuck(t *testing.T) {
	for tag, stuck := range []bool{false, true} {
		s, wires := params.Default(), [2]chan frame{make(chan frame, 64), make(chan frame, 64)}
		segment := shm.Heap(shm.Config{Ranks: 2, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 1})
		var calls sync.WaitGroup
		t.Cleanup(calls.Wait)
		ranks := make(flushed, 2)
		for i := range ranks {
			e := engine.New(engine.Config{Rank: i, Size: 2, Hosts: []int{0, 1}, Settings: s, Crowding: 1, InProcess: true})
			network := &slowRDMA{state: transport.State{MaxPayload: 1 << 16}, in: wires[i], out: wires[1-i]}
			e.Connect(router.WithNetwork(segment.Open(i, shm.Options{Grew: e.Core().Grew}), []peer.ID{peer.ID(i)}, network))
			tracker := Start(Config{Engine: e})
			tracker.Close() // so that no alarm rings
			t.Cleanup(e.Close)
			ranks[i] = &rank{Engine: e, world: &engine.Context{Rank: int32(i), Peers: []int32{0, 1}}, tracker: tracker}
		}
		sender, receiver := ranks[0], ranks[1]
		_, _ = receiver.Irecv(receiver.world, datatype.Bytes(make([]byte, large.Len)), 0, 0)
		send, _ := sender.Isend(sender.world, large, 1, tag, engine.Synchronous)
		_ = receiver.Poll()
		calls.Go(func() { _, _ = sender.Wait(send) })
		calls.Go(func() { _, _ = receiver.Recv(receiver.world, datatype.Buffer{}, 0, 2) })
		for _, r := range ranks {
			for !r.after(0, r.Core().PollerListed) {
				time.Sleep(time.Millisecond)
			}
		}
		if pulled := receiver.Stats().Attached.Messages == 1; pulled == stuck {
			t.Fatalf("tag %d: pulled is %t", tag, pulled)
		}
		if proved := waitfor.Prove(0, ranks) != nil || waitfor.Prove(1, ranks) != nil; proved != stuck {
			t.Errorf("tag %d: a deadlock is proved: %t", tag, proved)
		}
		needs := func() bool { return len(receiver.tracker.searchNode(receiver.tracker.readClock(), false).Needs) > 0 }
		if got := receiver.after(0, needs); got != stuck {
			t.Errorf("tag %d: the receiver could be in a proved cycle: %t", tag, got)
		}
	}
}
