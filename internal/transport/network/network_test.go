package network

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// pipes are the streams of one rank. With a source of chance, each read and write moves a random amount.
type pipes struct {
	rank    int32
	pending [][][]byte // by receiver and sender, shared by all ranks
	random  *rand.Rand
	stuck   map[int32]bool
	writes  int
	path    Path
	full    bool // the host's link never empties
	dropped error
	closed  chan struct{}
}

func (p *pipes) some(n int) int {
	if p.random == nil || p.random.IntN(2) == 0 {
		return n
	}
	return min(n, p.random.IntN(1<<p.random.IntN(16)))
}

func (p *pipes) Open(peer int32) { p.stuck[peer] = true }

func (p *pipes) Poll(bool) (events []Event) {
	for peer, bytes := range p.pending[p.rank] {
		if e := (Event{Peer: int32(peer), Readable: len(bytes) > 0 && p.dropped == nil, Writable: p.stuck[int32(peer)]}); e.Readable || e.Writable {
			events = append(events, e)
		}
	}
	clear(p.stuck)
	return events
}

func (p *pipes) Read(peer int32, first, second []byte) int {
	from := &p.pending[p.rank][peer]
	arrived := (*from)[:p.some(len(*from))]
	n := copy(first, arrived)
	n += copy(second, arrived[n:])
	*from = (*from)[n:]
	return n
}

func (p *pipes) Write(peer int32, parts [][]byte) int {
	all := slices.Concat(parts...)
	n := p.some(len(all))
	p.pending[peer][p.rank] = append(p.pending[peer][p.rank], all[:n]...)
	p.stuck[peer] = p.stuck[peer] || n < len(all)
	p.writes++
	return n
}

func (p *pipes) Path(int32) Path               { return p.path }
func (p *pipes) Queued(int32) bool             { return p.full || p.random != nil && p.random.IntN(2) == 0 }
func (p *pipes) Waited() (time.Duration, bool) { return 0, true }
func (p *pipes) Drop(_ int32, why error)       { p.dropped = why }
func (p *pipes) Watch(bool)                    {}
func (p *pipes) Wait() bool                    { <-p.closed; return false }
func (p *pipes) Close()                        { close(p.closed) }

type end struct {
	*router.Router
	net *Transport
	*pipes
	place func(h *transport.Header, n int) []byte
}

func connect(t testing.TB, ranks, window int, random *rand.Rand) []*end {
	ends, pending := make([]*end, ranks), make([][][]byte, ranks)
	for rank := range ranks {
		pending[rank] = make([][]byte, ranks)
	}
	for rank := range ranks {
		local := shm.Heap(shm.Config{Ranks: 1, InboxSize: 64 << 10, LaneSize: 64 << 10, StagingSize: 64 << 10}).Open(rank, shm.Options{Neighbours: []int{rank}})
		e := &end{pipes: &pipes{rank: int32(rank), pending: pending, random: random, path: Path{Switched: true}, stuck: map[int32]bool{}, closed: make(chan struct{})}}
		e.place = func(*transport.Header, int) []byte { return nil }
		e.net = newTransport(e.pipes, Config{
			Self: int32(rank), Local: []int32{int32(rank)},
			Locate: func(id int32) Location { return Location{Place: (int(id) - rank + ranks) % ranks, Pairs: ranks - 1} },
			Window: window, Host: new(pace.Host), Wake: local.WakeAt, Ring: local.Ring,
			Place: func(h *transport.Header, n int) []byte { return e.place(h, n) }, Polling: func() bool { return true }, Unsettled: func() {}, Grew: func() {},
		})
		e.Router = router.WithNetwork(local, []int32{int32(rank)}, e.net)
		t.Cleanup(e.net.Close)
		ends[rank] = e
	}
	return ends
}

