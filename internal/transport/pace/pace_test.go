package pace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func everyone(bytes int) func(int, int) int { return func(int, int) int { return bytes } }

func (m *model) String() string {
	return fmt.Sprintf("%d hosts of %d, %v and %v Mbit, %v, %d KiB", m.hosts, max(1, m.ranksOnHost), m.rate, m.trunk, m.roundTrip, m.queue>>10)
}

// bothWays runs a test as over TCP, and as over libfabric, which has no time stamps and tells of no loss.
func bothWays(t *testing.T, name string, m model, test func(*testing.T, *model)) {
	for _, unstamped := range []bool{false, true} {
		t.Run(fmt.Sprint(&m, name, ", stamps ", !unstamped), func(t *testing.T) {
			m := m
			m.unstamped = unstamped
			m.start(1)
			test(t, &m)
		})
	}
}

func TestAlltoallFillsLinksAndNoQueue(t *testing.T) {
	for _, m := range []model{
		{hosts: 8, rate: 50, queue: 16 << 10},
		{hosts: 8, rate: 10, queue: 16 << 10},
		{hosts: 8, rate: 200, queue: 32 << 10},
		{hosts: 16, rate: 50, queue: 32 << 10},
		{hosts: 2, ranksOnHost: 8, rate: 50, queue: 32 << 10},
		{hosts: 4, ranksOnHost: 2, rate: 1000, queue: 64 << 10},
		{hosts: 4, ranksOnHost: 4, rate: 50, queue: 32 << 10},
		{hosts: 8, ranksOnHost: 4, rate: 50, queue: 32 << 10},
	} {
		ranks := m.hosts * max(1, m.ranksOnHost)
		m.skew = time.Duration(ranks) * 20 * time.Microsecond
		for _, block := range []int{1 << 10, 16 << 20 / ranks / ranks} {
			bothWays(t, fmt.Sprint(", blocks of ", block), m, func(t *testing.T, m *model) {
				var ratios []float64
				for range 5 {
					ratios = append(ratios, m.exchange(everyone(block)))
				}
				most := 1.3
				if m.unstamped {
					most = 1.7 // grants wait behind the host's own data
				}
				// A round that is as short as the burst takes only the ranks' own time.
				short := block*ranks*m.ranksOnHost < 2*burst
				if slices.Sort(ratios); ratios[0] == 0 || ratios[2] > most && !short {
					t.Errorf("the rounds took %.2f times what the links allow", ratios)
				}
				if m.drops > 0 && (!m.unstamped || m.rate < 200) || m.drops > 20 {
					t.Errorf("%d packets were dropped", m.drops)
				}
			})
		}
	}
}

// Four hosts share one queue between two switches. Each window suits its own port, until losses say otherwise.
func TestLossesNarrowTheWindow(t *testing.T) {
	m := model{hosts: 8, ranksOnHost: 2, rate: 200, trunk: 50, queue: 32 << 10}
	m.start(1)
	m.exchange(everyone(64 << 10))
	early := m.drops
	if ratio := m.exchange(everyone(16 << 10)); early == 0 || m.drops > early+early/10 || ratio > 1.3 {
		t.Errorf("%d drops and then %d, in %.2f times what the links allow", early, m.drops-early, ratio)
	}
}

func TestTheModelDropsUnderAWideWindow(t *testing.T) {
	m := model{hosts: 8, ranksOnHost: 2, rate: 50, queue: 32 << 10, window: 1 << 20}
	m.start(1)
	if m.exchange(everyone(32 << 10)); m.drops == 0 {
		t.Error("nothing was dropped")
	}
}

// Each rank of the first host receives without end from a rank of each other host, and every fourth rank is late.
func TestTheWindowFillsAnyLink(t *testing.T) {
	for _, rate := range []float64{1000, 10_000, 100_000} {
		for _, roundTrip := range []time.Duration{10 * time.Microsecond, 300 * time.Microsecond, 10 * time.Millisecond} {
			for _, ranks := range []int{1, 8, 64} {
				m := model{hosts: 3, ranksOnHost: ranks, rate: rate, roundTrip: roundTrip, answer: 10 * time.Microsecond, away: 2 * time.Millisecond}
				// The usual rule for a switch is one round trip, and the shallowest have half a millisecond.
				m.queue = max(128<<10, int(rate*1e6/8*max(2*roundTrip, 500*time.Microsecond).Seconds()))
				bothWays(t, "", m, func(t *testing.T, m *model) {
					m.begin(func(from, to int) int {
						if to < ranks && from%ranks == to {
							return 1 << 40
						}
						return 0
					})
					m.carried(30*time.Millisecond + 80*roundTrip)
					part := m.carried(20*time.Millisecond + 20*roundTrip)
					if part < 0.9 || m.drops > 0 && !m.unstamped || m.drops > 100 {
						t.Errorf("%.0f%% of the link was used, with %d drops and a window of %d", 100*part, m.drops, m.ranks[0].Window())
					}
				})
			}
		}
	}
}

