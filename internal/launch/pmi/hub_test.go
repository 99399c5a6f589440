package pmi

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A cluster is a Hub and its Servers, whose notes wait in one queue.
type cluster struct {
	servers []*Server
	hub     *Hub
	queue   []func()
	replies map[[2]int]string // the last to each host's rank
	fetches int
	copied  int // values sent to hosts
}

func newCluster(hosts, each int) *cluster {
	c := &cluster{replies: map[[2]int]string{}}
	c.hub = NewHub(hosts, func(host int, note Note) {
		c.copied += len(note.Values)
		c.queue = append(c.queue, func() { c.servers[host].Receive(note) })
	})
	for host := range hosts {
		server := NewServer(each, nil, func(rank int, line string) { c.replies[[2]int{host, rank}] = line })
		server.Span(hosts*each, func(note Note) {
			if note.Kind == fetchNote {
				c.fetches++
			}
			c.queue = append(c.queue, func() { c.hub.Receive(host, note) })
		})
		c.servers = append(c.servers, server)
	}
	return c
}

// all has every rank send a request, and checks the replies.
func (c *cluster) all(t *testing.T, request, reply func(rank int) string) {
	t.Helper()
	each := len(c.servers[0].ranks)
	clear(c.replies)
	for rank := range len(c.servers) * each {
		if err := c.servers[rank/each].Handle(rank%each, request(rank)); err != nil {
			t.Fatal(err)
		}
	}
	for ; len(c.queue) > 0; c.queue = c.queue[1:] {
		c.queue[0]()
	}
	for rank := range len(c.servers) * each {
		if got := c.replies[[2]int{rank / each, rank % each}]; !strings.Contains(got, reply(rank)) {
			t.Fatalf("rank %d sent %.40q and got %.80q", rank, request(rank), got)
		}
	}
}

func always(line string) func(int) string { return func(int) string { return line } }

func TestAHostFetchesAtMostOnceFromEachOther(t *testing.T) {
	const hosts, each, size = 8, 16, 8 * 16
	for length, want := range map[int]struct{ atBarrier, fetches int }{10: {hosts * size, 0}, 1000: {0, hosts * (hosts - 1)}} {
		c := newCluster(hosts, each)
		value := func(rank int) string { return fmt.Sprintf("value=%0*d\n", length, rank) }
		c.all(t, always(initRequest), always("rc=0"))
		c.all(t, always("cmd=get_universe_size"), always(fmt.Sprint("size=", size)))
		c.all(t, func(rank int) string { return fmt.Sprintf("cmd=put key=%d %s", rank, value(rank)) }, always("rc=0"))
		c.all(t, always("cmd=barrier_in"), always("barrier_out"))
		if c.copied != want.atBarrier {
			t.Errorf("values of %d bytes: the barrier sent %d", length, c.copied)
		}
		for peer := range size {
			c.all(t, always(fmt.Sprint("cmd=get key=", peer)), always(value(peer)))
		}
		if c.fetches != want.fetches {
			t.Errorf("values of %d bytes took %d fetches", length, c.fetches)
		}
		c.all(t, always("cmd=get key=none"), always("rc=-1"))
		c.all(t, always("cmd=finalize"), always("finalize_ack"))
		if len(c.hub.rounds) > 0 {
			t.Error("the hub keeps a round that is over")
		}
	}
}

// direct is a connection to a Server of one rank, which answers before Write returns.
type direct struct {
	server *Server
	strings.Reader
}

func (d *direct) Write(p []byte) (int, error) { return len(p), d.server.Handle(0, string(p)) }

func TestAnyPlacementReachesTheRanks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		host func(rank int) int
		fits bool
	}{
		"blocks":    {func(rank int) int { return rank / 7 }, true},
		"cyclic":    {func(rank int) int { return rank % 3 }, true},
		"irregular": {func(int) int { return random.IntN(50) }, false},
	} {
		hosts := make([]int, 20_000)
		for rank := range hosts {
			hosts[rank] = c.host(rank)
		}
		values := MappingValues(hosts)
		for key, value := range values {
			if len(value) > longestValue || key == MappingKey && (value != "") != c.fits {
				t.Errorf("%s: %s has %d bytes", name, key, len(value))
			}
		}
		conn := &direct{}
		conn.server = NewServer(1, values, func(_ int, line string) { conn.Reset(line) })
		client, err := Connect(conn)
		if err != nil {
			t.Fatal(err)
		}
		mapping, err := client.Mapping()
		if got, _ := ParseMapping(mapping, len(hosts)); !slices.Equal(got, hosts) || err != nil {
			t.Errorf("%s: got %.60s, %v", name, mapping, err)
		}
	}
}

func FuzzServer(f *testing.F) {
	f.Add(initRequest + "\ncmd=put key=k value=v\ncmd=barrier_in\ncmd=get key=k\ncmd=get key=x\ncmd=finalize\ncmd=abort exitcode=2 message=%")
	f.Fuzz(func(t *testing.T, lines string) {
		c := newCluster(2, 1)
		for line := range strings.Lines(lines) {
			for host, server := range c.servers {
				clear(c.replies)
				if server.Handle(0, line) != nil {
					return // the job ends
				}
				if reply := c.replies[[2]int{host, 0}]; strings.Count(reply, "\n") != min(1, len(reply)) {
					t.Fatalf("%q is answered with %q", line, reply)
				}
			}
			for ; len(c.queue) > 0; c.queue = c.queue[1:] {
				c.queue[0]()
			}
			if c.servers[0].ranks[0].waiting {
				t.Fatalf("%q from every rank is never answered", line)
			}
		}
	})
}

func FuzzClient(f *testing.F) {
	f.Add("cmd=response_to_init\ncmd=maxes vallen_max=64\ncmd=my_kvsname kvsname=sluice-1\ncmd=get_result value=(vector,(0,2,2))\n")
	f.Fuzz(func(t *testing.T, replies string) {
		client, err := Connect(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(replies), io.Discard})
		if err != nil {
			return
		}
		mapping, _ := client.Mapping()
		if hosts, err := ParseMapping(mapping, 9); err == nil && (len(hosts) != 9 || slices.Min(hosts) < 0) {
			t.Fatalf("%q places nine ranks on %v", mapping, hosts)
		}
	})
}

func FuzzPieces(f *testing.F) {
	f.Add("cmd=" + morePiece + "YWJj\ncmd=" + lastPiece + "ZA\ncmd=finalize\ncmd=" + lastPiece + "!")
	f.Fuzz(func(t *testing.T, lines string) {
		var pieces PieceReader
		taken := 0
		for line := range strings.SplitSeq(lines, "\n") {
			piece, isPart := pieces.Read(line)
			if taken += len(piece); taken > len(lines) || isPart && !strings.HasPrefix(line, "cmd=sluice_piece") {
				t.Fatalf("%q gives %q, %t", line, piece, isPart)
			}
		}
	})
}