// Each direction carries one long series of bytes, in frames that are copied, bulk or early as chance has it.
func TestBytesArriveInOrderHoweverTheyAreCut(t *testing.T) {
	const ranks, total = 3, 300_000
	series := make([]byte, total)
	_, _ = rand.NewChaCha8([32]byte{}).Read(series)
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		ends := connect(t, ranks, []int{0, 600, 1 << 20}[seed%3], random)
		var sent, lendTo, got [ranks][ranks]int
		var into [ranks][ranks][]byte
		for to, e := range ends {
			for from := range ranks {
				into[to][from] = make([]byte, total)
			}
			e.place = func(h *transport.Header, n int) []byte {
				if random.IntN(4) == 0 {
					return nil
				}
				return into[to][h.Source][h.Offset():][:n]
			}
		}
		for left, idle := ranks*(ranks-1)*total, 0; left > 0; idle++ {
			if idle > 100_000 {
				t.Fatalf("seed %d: nothing moves, with %d bytes left", seed, left)
			}
			me, peer := random.IntN(ranks), random.IntN(ranks)
			e, at := ends[me], &sent[me][peer]
			var h transport.Header
			h.SetOffset(int64(*at))
			switch n := min(total-*at, 1+random.IntN(1<<random.IntN(18))); {
			case me == peer:
				if h, payload := e.Next(); h != nil {
					if at := &got[me][h.Source]; h.Offset() != int64(*at) {
						t.Fatalf("seed %d: a frame for offset %d came at %d", seed, h.Offset(), *at)
					}
					got[me][h.Source] += copy(into[me][h.Source][h.Offset():], payload)
					left, idle = left-len(payload), 0
					e.Consume()
				}
			case *at < lendTo[me][peer]:
				*at += e.sendFrom(int32(peer), h, series[*at:lendTo[me][peer]], transport.Bulk)
			case n == 0:
			case n <= e.MaxPayload() && random.IntN(4) > 0:
				if header, payload := e.Reserve(int32(peer), n, false); header != nil {
					header.SetOffset(int64(*at))
					*at += copy(payload, series[*at:])
					e.Publish(transport.Urgency(random.IntN(3)))
				}
			case random.IntN(2) == 0:
				lead := slices.Clone(series[*at:][:n])
				*at += e.sendFrom(int32(peer), h, lead, transport.Early)
				clear(lead)
			default:
				lendTo[me][peer] = *at + n
			}
		}
		if frames := poll(ends); frames > 0 { // a last grant may be half written
			t.Fatalf("seed %d: %d frames came after the last byte", seed, frames)
		}
		for to, e := range ends {
			for from := range ranks {
				if from != to && !bytes.Equal(into[to][from], series) {
					t.Fatalf("seed %d: wrong bytes from %d to %d", seed, from, to)
				}
			}
			if !e.Drained() || e.net.queues.taken+e.net.partials.taken != 0 || e.dropped != nil {
				t.Fatalf("seed %d: rank %d still has %d queues and %d partial frames (%v)", seed, to, e.net.queues.taken, e.net.partials.taken, e.dropped)
			}
		}
	}
}

func (e *end) sendFrom(peer int32, h transport.Header, bytes []byte, mode transport.Mode) int {
	n, _ := e.net.Send(peer, h, bytes, mode)
	return n
}

func (e *end) send(peer int32, n int) bool {
	h, _ := e.Reserve(peer, n, false)
	if h != nil {
		e.Publish(transport.Routine)
	}
	return h != nil
}

func TestAWholeFrameLeavesOnlyWithRoomForAllOfIt(t *testing.T) {
	ends, sent := connect(t, 2, 1<<20, rand.New(rand.NewPCG(1, 0))), make([]byte, longestPayload)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	e := ends[0]
	e.net.linkTo(1)
	if poll(ends); e.sendFrom(1, transport.Header{}, sent, transport.Whole) > 0 {
		t.Fatal("it left without a lease")
	}
	e.send(1, 30_000)
	poll(ends)
	lent := slices.Clone(sent)
	if e.sendFrom(1, transport.Header{Tag: 7}, lent, transport.Whole) == 0 {
		t.Fatalf("it did not leave with room for %d", e.net.links.Get(1).sender.Room())
	}
	clear(lent)
	for range 1000 {
		e.Next()
		if h, got := ends[1].Next(); h != nil {
			if h.Tag != 7 || !bytes.Equal(got, sent) {
				t.Errorf("%d bytes came with tag %d, or the wrong ones", len(got), h.Tag)
			}
			return
		}
	}
	t.Error("it never came")
}

func TestOnlyPacketsThatWereLostNarrowTheWindow(t *testing.T) {
	ends := connect(t, 2, 0, nil)
	e := ends[0]
	l := e.net.linkTo(1)
	for _, c := range []struct {
		resent, duplicates int
		lost               bool
	}{{1, 0, false}, {2, 1, false}, {2, 2, false}, {3, 2, false}, {3, 2, true}} {
		e.path = Path{Switched: true, Resent: c.resent, Duplicates: c.duplicates}
		if e.net.measure(l); l.tellsOfLoss != c.lost {
			t.Errorf("after %+v, a loss is told: %v", c, l.tellsOfLoss)
		}
	}
	if e.send(1, 8); poll(ends) != 1 || l.tellsOfLoss || ends[1].dropped != nil {
		t.Errorf("the segment that tells of a loss did not arrive (%v)", ends[1].dropped)
	}
}