func TestEveryByteArrives(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		m := model{
			hosts: 2 + random.IntN(4), ranksOnHost: 1 + random.IntN(4), rate: 1 + 2000*random.Float64(), queue: random.IntN(2) << 14,
			window: random.IntN(2) * random.IntN(20_000), away: time.Duration(random.IntN(3)) * 50 * time.Millisecond, unstamped: random.IntN(2) == 0,
		}
		m.start(seed)
		for _, r := range m.ranks {
			for _, e := range r.ends { // so that the positions wrap
				const origin = 1<<32 - 5000
				e.sender.position, e.sender.told, e.sender.limit = origin, origin, e.sender.limit+origin
				s := e.source
				s.arrived, s.want, s.promised, s.limit, s.announced = origin, origin, origin, e.sender.limit, e.sender.limit
			}
		}
		for round := range 6 {
			m.exchange(func(int, int) int { return random.IntN(2) * random.IntN(1<<random.IntN(17)) })
			for i, r := range m.ranks {
				if out := r.host.issued.Load() - r.host.horizon(0); m.left != 0 || out != 0 || r.Waiting() {
					t.Fatalf("seed %d, round %d: %d bytes are left, and the host of rank %d has %d on their way", seed, round, m.left, i, out)
				}
			}
			m.now += time.Duration(random.IntN(4)) * leaseTime
		}
	}
}

// twoRanks returns the receivers of a host with a window of four packets, and the ranks that they have woken.
func twoRanks() (ranks [2]*Receiver, woken *[]int) {
	host, woken := new(Host), new([]int)
	for i := range ranks {
		ranks[i] = NewReceiver(Config{
			Host: host, Rank: i, Ranks: 2, Allowance: 64, Window: 4 * packet,
			Due: func(*Source) {}, Wake: func(rank int) { *woken = append(*woken, rank) },
		})
	}
	return ranks, woken
}

func TestRanksTakeTurnsAtOneWindow(t *testing.T) {
	ranks, woken := twoRanks()
	first, second, now := ranks[0].Add(2, 1), ranks[1].Add(3, 1), time.Second
	ranks[0].Arrive(first, 64, 64, 1<<20, now)
	ranks[1].Arrive(second, 64, 64, 1<<20, now)
	if first.room() != 4*packet || second.room() != 0 || !ranks[1].Waiting() {
		t.Fatalf("the senders have room for %d and %d", first.room(), second.room())
	}
	ranks[0].Arrive(first, packet, 64+packet, 1<<20, now)
	if ranks[1].Resume(now); !slices.Equal(*woken, []int{1}) || first.room() != 3*packet || second.room() != packet {
		t.Errorf("after a packet, ranks %v were woken, and the senders have room for %d and %d", *woken, first.room(), second.room())
	}
}

// It makes no difference whether the first rank has stopped or its sender.
func TestAStoppedRankHoldsUpNoOther(t *testing.T) {
	ranks, _ := twoRanks()
	stopped, other, now := ranks[0].Add(2, 1), ranks[1].Add(3, 1), time.Second
	ranks[0].Arrive(stopped, 64, 64, 1<<20, now)
	ranks[1].Arrive(other, 64, 64, 1<<20, now)
	for range 2 {
		now += ranks[1].host.epochLength(4 * packet)
		ranks[1].Resume(now)
	}
	if other.room() < 2*packet {
		t.Errorf("two epochs later, the other sender has room for %d", other.room())
	}
}

func TestARoundTripLeavesOutLateRanksAndClocks(t *testing.T) {
	const oneWay, ahead = 30 * time.Microsecond, 71 * time.Minute
	var here, there Path
	now := time.Second
	there.RoundTrip(here.Stamp(now), Interval{now + ahead, now + oneWay + ahead})
	now += 20 * time.Millisecond
	if got := here.RoundTrip(there.Stamp(now+ahead), Interval{now + oneWay, now + oneWay}); got != (Interval{oneWay, 2 * oneWay}) {
		t.Errorf("the round trip is %v", got)
	}
	now += longestEcho
	if got := here.RoundTrip(there.Stamp(now+ahead), Interval{now + oneWay, now + oneWay}); got != (Interval{}) {
		t.Errorf("an old stamp gave a round trip of %v", got)
	}
}

// Every rank is late, as with many more ranks than cores, and the network is idle.
func TestSendersOnACleanNetworkStopAsking(t *testing.T) {
	m := model{hosts: 4, ranksOnHost: 4, rate: 100_000, roundTrip: 10 * time.Microsecond, answer: 3 * time.Millisecond, skew: 10 * time.Millisecond}
	bothWays(t, "", m, func(t *testing.T, m *model) {
		for range 6 {
			m.exchange(everyone(32 << 10))
		}
		before := m.ranks[0].host.issued.Load()
		if m.exchange(everyone(32 << 10)); m.ranks[0].host.issued.Load() != before {
			t.Errorf("%d bytes needed grants, with a window of %d", m.ranks[0].host.issued.Load()-before, m.ranks[0].Window())
		}
	})
}

func TestALeaseLapses(t *testing.T) {
	s := NewSender(100)
	s.Raise(5000, time.Second)
	if s.Lapse(time.Second + leaseTime/2); s.Room() != 5000 {
		t.Errorf("a fresh lease leaves room for %d", s.Room())
	}
	if s.Lapse(time.Second + 2*leaseTime); s.Room() != 100 {
		t.Errorf("an old lease leaves room for %d", s.Room())
	}
}
