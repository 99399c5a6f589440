package tcp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

type rank struct {
	*Streams
	lost chan error
}

func (r *rank) listenAs(name peer.Name, size int, timeout time.Duration, card func(peer.Name) (string, error)) (*Streams, error) {
	return Listen(Config{Interfaces: []string{loopback}, Identity: network.Identity{
		Name: name, Directory: peer.NewDirectory(name.Job, size), Card: card, Timeout: timeout,
		Lost: func(err error, _ <-chan struct{}) { r.lost <- err },
	}})
}

// job returns ranks on loopback. edit, if not nil, changes each card that one of them reads.
func job(t *testing.T, size int, edit func(*card)) []*rank {
	ranks := make([]*rank, size)
	for i := range ranks {
		r := &rank{lost: make(chan error, size)}
		var err error
		r.Streams, err = r.listenAs(peer.Name{Job: 1, Rank: int32(i)}, size, time.Minute, func(name peer.Name) (string, error) {
			c := ranks[name.Rank].own
			if c.addresses = slices.Clone(c.addresses); edit != nil {
				edit(&c)
			}
			return c.String(), nil
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.Close)
		ranks[i] = r
	}
	for _, r := range ranks {
		r.Start()
	}
	return ranks
}

const loopback = "127.0.0.1"

// await returns when there is an event for a peer.
func (r *rank) await(peer int32, readable bool) {
	for {
		for _, event := range r.Poll(true) {
			if event.Peer == peer && (event.Readable || !readable) {
				return
			}
		}
		r.Watch(true)
		r.Wait()
	}
}

func talk(t *testing.T, a, b *rank) {
	t.Helper()
	from, _ := b.config.Peer(a.config.Name)
	to, _ := a.config.Peer(b.config.Name)
	a.await(to, false)
	a.Write(to, [][]byte{[]byte("he"), nil, []byte("llo")})
	b.await(from, true)
	first, second := make([]byte, 3), make([]byte, 9)
	if n := b.Read(from, first, second); n != 5 || string(first)+string(second[:2]) != "hello" {
		t.Fatalf("read %d bytes: %q and %q", n, first, second)
	}
}

func TestBothSidesDialAtOnce(t *testing.T) {
	for i := range 30 {
		ranks := job(t, 3, nil)
		ranks[0].Open(1)
		ranks[1].Open(0)
		talk(t, ranks[i%2], ranks[1-i%2])
		if got := []int{len(ranks[0].connected()), len(ranks[1].connected()), len(ranks[2].connected())}; !slices.Equal(got, []int{1, 1, 0}) {
			t.Fatalf("the ranks hold %v connections", got)
		}
	}
}

// Each rank 0 of two huge jobs has another ID for the other, and neither has state for any further rank.
func TestRanksOfTwoJobsConnectOnceTheyKnowOfEachOther(t *testing.T) {
	const size = 1 << 24
	var ranks [2]*rank
	for i := range ranks {
		r := &rank{lost: make(chan error, 1)}
		var err error
		card := func(name peer.Name) (string, error) { return ranks[name.Job].Card(), nil }
		if r.Streams, err = r.listenAs(peer.Name{Job: peer.Job(i)}, size+i, time.Minute, card); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.Close)
		ranks[i] = r
	}
	ranks[0].Start()
	ranks[1].Start()
	second := ranks[0].config.Directory.Add(1, size+1)
	conn := ranks[1].call(t)
	_, _ = conn.Write(ranks[0].recordHello(t, second))
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("a rank of an unknown job got %d bytes", len(answer))
	}
	ranks[1].Open(ranks[1].config.Directory.Add(0, size))
	ranks[0].Open(second)
	talk(t, ranks[0], ranks[1])
	for i, r := range ranks {
		if r.Close(); len(r.peers.All()) != 1 || len(r.connected()) != 1 {
			t.Errorf("job %d has state for %d peers, and %d connections", i, len(r.peers.All()), len(r.connected()))
		}
	}
}