func TestAWriteGetsItsTurnOnALinkThatOthersKeepFull(t *testing.T) {
	e, now := connect(t, 3, 64<<10, nil)[0], time.Second
	e.net.now, e.full = func() time.Duration { return now }, true
	e.net.linkTo(1)
	e.net.Expect(2, 1<<30)
	e.Next()
	e.net.uplink.Wrote(2, 1<<20, now)
	if e.send(1, 2*pace.ShortWrite); e.Drained() {
		t.Fatal("the write did not wait for the link")
	}
	for range 1000 {
		now += time.Millisecond
		e.net.uplink.Wrote(2, 1<<10, now)
		e.Next()
	}
	if !e.Drained() {
		t.Error("the write still waits")
	}
}

func TestRanksAgreeOnTheTimeThoughOneLosesItsCore(t *testing.T) {
	for interrupted := range 6 {
		var now time.Duration
		readings := 0
		own := func() time.Duration {
			if readings++; readings == interrupted {
				now += 10 * time.Millisecond
			}
			return now
		}
		if offset := offsetOf(own, func() time.Duration { return own() + time.Hour }); offset != time.Hour {
			t.Errorf("after a pause before reading %d, the offset is %v", interrupted, offset)
		}
	}
}

func TestQueuedFramesShareAWrite(t *testing.T) {
	e := connect(t, 2, 0, nil)[0]
	for range 100 {
		e.send(1, 8)
	}
	if e.Next(); e.writes != 1 || !e.Drained() {
		t.Errorf("100 short frames took %d writes", e.writes)
	}
}

func TestTrivialFramesDoNotCountAsUnsent(t *testing.T) {
	e := connect(t, 2, 0, nil)[0]
	e.Reserve(1, 8, false)
	if e.Publish(transport.Trivial); e.writes != 0 || !e.Drained() {
		t.Fatal("a trivial frame that waits for its stream counts")
	}
	e.send(1, 8)
	e.Reserve(1, 8, false)
	if e.Publish(transport.Trivial); e.Drained() {
		t.Fatal("a frame between two trivial ones does not count")
	}
	if e.Next(); !e.Drained() {
		t.Error("frames count after they have left")
	}
}

func TestABurstIsHeldUntilThePoll(t *testing.T) {
	e := connect(t, 2, 0, nil)[0]
	var now time.Duration
	e.net.now = func() time.Duration { return now }
	e.net.linkTo(1)
	burst := func(pause time.Duration) (writes int) {
		e.Next()
		e.writes = 0
		for range 64 {
			e.send(1, 8)
		}
		now += pause
		e.Next()
		return e.writes
	}
	if writes := burst(0); writes != 2 {
		t.Errorf("a burst took %d writes; want one for its first frame and one for the rest", writes)
	}
	burst(time.Millisecond)
	if writes := burst(0); writes != 64 {
		t.Errorf("after frames were left waiting, a burst took %d writes; want one for each", writes)
	}
}

func TestQueuesAreBoundedWhateverThePeers(t *testing.T) {
	const ranks = 100
	e, queued := connect(t, ranks, 0, nil)[0], 0
	for peer := int32(1); peer < ranks; peer++ {
		for e.send(peer, 8000) {
			queued += 8000
		}
	}
	if queued > mostQueues*queueSize || !e.send(ranks-1, transport.InlineSize) {
		t.Errorf("%d bytes are queued; want at most %d, and room for a control frame", queued, mostQueues*queueSize)
	}
}

func wireOf(s segment, frameLength int32) []byte {
	return slices.Concat(s.bytes(), bytesOf(&transport.Header{Source: frameLength}))
}

func TestABrokenStreamIsDropped(t *testing.T) {
	for name, wire := range map[string][]byte{
		"an oversized frame":       wireOf(segment{length: 100}, longestPayload+1),
		"an oversized bulk frame":  wireOf(segment{length: 100}, -1<<31),
		"a segment past the limit": wireOf(segment{length: 1 << 30}, 0),
		"a segment that goes back": wireOf(segment{length: 24, start: 1<<32 - 1}, 0),
	} {
		e := connect(t, 2, 0, nil)[0]
		e.pending[0][1] = wire
		if h, _ := e.Next(); h != nil || e.dropped == nil {
			t.Errorf("%s gave the frame %v and the error %v", name, h, e.dropped)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(wireOf(segment{length: 24}, 0), uint64(0))
	f.Add(append(wireOf(segment{length: 30, want: 9000}, -6000), make([]byte, 6)...), uint64(1))
	f.Fuzz(func(t *testing.T, wire []byte, seed uint64) {
		e, delivered := connect(t, 2, 0, rand.New(rand.NewPCG(seed, 0)))[0], 0
		e.pending[0][1] = wire
		for len(e.pending[0][1])+len(e.net.unread) > 0 && e.dropped == nil {
			if h, payload := e.Next(); h != nil {
				if delivered += len(payload); h.Source != 1 || delivered > len(wire) {
					t.Fatalf("%d bytes came from rank %d", delivered, h.Source)
				}
				e.Consume()
			}
		}
	})
}
