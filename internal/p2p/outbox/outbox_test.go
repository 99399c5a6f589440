package outbox_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

func TestControlFramesKeepTheirOrderThroughAFullRing(t *testing.T) {
	const frames = 3000
	ranks, random := lockstep.New(3, lockstep.Tiny()), rand.New(rand.NewPCG(1, 1))
	out := &ranks[0].Outbox
	var sent, got [3][]uint32
	for id := uint32(1); id <= frames || out.Blocked > 0 || len(got[1])+len(got[2]) < frames; {
		switch to := peer.ID(1 + random.IntN(2)); {
		case id <= frames && random.IntN(2) == 0:
			c := outbox.Control{Kind: outbox.Done, ID: id}
			if random.IntN(8) == 0 {
				c.Kind, c.Size = outbox.Clear, int64(id)
			}
			out.Send(to, &c)
			sent[to], id = append(sent[to], id), id+1
		case out.Blocked > 0 && random.IntN(2) == 0:
			if to, senders := out.Next(); (senders == 0) != out.Congested(to) {
				t.Fatalf("Next gives the senders %b while congestion is %t", senders, out.Congested(to))
			}
		default:
			if h, payload := ranks[to].Router.Next(); h != nil {
				b := outbox.ReadBody(payload)
				if got[to] = append(append(got[to], h.ID), b.MoreDone()[:h.Flags]...); h.Kind == outbox.Clear && b.Size != int64(h.ID) {
					t.Fatalf("frame %d has the body %+v", h.ID, b)
				}
				ranks[to].Router.Consume()
			}
		}
	}
	if !slices.Equal(got[1], sent[1]) || !slices.Equal(got[2], sent[2]) {
		t.Errorf("sent %v\ngot %v", sent, got)
	}
	if live := ranks[0].Requests.Pool.Live(); live != 0 || out.Frames >= frames {
		t.Errorf("%d entries stay, and %d frames left where some should have been merged", live, out.Frames)
	}
}

func TestABlockedPeerIsListedOnceWithAllItsSenders(t *testing.T) {
	ranks := lockstep.New(3, lockstep.Tiny())
	out := &ranks[0].Outbox
	for !out.Congested(2) {
		out.Send(2, &outbox.Control{Kind: outbox.Clear})
	}
	out.Retry(1, outbox.Staging)
	out.Retry(2, outbox.Staging)
	out.Retry(1, outbox.FirstHandler)
	want := map[peer.ID]outbox.Senders{1: outbox.Staging | outbox.FirstHandler, 2: outbox.Protocol | outbox.Staging}
	if got := maps.Collect(out.All); !maps.Equal(got, want) || out.Blocked != 2 {
		t.Fatalf("%d are blocked: %v", out.Blocked, got)
	}
	next := func(wantPeer peer.ID, wantSenders outbox.Senders) {
		t.Helper()
		if to, senders := out.Next(); to != wantPeer || senders != wantSenders {
			t.Errorf("Next gives peer %d and senders %b", to, senders)
		}
	}
	next(2, 0) // it still has no room, and goes to the end
	next(1, want[1])
	for r := ranks[2].Router; r.Host.Ready(); r.Consume() {
		r.Next()
	}
	if next(2, want[2]); out.Blocked != 0 || out.Congested(2) {
		t.Error("a peer stays blocked")
	}
}
