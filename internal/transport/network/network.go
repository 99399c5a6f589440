// Package network makes a transport.Network out of byte streams, such as TCP's. It frames, coalesces and paces what
// it sends on them.
//
// A stream is a series of segments. Their headers carry the pacing, and their bodies a series of frames, cut
// anywhere. So pacing lies beneath every frame, and a grant never waits behind one that is being paced.
package network

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// Streams carry bytes, in order, between this rank and others. Only Wait blocks, and only it is called without
// the engine's lock. A stream that fails is reported by other means, and then moves nothing.
type Streams interface {
	// Open starts to connect to a peer. The first event for a peer says that there is a stream, whoever opened it.
	Open(peer int32)
	// Poll returns events, which recur until they are dealt with. Unless it is thorough, it may guess.
	Poll(thorough bool) []Event
	// Read fills first and then second with what has arrived, and returns how much that was.
	Read(peer int32, first, second []byte) int
	// Write sends as much as it can. If that is not all, an event says when to try again.
	Write(peer int32, parts [][]byte) int
	// Waited returns how long the last byte of the last Read had been on this host.
	Waited() (waited time.Duration, known bool)
	// Queued reports whether packets for a peer have yet to leave this host. It and Path may cost a system call.
	Queued(peer int32) bool
	Path(peer int32) Path
	// Drop fails the stream of a peer that broke the protocol.
	Drop(peer int32, why error)

	// Watch makes Wait return true once, when there is an event. After Close it returns false.
	Watch(on bool)
	Wait() bool
	Close()
}

// A Path is what the system knows of the way to a peer.
type Path struct {
	Switched           bool          // false if it never leaves this machine
	LeastRoundTrip     time.Duration // zero if it is unknown
	Resent, Duplicates int           // how many packets were sent again, and how many of those the peer then had twice
}

// An Event says what a stream is ready for.
type Event struct {
	Peer               int32
	Readable, Writable bool
	Fetched            bool // see Memory; it comes alone
}

// Config describes a rank's end.
type Config struct {
	Rank   int
	Hosts  []int
	Window int        // zero to follow the network
	Host   *pace.Host // shared by the ranks of a host
	// Wake rings the doorbell of a rank of this host. Ring rings this rank's own, from any goroutine.
	Wake func(rank int32, level transport.Alertness)
	Ring func(level transport.Alertness)

	// The engine's part. These are called under its lock.
	// Place returns the n bytes in which a bulk frame's payload belongs, or nil.
	Place func(h *transport.Header, n int) []byte
	// Polling reports whether a caller is waiting, and so will soon call Receive again.
	Polling func() bool
	// Unsettled asks for a call to Flush in a moment, and Grew for one to Trim.
	Unsettled, Grew func()
}

// A Transport is one rank's end, and a transport.Network.
type Transport struct {
	state   transport.State
	streams Streams
	config  Config
	links   []*link // nil until first used
	pacer   *pace.Receiver
	uplink  *pace.Uplink
	now     func() time.Duration

	ranksOn  map[int]int // by host
	ringSize int         // more than any host's number
	input
	output
	watcherDone chan struct{}
}

// A link is what a rank keeps about a peer on another host.
type link struct {
	peer int32
	open bool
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
		links: make([]*link, len(config.Hosts)), ranksOn: map[int]int{}, watcherDone: make(chan struct{}),
	}
	var neighbours []int32
	for rank, host := range config.Hosts {
		if host == config.Hosts[config.Rank] {
			neighbours = append(neighbours, int32(rank))
		}
		t.ranksOn[host]++
	}
	t.ringSize = slices.Max(config.Hosts) + 1
	t.pacer = pace.NewReceiver(pace.Config{
		Host: config.Host, Rank: slices.Index(neighbours, int32(config.Rank)), Ranks: len(neighbours),
		Allowance: t.allowance(int32(config.Rank)), Window: config.Window,
		Due:  func(s *pace.Source) { t.list(t.links[s.Peer]) },
		Wake: func(place int) { config.Wake(neighbours[place], transport.OnUrgent) },
	})
	t.uplink = pace.NewUplink(t.pacer, streams.Queued)
	t.buffer = make([]byte, readSize)
	t.queues.size, t.partials.size = queueSize, frameHeaderSize+longestPayload
	go t.watch()
	return t
}

func (t *Transport) allowance(receiver int32) int {
	neighbours := t.ranksOn[t.config.Hosts[receiver]]
	return pace.Allowance(neighbours * (len(t.config.Hosts) - neighbours))
}

// linkTo returns the link to a peer, and connects on first use.
func (t *Transport) linkTo(peer int32) *link {
	if l := t.links[peer]; l != nil {
		return l
	}
	t.streams.Open(peer)
	return t.newLink(peer)
}

func (t *Transport) newLink(peer int32) *link {
	l := &link{peer: peer}
	l.source, l.sender, l.queue = t.addSource(peer), pace.NewSender(t.allowance(peer)), l.small[:0]
	t.links[peer] = l
	return l
}

// addSource numbers the hosts in a ring that starts at this one.
func (t *Transport) addSource(peer int32) *pace.Source {
	return t.pacer.Add(peer, (t.config.Hosts[peer]-t.config.Hosts[t.config.Rank]+t.ringSize)%t.ringSize)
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
func (t *Transport) Expect(peer int32, n int64) {
	defer t.showWork()
	l := t.linkTo(peer)
	// If the asking needed a grant itself, a ring of ranks could each hold its window for the next.
	if l.sender.Room() < len(l.queue)+frameHeaderSize+transport.InlineSize {
		return
	}
	if l == t.reading {
		n = max(0, n-int64(t.body)) // a lead behind the envelope, which has been counted already
	}
	t.pacer.Expect(l.source, n, t.now())
	t.minding()
}

// minding has Flush called for as long as a sender waits for a grant.
func (t *Transport) minding() {
	if t.pacer.Waiting() {
		t.config.Unsettled()
	}
}

// resumePacing does the part of pacing that other ranks of the host wait for, or this one waits for them.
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
