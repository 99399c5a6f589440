// Command explore runs the scenarios in the model. It builds only with the sources that the test above has edited.
package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/testing/wakeups/testdata/model"
	"github.com/sluice-mpi/sluice/internal/transport/network"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A setting is the surroundings in which a scenario runs.
type setting struct {
	name             string
	lanes            int
	spin             time.Duration
	crowding         float64
	reorder, network bool
}

var settings = []setting{
	{name: "lane", lanes: 1},
	{name: "inbox"},
	{name: "reordered", lanes: 1, reorder: true},
	{name: "spinning", lanes: 1, spin: 100 * time.Microsecond},
	{name: "crowded", spin: 50 * time.Microsecond, crowding: 2},
	{name: "network", network: true},
}

func main() {
	deviations := flag.Int("deviations", 1, "from the default schedule")
	only := flag.String("run", "", "a pattern for setting/scenario")
	flag.StringVar(&model.Without, "without", "", "a safeguard")
	flag.Parse()
	runtime.GOMAXPROCS(1) // a collector on another core would only make it wait
	debug.SetGCPercent(800)
	for _, in := range settings {
		for _, s := range scenarios {
			name, began := in.name+"/"+s.name, time.Now()
			if !regexp.MustCompile(*only).MatchString(name) || s.oneHost && in.network {
				continue
			}
			// A network holds frames back until the tick.
			options := model.Options{Deviations: *deviations, Prompt: s.prompt && !in.network, Reorder: in.reorder}
			schedules, err := model.Explore(options, func() { s.start(in.connect(cmp.Or(s.copying, "staging"))) })
			if fmt.Printf("%s: %d schedules in %.1f s\n", name, schedules, time.Since(began).Seconds()); err != nil {
				fmt.Println("FAILED:", err)
				os.Exit(1)
			}
		}
	}
}

var defaults = params.Default()

// connect returns two ranks whose rings hold four frames, of up to 128 bytes.
func (in setting) connect(copying string) (a, b rank) {
	s, hosts, config := defaults, []int{0, 0}, shm.Config{Ranks: 2, InboxSize: 256, LaneSize: 256, StagingSize: 256, Lanes: in.lanes}
	s.Spin, s.Copy, s.ChunkSize = in.spin, copying, attached/2
	if in.network {
		hosts[1], config.Ranks = 1, 1
	}
	segment, sockets := shm.Heap(config), new(sockets)
	segment.AddCores([]int{0}) // so that crowded ranks count its run queue
	join := func(i int) rank {
		e := engine.New(engine.Config{Rank: i, Size: 2, Hosts: hosts, Settings: s, Crowding: in.crowding})
		c := e.Core()
		if c.Memory.Heap = true; in.network {
			locate := func(id peer.ID) network.Location { return network.Location{Place: int(id) ^ i, Pairs: 1} }
			local := []peer.ID{peer.ID(i)}
			host := shm.Heap(config).Open(i, shm.Options{Grew: c.Grew, Neighbours: []int{i}})
			e.Connect(router.WithNetwork(host, local, network.New(&socket{sockets, int32(i)}, network.Config{
				Self: local[0], Local: local, Locate: locate, Host: host.Pacing(), Wake: host.WakeAt, Ring: host.Ring,
				Place: c.Rendezvous.Place, Polling: c.Polling, Unsettled: c.Unsettled, Grew: c.Grew,
			})))
		} else {
			e.Connect(router.New(segment.Open(i, shm.Options{Grew: c.Grew})))
		}
		return rank{e, &engine.Context{Rank: int32(i), Peers: []peer.ID{0, 1}}, 1 - i}
	}
	return join(0), join(1)
}

// A rank makes calls that name the other one. A message's length is its tag too.
type rank struct {
	*engine.Engine
	world *engine.Context
	other int
}

var text = bytes.Repeat([]byte("0123456"), attached)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// thread starts one of a rank's threads.
func (r rank) thread(body func()) { model.Program(fmt.Sprint("rank ", r.Rank()), body) }

func (r rank) send(n int) {
	must(0, r.Send(r.world, datatype.Bytes(text[:n]), r.other, n, engine.Standard))
}

func (r rank) recv(n int) {
	got := make([]byte, n)
	if must(r.Recv(r.world, datatype.Bytes(got), r.other, n)); !bytes.Equal(got, text[:n]) {
		panic("wrong bytes")
	}
}

func (r rank) isend(n int) engine.Request {
	return must(r.Isend(r.world, datatype.Bytes(text[:n]), r.other, n, engine.Standard))
}

func (r rank) irecv(n int) engine.Request {
	return must(r.Irecv(r.world, datatype.Bytes(make([]byte, n)), r.other, n))
}

// computeUntil makes no call until a request has finished.
func (r rank) computeUntil(q engine.Request) {
	model.Await(func() bool {
		_, _, state := r.Core().Requests.Resolve(q)
		return state == engine.Finished
	})
}