func (r *rank) call(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", r.own.addresses[0].endpoint().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// recordHello returns what a rank would first say to another.
func (r *rank) recordHello(t *testing.T, peer int32) []byte {
	c, err := r.remote(peer).contact()
	if err != nil {
		t.Fatal(err)
	}
	var said bytes.Buffer
	_ = r.greet(struct {
		io.Reader
		io.Writer
	}{strings.NewReader(""), &said}, r.remote(peer).name, c)
	return said.Bytes()
}

func TestStrangersAreDropped(t *testing.T) {
	ranks, others := job(t, 2, nil), job(t, 2, nil)
	hello := ranks[1].recordHello(t, 0)
	newer := slices.Clone(hello)
	newer[len(magic)-1]++
	for name, c := range map[string]struct {
		says     []byte
		answered int
	}{
		"noise":            {bytes.Repeat([]byte("GET / "), 100), 0},
		"another job":      {others[1].recordHello(t, 0), 0},
		"another version":  {newer, 0},
		"a recorded hello": {append(slices.Clone(hello), make([]byte, 32)...), 48},
	} {
		conn := ranks[0].call(t)
		if _, err := conn.Write(c.says); err != nil {
			t.Fatal(err)
		}
		if answer, _ := io.ReadAll(conn); len(answer) != c.answered || len(ranks[0].connected()) != 0 {
			t.Errorf("%s got %d bytes, and the rank holds %d connections", name, len(answer), len(ranks[0].connected()))
		}
	}
	if c, _ := ranks[1].remote(0).contact(); bytes.Contains(hello, c.secret) {
		t.Error("the hello holds the secret")
	}
}

func TestSilentCallersKeepNoPeerOut(t *testing.T) {
	ranks := job(t, 2, nil)
	oldest := ranks[0].call(t)
	for range mostSilent {
		ranks[0].call(t)
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest silent caller got %v", err)
	}
	ranks[1].Open(0)
	talk(t, ranks[1], ranks[0])
}

// impostor returns an address at which something answers that is no rank.
func impostor(t *testing.T) address {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write(make([]byte, 48))
			defer conn.Close()
		}
	}()
	return address{prefix: netip.MustParsePrefix(loopback + "/8"), port: uint16(listener.Addr().(*net.TCPAddr).Port)}
}

func TestTheNextAddressIsTried(t *testing.T) {
	wrong := impostor(t)
	ranks := job(t, 2, func(c *card) { c.addresses = append([]address{wrong}, c.addresses...) })
	ranks[0].Open(1)
	talk(t, ranks[0], ranks[1])
}

func TestAnUnreachablePeerListsTheAddresses(t *testing.T) {
	wrong := []address{impostor(t), impostor(t)}
	ranks := job(t, 2, func(c *card) { c.addresses = wrong })
	ranks[0].Open(1)
	text := (<-ranks[0].lost).Error()
	for _, want := range []string{"rank 1 on " + ranks[1].own.host, wrong[0].endpoint().String(), wrong[1].endpoint().String(), "not this job's"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q lacks %q", text, want)
		}
	}
}

func TestALostPeerIsNamed(t *testing.T) {
	ranks := job(t, 2, nil)
	ranks[0].Open(1)
	talk(t, ranks[0], ranks[1])
	ranks[1].Close()
	ranks[0].await(1, true)
	ranks[0].Read(1, nil, make([]byte, 1))
	if text := (<-ranks[0].lost).Error(); !strings.Contains(text, "lost the connection to rank 1 on ") {
		t.Error(text)
	}
}

func addresses(list string) (all []address) {
	for word := range strings.FieldsSeq(list) {
		name, prefix, _ := strings.Cut(word, "=")
		all = append(all, address{name: name, prefix: netip.MustParsePrefix(prefix), speed: map[string]int{"ib0": 100_000, "eth0": 1000}[name]})
	}
	return all
}

func TestRoutes(t *testing.T) {
	const (
		here  = "lo=127.0.0.1/8 docker0=172.17.0.1/16 eth0=fe80::1/64 eth0=fd00::1/64 eth0=10.0.0.1/24 ib0=10.1.0.1/24"
		there = "lo=127.0.0.1/8 docker0=172.17.0.1/16 wan=192.0.2.2/24 eth0=fe80::2/64 eth0=fd00::2/64 eth0=10.0.0.2/24 ib0=10.1.0.2/24"
	)
	for _, c := range []struct{ allowed, stack, want string }{
		{"", "other", "10.1.0.2 10.0.0.2 fd00::2 192.0.2.2"},
		{"eth0", "other", "10.0.0.2 fd00::2"},
		{"fd00::/8", "other", "fd00::2"},
		{"docker0 lo", "other", ""},
		{"lo eth0", "same", "127.0.0.1 10.0.0.2 fd00::2"},
	} {
		own, peer := card{stack: "same"}, card{stack: c.stack}
		own.addresses, _ = usable(addresses(here), strings.Fields(c.allowed))
		peer.addresses, _ = usable(addresses(there), strings.Fields(c.allowed))
		var got []string
		for _, route := range own.routesTo(&peer) {
			got = append(got, route.prefix.Addr().String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with %q allowed the routes are %v; want %s", c.allowed, got, c.want)
		}
	}
	if _, err := usable(addresses(here), []string{"eth7"}); err == nil || !strings.Contains(err.Error(), "ib0 10.1.0.1/24") {
		t.Errorf("a missing interface gave %v", err)
	}
}

func FuzzCard(f *testing.F) {
	f.Add((&card{host: "a", stack: "b", key: []byte{1}, addresses: addresses("a=10.0.0.1/8 a=fd00::1/8")}).String())
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCard(text); err == nil {
			if again, err := parseCard(c.String()); err != nil || again.String() != c.String() {
				t.Errorf("%q came back as %q, %v", c.String(), again.String(), err)
			}
		}
	})
}
