// Package network makes a transport.Network out of byte streams, such as TCP's. It frames, coalesces and paces what
// it sends on them.
//
// A stream is a series of segments. Their headers carry the pacing, and their bodies a series of frames, cut
// anywhere. So pacing lies beneath every frame, and a grant never waits behind one that is being paced.
package network

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// Config describes a rank's end.
type Config struct {
	Self  peer.ID
	Local []peer.ID // the ranks of this host, in the same order for each of them
	// Locate is called on first contact with a peer, and for this rank.
	Locate func(peer.ID) Location
	Window int        // zero to follow the network
	Host   *pace.Host // shared by the ranks of a host
	// Wake rings the doorbell of a rank of this host. Ring rings this rank's own, from any goroutine.
	Wake func(rank peer.ID, level transport.WakeLevel)
	Ring func(level transport.WakeLevel)

	// The engine's part. These are called under its lock.
	// Place returns the n bytes in which a bulk frame's payload belongs, or nil.
	Place func(h *transport.Header, n int) []byte
	// Polling reports whether a caller is waiting, and so will soon call Receive again.
	Polling func() bool
	// Unsettled asks for a call to Flush in a moment, and Grew for one to Trim.
	Unsettled, Grew func()
}

// A Location is what pacing needs to know of a rank's host.
type Location struct {
	// Place counts round a ring of all hosts, from zero for this one.
	Place int
	// Pairs is the number of pairs of ranks that lead into the host. Both ends of a stream must have the same.
	Pairs int
}

// A Transport is one rank's end, and a transport.Network.
type Transport struct {
	state   transport.State
	streams Streams
	probe   Queues // nil unless the streams have them
	config  Config
	links   peer.Map[link]
	pacer   *pace.Receiver
	uplink  *pace.Uplink
	now     func() time.Duration

	input
	output
	watcherDone chan struct{}
}

// A link is what a rank keeps about a peer on another host.
type link struct {
	peer   peer.ID
	open   bool
	source *pace.Source
	inbound
	outbound
	timing
	puller *puller // nil until first used
}

// New returns a network that owns the streams. It has transport.RDMA if they have Memory.
func New(streams Streams, config Config) transport.Network {
	t := newTransport(streams, config)
	if memory, ok := streams.(Memory); ok {
		return rdma{t, memory}
	}
	return t
}

func newTransport(streams Streams, config Config) *Transport {
	t := &Transport{
		state: transport.State{MaxPayload: longestQueued}, now: hostClock(), streams: streams, config: config,
		watcherDone: make(chan struct{}),
	}
	t.pacer = pace.NewReceiver(pace.Config{
		Host: config.Host, Rank: slices.Index(config.Local, config.Self), Ranks: len(config.Local),
		Allowance: t.allowance(config.Self), Window: config.Window,
		Due:  func(s *pace.Source) { t.list(t.links.Get(s.Peer)) },
		Wake: func(place int) { config.Wake(config.Local[place], transport.OnUrgent) },
	})
	t.probe, _ = streams.(Queues)
	t.uplink = pace.NewUplink(t.pacer, func(to peer.ID) bool { return t.probe != nil && t.probe.Queued(to) })
	t.buffer = make([]byte, readSize)
	t.queues.size, t.partials.size = queueSize, frameHeaderSize+longestPayload
	go t.watch()
	return t
}

func (t *Transport) allowance(receiver peer.ID) int {
	return pace.Allowance(t.config.Locate(receiver).Pairs)
}

// linkTo returns the link to a peer, and connects on first use.
func (t *Transport) linkTo(id peer.ID) *link {
	if l := t.links.Get(id); l != nil {
		return l
	}
	t.streams.Open(id)
	return t.newLink(id)
}

func (t *Transport) newLink(id peer.ID) *link {
	l := &link{peer: id, source: t.addSource(id)}
	l.sender, l.queue = pace.NewSender(t.allowance(id)), l.small[:0]
	return t.links.Add(id, l)
}

func (t *Transport) addSource(id peer.ID) *pace.Source {
	return t.pacer.Add(id, t.config.Locate(id).Place)
}

// State implements transport.Network.
func (t *Transport) State() *transport.State { return &t.state }

// showWork ends each method that can change what Receive has to do.
func (t *Transport) showWork() {
	switch {
	case len(t.unread) > 0:
		t.state.Work = transport.Buffered
	case len(t.events) > 0:
		t.state.Work = transport.Input
	case len(t.listed) > 0 || t.pacer.Waiting() || t.uplink.Watching():
		t.state.Work = transport.Output
	default:
		t.state.Work = transport.Idle
	}
}

// Expect implements transport.Network.
func (t *Transport) Expect(from peer.ID, n int64) {
	defer t.showWork()
	l := t.linkTo(from)
	// No grant goes with a request that needs one itself, or a ring of ranks could each hold its window for the next.
	if l.sender.Room() < len(l.queue)+frameHeaderSize+transport.InlineSize {
		return
	}
	if l == t.reading {
		n = max(0, n-int64(t.body)) // early data behind the envelope, which has been counted already
	}
	t.pacer.Expect(l.source, n, t.now())
	t.keepFlushing()
}

// keepFlushing has Flush called for as long as a sender waits for a grant.
func (t *Transport) keepFlushing() {
	if t.pacer.Waiting() {
		t.config.Unsettled()
	}
}

// resumePacing grants what other ranks of the host have made room for, and tells them when this one's writes have left.
func (t *Transport) resumePacing() {
	if t.pacer.Waiting() {
		t.pacer.Resume(t.now())
	}
	if t.uplink.Watching() && t.uplink.Full(t.now()) && t.config.Polling() {
		t.wakeSleeper()
	}
}

// Flush implements transport.Network.
func (t *Transport) Flush() bool {
	t.resumePacing()
	t.flush()
	t.showWork()
	return t.pacer.Waiting()
}

// Trim implements transport.Network.
func (t *Transport) Trim() bool {
	queues, partials := t.queues.trim(), t.partials.trim()
	return queues || partials
}

// Close implements transport.Network.
func (t *Transport) Close() {
	t.streams.Close()
	<-t.watcherDone
}
