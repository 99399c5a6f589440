package network

import (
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
	if room := ends[1].net.links[0].sender.Room(); room <= ends[0].net.allowance(0) {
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
	for _, l := range e.net.links[1:] {
		held += cap(l.gathered)
	}
	if held < (ranks-1)*length || held > 1<<20 {
		t.Errorf("the starts of %d frames of %d bytes hold %d", ranks-1, length, held)
	}
}
