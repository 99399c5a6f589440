package job

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// switched makes loopback, which is not paced, seem to cross a switch that queues and loses packets.
// It also cuts writes short.
type switched struct {
	streams
	random         *rand.Rand
	resent, queued int
	cut            []network.Event
	retry, ready   chan bool
}

func (s *switched) Path(int32) network.Path {
	s.resent += s.random.IntN(2)
	return network.Path{Switched: true, LeastRoundTrip: 20 * time.Microsecond, Resent: s.resent}
}

func (s *switched) Queued(int32) bool {
	s.queued++
	return s.random.IntN(8) > 0
}

func (s *switched) Waited() (time.Duration, bool) {
	return time.Duration(s.random.IntN(300)) * time.Microsecond, s.random.IntN(2) == 0
}

func (s *switched) Write(peer int32, parts [][]byte) int {
	if s.random.IntN(8) > 0 {
		return s.streams.Write(peer, parts)
	}
	s.cut = append(s.cut, network.Event{Peer: peer, Writable: true})
	select {
	case s.retry <- true:
	default:
	}
	all := slices.Concat(parts...)
	return s.streams.Write(peer, [][]byte{all[:s.random.IntN(len(all))]})
}

func (s *switched) Poll(thorough bool) []network.Event {
	events := append(s.cut, s.streams.Poll(thorough)...)
	s.cut = nil
	return events
}

func (s *switched) Start() {
	s.streams.Start()
	go func() {
		defer close(s.ready)
		for s.streams.Wait() {
			s.ready <- true
		}
	}()
}

func (s *switched) Wait() (more bool) {
	select {
	case more = <-s.ready:
	case more = <-s.retry:
	}
	return more
}

// behindSwitch starts three hosts of three ranks, and aborts them if they hang.
func behindSwitch(t *testing.T, settings params.Settings, seed uint64) []*Member {
	hosts := []int{0, 0, 0, 3, 3, 3, 6, 6, 6}
	j, err := newLocalJob(hosts, settings, float64(1+seed%2))
	if err != nil {
		t.Fatal(err)
	}
	for rank, m := range j.members {
		random := rand.New(rand.NewPCG(seed, uint64(rank)))
		m.streams = &switched{streams: m.streams, random: random, retry: make(chan bool, 1), ready: make(chan bool)}
	}
	members, err := j.connect(j.route)
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { members[0].Abort(1, "the job hung") })
	t.Cleanup(func() { hung.Stop() })
	return members
}

// The sizes fall on both sides of the eager limit, and of the most that goes whole.
func roundContent(from, to, round int) []byte {
	source := rand.NewChaCha8([32]byte{byte(from), byte(to), byte(round)})
	random := rand.New(source)
	b := make([]byte, random.IntN([]int{100, 3000, 40_000, 70_000, 200_000}[random.IntN(5)]))
	_, _ = source.Read(b)
	return b
}

// exchangeWithAll takes some messages by a matched probe, and some into half the room that they need.
func exchangeWithAll(e *engine.Engine, round int, wait func(engine.Request) (engine.Status, error)) error {
	c, sends := world(e), make([]engine.Request, e.Size())
	for peer := range sends {
		var err error
		if sends[peer], err = e.Isend(c, datatype.Bytes(roundContent(e.Rank(), peer, round)), peer, round, engine.Standard); err != nil {
			return err
		}
	}
	want, got, receives := make([][]byte, e.Size()), make([][]byte, e.Size()), make([]engine.Request, e.Size())
	for peer := range receives {
		want[peer] = roundContent(peer, e.Rank(), round)
		got[peer] = make([]byte, len(want[peer])/(1+(peer+round)%5/4))
		var err error
		if (peer+round)%7 > 0 {
			receives[peer], err = e.Irecv(c, datatype.Bytes(got[peer]), peer, round)
		} else {
			var message engine.Message
			if message, _, err = e.Mprobe(c, peer, round); err == nil {
				receives[peer], err = e.Imrecv(message, datatype.Bytes(got[peer]))
			}
		}
		if err != nil {
			return err
		}
	}
	for peer, in := range got {
		_, err := wait(receives[peer])
		if errors.Is(err, fault.Truncate) != (len(in) < len(want[peer])) || !bytes.HasPrefix(want[peer], in) {
			return errors.Join(err, fmt.Errorf("round %d: a wrong result for %d of %d bytes from %d", round, len(in), len(want[peer]), peer))
		}
		if _, err := wait(sends[peer]); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryByteCrossesASwitch(t *testing.T) {
	for seed, entries := range [][]string{nil, {"SLUICE_SPIN=0"}, {"SLUICE_BUDGET=2MiB"}, {"SLUICE_WINDOW=256KiB"}} {
		t.Run(fmt.Sprint(entries), func(t *testing.T) {
			settings, err := params.FromEnviron(entries)
			if err != nil {
				t.Fatal(err)
			}
			members := behindSwitch(t, settings, uint64(seed))
			each(t, members, func(m *Member) error {
				e := m.Engine
				poll := func(q engine.Request) (engine.Status, error) {
					for {
						if status, over, err := e.Test(q); over || err != nil {
							return status, err
						}
					}
				}
				for round := range 8 {
					wait := e.Wait
					if (e.Rank()+round)%4 == 0 {
						wait = poll
					}
					if err := exchangeWithAll(e, round, wait); err != nil {
						return err
					}
				}
				return nil
			})
			if !slices.ContainsFunc(members, func(m *Member) bool { return m.streams.(*switched).queued > 0 }) && settings.Window == 0 {
				t.Error("no rank minded the queue of its host's link")
			}
		})
	}
}

// Every other rank makes no call until its neighbours are done, so its helper does the pacing.
func TestRanksThatComputeSendAndReceiveAcrossASwitch(t *testing.T) {
	members := behindSwitch(t, params.Default(), 0)
	const size = 300_000
	arrived := make([]chan struct{}, len(members))
	for rank := range arrived {
		arrived[rank] = make(chan struct{})
	}
	each(t, members, func(m *Member) error {
		e, c, rank := m.Engine, world(m.Engine), m.Engine.Rank()
		// The ranks form a ring in which neighbours are on different hosts.
		ring := []int{0, 3, 6, 1, 4, 7, 2, 5, 8}
		place := slices.Index(ring, rank)
		next, previous, in := ring[(place+1)%len(ring)], ring[(place+len(ring)-1)%len(ring)], make([]byte, size)
		receive, err := e.Irecv(c, datatype.Bytes(in), previous, 0)
		send, sendErr := e.Isend(c, datatype.Bytes(bytes.Repeat([]byte{byte(rank)}, size)), next, 0, engine.Standard)
		if err = errors.Join(err, sendErr); err != nil {
			return err
		}
		if place%2 == 1 {
			<-arrived[next]
			<-arrived[previous]
		}
		_, err = e.Wait(receive)
		_, sendErr = e.Wait(send)
		if close(arrived[rank]); bytes.Count(in, []byte{byte(previous)}) != size {
			return errors.Join(err, errors.New("wrong bytes"))
		}
		return errors.Join(err, sendErr)
	})
}
