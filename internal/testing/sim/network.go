package sim

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A fabric joins the networks of a job.
type fabric struct {
	mu       sync.Mutex
	ends     []*network
	capacity int // a rank takes no more frames while this many bytes wait for it
}

// A network is one rank's transport.Network.
type network struct {
	*fabric
	state   transport.State
	rank    peer.ID
	host    *shm.Transport
	random  *rand.Rand
	draft   *frame
	draftTo peer.ID
	slow    peer.ID // the sender that is passed over while others have frames

	// These are under the fabric's lock.
	waiting []*frame
	bytes   int
	refused map[*network]bool // the senders that found no room here
	roomed  bool              // a receiver that refused this rank has read since
}

type frame struct {
	header  transport.Header
	payload []byte
}

func (f *frame) size() int { return 64 + len(f.payload) }

func (f *fabric) join(rank peer.ID, host *shm.Transport, random *rand.Rand) *network {
	n := &network{fabric: f, rank: rank, host: host, random: random, refused: map[*network]bool{}}
	n.state.MaxPayload, f.ends[rank] = host.MaxPayload(), n
	return n
}

func (n *network) State() *transport.State { return &n.state }
func (n *network) Expect(peer.ID, int64)   {}
func (n *network) Flush() bool             { return false }
func (n *network) Trim() bool              { return false }
func (n *network) Close()                  {}

// Reserve also refuses at random. A real refusal is followed by a wake-up, so a made-up one brings its own.
func (n *network) Reserve(to peer.ID, payload int) (*transport.Header, []byte) {
	if n.random.IntN(8) == 0 {
		n.host.Wake(transport.Caller)
		n.host.Wake(transport.Helper)
		return nil, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if receiver := n.ends[to]; receiver.bytes >= n.capacity {
		receiver.refused[n] = true
		return nil, nil
	}
	n.draft, n.draftTo = &frame{payload: make([]byte, payload)}, to
	return &n.draft.header, n.draft.payload
}

func (n *network) Publish(transport.Urgency) {
	n.mu.Lock()
	defer n.mu.Unlock()
	receiver := n.ends[n.draftTo]
	n.draft.header.Source = n.rank
	receiver.waiting, receiver.bytes = append(receiver.waiting, n.draft), receiver.bytes+n.draft.size()
	receiver.ring()
}

func (n *network) Send(to peer.ID, h transport.Header, bytes []byte, mode transport.Mode) (int, bool) {
	if len(bytes) == 0 {
		return 0, false
	}
	if mode != transport.Whole {
		bytes = bytes[:min(len(bytes), 1+n.random.IntN(4*n.state.MaxPayload))]
	}
	header, payload := n.Reserve(to, len(bytes))
	if header == nil {
		return 0, false
	}
	*header = h
	copy(payload, bytes)
	n.Publish(transport.Urgent)
	return len(bytes), false
}

// Receive returns the oldest frame of a random sender.
func (n *network) Receive() (*transport.Header, []byte) {
	if n.random.IntN(4) == 0 {
		runtime.Gosched()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state.Due.Store(false)
	if len(n.waiting) == 0 {
		return nil, nil
	}
	source := n.waiting[n.random.IntN(len(n.waiting))].header.Source
	if n.random.IntN(16) == 0 {
		n.slow = source
	}
	if other := slices.IndexFunc(n.waiting, func(f *frame) bool { return f.header.Source != n.slow }); source == n.slow && other >= 0 {
		source = n.waiting[other].header.Source
	}
	i := slices.IndexFunc(n.waiting, func(f *frame) bool { return f.header.Source == source })
	next := n.waiting[i]
	n.waiting, n.bytes, n.state.EmptyPolls = slices.Delete(n.waiting, i, i+1), n.bytes-next.size(), 0
	for sender := range n.refused {
		sender.roomed = !sender.ring()
	}
	clear(n.refused)
	return &next.header, next.payload
}

func (n *network) Watch(on bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state.Watching.Store(on); on && (len(n.waiting) > 0 || n.roomed) {
		n.roomed = !n.ring()
	}
}

// ring ends a watch, and reports whether there was one.
func (n *network) ring() bool {
	if !n.state.Watching.Swap(false) {
		return false
	}
	n.state.Due.Store(true)
	n.host.Ring(transport.OnNudge)
	return true
}
