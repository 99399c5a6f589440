package network

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// poll has every rank read until nothing moves, and returns the number of frames.
func poll(ends []*end) (frames int) {
	for range 200 {
		for _, e := range ends {
			for h, _ := e.Next(); h != nil; h, _ = e.Next() {
				frames++
				e.Consume()
			}
		}
	}
	return frames
}

// Each rank asks the next for a large message, with a frame that itself needs a grant. The clock stands still, so
// no sweep takes back a window that was promised too early.
func TestAsksInARingDoNotWaitForEachOther(t *testing.T) {
	const ranks = 3
	ends := connect(t, ranks, 0, nil)
	for rank, e := range ends {
		next := int32(rank+1) % ranks
		e.net.now = func() time.Duration { return 0 }
		e.net.linkTo(next)
		e.Next()
		e.send(next, 30_000)
		e.net.Expect(next, 1<<20)
		e.send(next, transport.InlineSize)
	}
	if frames := poll(ends); frames != 2*ranks {
		t.Errorf("%d of %d frames arrived", frames, 2*ranks)
	}
}

func TestAnAskThatCanLeaveBringsItsGrant(t *testing.T) {
	ends := connect(t, 2, 1<<20, nil)
	ends[0].net.linkTo(1)
	poll(ends)
	ends[0].net.Expect(1, 1<<20)
	ends[0].send(1, transport.InlineSize)
	poll(ends)
	if room := ends[1].net.links.Get(0).sender.Room(); room <= ends[0].net.allowance(0) {
		t.Errorf("the sender has room for %d bytes, which is no more than its allowance", room)
	}
}

func TestUnfinishedFramesCostTheirLengthAndNoMore(t *testing.T) {
	const ranks, length = 200, 100
	e, held := connect(t, ranks, 0, nil)[0], 0
	for peer := 1; peer < ranks; peer++ {
		e.pending[0][peer] = append(wireOf(segment{length: uint32(frameHeaderSize + 1)}, length), 0)
	}
	e.Next()
	for _, l := range e.net.links.All() {
		held += cap(l.gathered)
	}
	if held < (ranks-1)*length || held > 1<<20 {
		t.Errorf("the starts of %d frames of %d bytes hold %d", ranks-1, length, held)
	}
}

// queued returns the memory that the links hold for frames, apart from their own few bytes.
func (e *end) queued() (n int) {
	for _, l := range e.net.links.All() {
		if l.buffer == nil && cap(l.queue) > len(l.small) {
			n += cap(l.queue)
		}
	}
	return n + (e.net.queues.taken+len(e.net.queues.free))*queueSize
}

func TestAPeerThatReadsWaitsForNoneThatDoesNot(t *testing.T) {
	const ranks, frames, reader = 3 * mostQueues, 20, 1
	for seed := range uint64(9) {
		random := rand.New(rand.NewPCG(seed, 0))
		ends := connect(t, ranks, []int{0, 600, 1 << 20}[seed%3], random)
		e, sent, got := ends[0], 0, 0
		flood := func() {
			for peer := int32(reader + 1); peer < ranks; peer++ {
				for e.send(peer, longestQueued) {
				}
			}
		}
		for round := 0; got < frames; round++ {
			if flood(); round > 20_000 || e.net.queues.taken != mostQueues {
				t.Fatalf("seed %d: %d of %d frames arrived, with %d buffers taken", seed, got, frames, e.net.queues.taken)
			}
			if h, payload := e.Reserve(reader, longestQueued>>(sent%10), false); h != nil {
				copy(payload, bytes.Repeat([]byte{byte(sent)}, len(payload)))
				e.Publish(transport.Routine)
				sent++
			}
			if e.Next(); e.queued() > (mostQueues+1)*queueSize+2*longestQueued {
				t.Fatalf("seed %d: the queues take %d bytes", seed, e.queued())
			}
			if h, payload := ends[reader].Next(); h != nil {
				if bytes.Count(payload, []byte{byte(got)}) != longestQueued>>(got%10) {
					t.Fatalf("seed %d: frame %d is wrong", seed, got)
				}
				got++
				ends[reader].Consume()
			}
		}
	}
}
