package router

import (
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A stub network has a number of frames to deliver, and notes what it is asked. Any other method panics.
type stub struct {
	transport.Network
	state     transport.State
	frames    int
	receives  int
	full      bool
	published []transport.Urgency
}

func (s *stub) State() *transport.State     { return &s.state }
func (s *stub) Publish(u transport.Urgency) { s.published = append(s.published, u) }
func (s *stub) Watch(on bool)               { s.state.Watching.Store(on) }

func (s *stub) Reserve(peer.ID, int) (*transport.Header, []byte) {
	if s.full {
		return nil, nil
	}
	return new(transport.Header), nil
}

func (s *stub) Receive() (*transport.Header, []byte) {
	s.receives++
	s.state.Due.Store(false)
	if s.frames == 0 {
		s.state.Work = transport.Idle
		return nil, nil
	}
	s.frames--
	return &transport.Header{Source: remote}, nil
}

// Rank 0 shares memory with ranks 1 and 3.
const remote = 2

func newRouter() (*Router, *stub) {
	network := new(stub)
	segment := shm.Heap(shm.Config{Ranks: 4, InboxSize: 64 << 10, LaneSize: 64 << 10, StagingSize: 64 << 10})
	return WithNetwork(segment.Open(0, shm.Options{Grew: func() {}}), []peer.ID{0, 1, 3}, network), network
}

func (r *Router) send(to peer.ID, urgency transport.Urgency) {
	if h, _ := r.Reserve(to, 0, false); h != nil {
		r.Publish(urgency)
	}
}

func TestOnlyFramesForRemotePeersReachTheNetwork(t *testing.T) {
	r, network := newRouter()
	for id := range peer.ID(4) {
		if r.send(id, transport.Trivial); r.Remote(id) != (id == remote) {
			t.Errorf("Remote(%d) is %t", id, r.Remote(id))
		}
	}
	if h, _ := r.Next(); h == nil || len(network.published) != 1 || network.receives != 0 {
		t.Errorf("got the frame %v; the network sent %d and was polled %d times", h, len(network.published), network.receives)
	}
}

func TestAQuietNetworkIsPolledRarelyUntilItHasWork(t *testing.T) {
	r, network := newRouter()
	polls := func() int {
		network.receives = 0
		for range 100 * rarestPoll {
			r.Next()
		}
		return network.receives
	}
	for range 10 {
		polls()
	}
	if n := polls(); n != 100 {
		t.Errorf("it was polled %d times, want 100", n)
	}
	for name, tell := range map[string]func(){
		"is due": func() { network.state.Due.Store(true) }, "holds frames": func() { network.state.Work = transport.Output },
	} {
		r.skipped, network.receives = 0, 0
		tell()
		if r.Next(); network.receives != 1 {
			t.Errorf("a network that %s was not polled", name)
		}
	}
}

func TestAFloodFromTheHostLeavesTheNetworkItsTurn(t *testing.T) {
	r, network := newRouter()
	network.frames = 1
	for range rarestPoll + 1 {
		r.send(0, transport.Routine)
		if h, _ := r.Next(); h.Source == remote {
			return
		}
		r.Consume()
	}
	t.Error("the network's frame did not come")
}

func TestABatchTakesOnlyWhatWasRead(t *testing.T) {
	r, network := newRouter()
	handled := 0
	batch := func() int { return r.Batch(4, func(*transport.Header, []byte) { handled++ }) }
	if network.frames = 6; batch() != 0 || network.receives != 0 {
		t.Fatal("a batch polled the network")
	}
	network.state.Work = transport.Buffered
	if r.Next(); batch() != 4 || batch() != 2 || handled != 6 {
		t.Errorf("%d of 6 frames were handled", handled)
	}
}

func TestACorkEndsWithAFrameThatFindsNoRoom(t *testing.T) {
	for _, full := range []bool{false, true} {
		r, network := newRouter()
		r.Cork()
		network.full = full
		r.send(remote, transport.Urgent)
		network.full = false
		r.send(remote, transport.Urgent)
		if got := network.published; got[0]&transport.More != 0 == full || got[len(got)-1] != transport.Urgent {
			t.Errorf("full %t: the frames went as %v", full, got)
		}
	}
}

func TestTheNetworkIsWatchedWhileASleeperIsArmed(t *testing.T) {
	r, network := newRouter()
	r.Arm(transport.Helper, transport.OnUrgent)
	r.Arm(transport.Caller, transport.OnAnything)
	r.Arm(transport.Caller, transport.Awake)
	if r.Spin(false); !r.Watched() || !network.state.Armed {
		t.Error("a caller ended the helper's watch")
	}
	if network.state.Work = transport.Input; r.Watched() {
		t.Error("input that no watch would report counts as watched")
	}
	if r.Rearm(transport.OnNudge); network.state.Watching.Load() || network.state.Armed {
		t.Error("the watch outlasts the last sleeper")
	}
}

//go:noinline
func useDirectly(r *Router) bool {
	r.Arm(transport.Caller, transport.Awake)
	r.Rearm(transport.OnNudge)
	r.Sleep(transport.Caller)
	r.Wake(transport.Helper)
	r.Watch()
	r.Cork()
	r.send(remote, transport.Urgent)
	r.Reserve(1, r.MaxPayload(), true)
	r.PublishPart()
	r.Flush(1)
	r.Host.Post(1, 0, 0, 0, nil, 0)
	if n := len(r.Run(1, false)); n > 0 {
		r.Skip(n)
	}
	if h, _ := r.Next(); h != nil {
		r.Consume()
	}
	r.Batch(1, func(*transport.Header, []byte) {})
	r.Nudge()
	return !r.Spin(false) && r.Dedicated(remote) && r.Drained() && !r.Watched()
}

func TestARouterIsDirectSafe(t *testing.T) {
	if r, _ := newRouter(); !useDirectly(r) {
		t.Error("an idle router is not in its resting state")
	}
	directsafe.Check(t, `router\.useDirectly$`)
}
