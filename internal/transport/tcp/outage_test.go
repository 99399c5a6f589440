package tcp

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// These tests sleep, since how long a peer does nothing is their input.
const (
	briefTimeout = 10 * time.Millisecond
	longStop     = 70 * briefTimeout // with two probes of a full socket
)

// pair returns two ranks, of which the second has not started to answer, as if it were stopped.
func pair(t *testing.T) (ranks [2]*rank) {
	t.Parallel()
	for i := range ranks {
		r := &rank{lost: make(chan error, 2)}
		var err error
		card := func(name peer.Name) (string, error) { return ranks[name.Rank].Card(), nil }
		if r.Streams, err = r.listenAs(peer.Name{Rank: int32(i)}, 2, briefTimeout, card); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.Close)
		ranks[i] = r
	}
	ranks[0].Start()
	return ranks
}

func (r *rank) losesNobody(t *testing.T) {
	t.Helper()
	select {
	case err := <-r.lost:
		t.Fatal(err)
	case <-time.After(longStop):
	}
}

func TestADialAndAPingWaitForAStoppedPeer(t *testing.T) {
	ranks, pinged := pair(t), make(chan error, 1)
	ranks[0].Open(1)
	go func() { pinged <- ranks[0].Ping(1) }()
	if ranks[0].losesNobody(t); len(pinged) > 0 {
		t.Fatalf("the ping returned %v", <-pinged)
	}
	ranks[1].Start()
	talk(t, ranks[0], ranks[1])
	if err := <-pinged; err != nil {
		t.Error(err)
	}
}

func TestACallerMayStopInTheHandshake(t *testing.T) {
	ranks := pair(t)
	c, err := ranks[1].remote(0).contact()
	if err != nil {
		t.Fatal(err)
	}
	conn := ranks[0].call(t)
	proof, err := ranks[1].sayHello(conn, peer.Name{}, c)
	ranks[0].losesNobody(t)
	_, failed := conn.Write(proof)
	if verdict, unread := readExactly(conn, 1); errors.Join(err, failed, unread) != nil || verdict[0] != keep {
		t.Errorf("the verdict is %v: %v, %v, %v", verdict, err, failed, unread)
	}
}

func TestAFullSocketIsNoOutage(t *testing.T) {
	ranks := pair(t)
	ranks[1].Start()
	ranks[0].Open(1)
	talk(t, ranks[0], ranks[1])
	block, unread := make([]byte, 1<<20), 0
	for n := 1; n > 0; unread += n {
		n = ranks[0].Write(1, [][]byte{block})
	}
	for ranks[0].losesNobody(t); unread > 0; unread -= ranks[1].Read(0, nil, block) {
		ranks[1].await(0, true)
	}
}

func TestAPeerThatHasEndedIsLostAtOnce(t *testing.T) {
	ranks := job(t, 2, nil) // with a long timeout
	ranks[1].Close()
	ranks[0].Open(1)
	if err := <-ranks[0].lost; !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "(connection refused)") {
		t.Error(err)
	}
}

func TestALinkWithNoCarrierIsTheLastResort(t *testing.T) {
	for list, want := range map[string]int{"lo=127.0.0.1/8 eth0=10.0.0.1/24": 1, "lo=127.0.0.1/8 eth0=10.0.0.1/24 ib0=10.1.0.1/24": 0} {
		all := addresses(list)
		all[1].noCarrier = true
		kept, err := usable(all, nil)
		if err != nil || strings.Count((&card{addresses: kept}).String(), "10.0.0.1") != want {
			t.Errorf("of %s, %v are kept: %v", list, kept, err)
		}
	}
}

func TestEveryHostIsLookedAtEachTimeAndEveryConnectionInTurn(t *testing.T) {
	const hosts, peers = 50, 4000
	var queue, looks []watched
	for rank := range int32(peers) {
		queue = append(queue, watched{&remote{id: rank}, netip.AddrFrom4([4]byte{10, 0, 0, byte(rank * hosts / peers)})})
	}
	ranks := map[int32]bool{}
	for range peers/mostLooks + 1 {
		seen := map[netip.Addr]bool{}
		looks, queue = nextLooks(queue)
		for _, w := range looks {
			seen[w.host], ranks[w.id] = true, true
		}
		if len(seen) != hosts || len(looks) > mostLooks+hosts || len(queue) != peers {
			t.Fatalf("%d looks at %d hosts leave %d connections", len(looks), len(seen), len(queue))
		}
	}
	if len(ranks) != peers {
		t.Errorf("%d connections were looked at", len(ranks))
	}
}
