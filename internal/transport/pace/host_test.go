package pace

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTheLineServesHostsInARing(t *testing.T) {
	var l line
	var waiting []*Source // in the order of their coming
	const hosts = 200
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		if len(waiting) == 0 || random.IntN(2) == 0 {
			s := &Source{host: random.IntN(hosts) >> random.IntN(8)}
			l.push(s)
			waiting = append(waiting, s)
			continue
		}
		last := random.IntN(hosts)
		distance := func(s *Source) int { return (s.host - last - 1 + hosts) % hosts }
		want := slices.MinFunc(waiting, func(a, b *Source) int { return distance(a) - distance(b) })
		if got := l.after(last); got != want || l.length != len(waiting) {
			t.Fatalf("after host %d comes a source of %d; want the first of %d", last, got.host, want.host)
		}
		l.pop(want)
		waiting = slices.DeleteFunc(waiting, func(s *Source) bool { return s == want })
	}
}

// The rate never falls, so one sample that is too high would widen the window for good.
func TestLateRanksProveNoMoreThanTheLinksRate(t *testing.T) {
	const rate, ranks, window = 10_000_000, 32, 16 * packet
	host, now := new(Host), time.Second
	var receivers []*Receiver
	var sources []*Source
	for rank := range ranks {
		r := NewReceiver(Config{Host: host, Rank: rank, Ranks: ranks, Allowance: 64, Window: window, Due: func(*Source) {}, Wake: func(int) {}})
		s := r.Add(0, 1)
		for r.Arrive(s, 64, 64, 64+window, now); r.Waiting(); r.Resume(now) {
			now += host.epochLength(window)
		}
		now += time.Duration(s.room()) * time.Second / rate
		receivers, sources = append(receivers, r), append(sources, s)
	}
	// They all get a core again, and read what has been waiting for them.
	for rank, r := range receivers {
		now += time.Microsecond
		s := sources[rank]
		r.Arrive(s, s.room(), s.limit, s.limit, now)
	}
	if got := host.rate.Load(); got > rate {
		t.Errorf("a link of %d bytes a second was taken for one of %d", rate, got)
	}
}

func TestARankThatLosesItsCoreProvesNoMoreThanTheLinksRate(t *testing.T) {
	const rate, window = 10_000_000, 16 * packet
	for stalled := range 400 {
		host, now := new(Host), time.Second
		for read := range 400 {
			now += packet * time.Second / rate
			clock := now
			if read == stalled {
				clock -= 10 * time.Millisecond // it looked at the clock before the others' reads
			}
			host.sampleRate(packet, 0, window, clock)
		}
		if got := host.rate.Load(); got > rate || got < rate/2 {
			t.Fatalf("read %d: a link of %d bytes a second was taken for one of %d", stalled, rate, got)
		}
	}
}

func TestALinkThatNeverEmptiesTakesBoundedMemory(t *testing.T) {
	ranks, _ := twoRanks()
	now := time.Second
	ranks[0].Arrive(ranks[0].Add(2, 1), 64, 64, 1<<20, now)
	u := NewUplink(ranks[0], func(int32) bool { return true })
	for i := range int32(10_000) {
		now += time.Microsecond
		u.Wrote(i%2, packet, now)
	}
	if !u.Full(now) || len(u.writes) > 1024 {
		t.Errorf("%d writes are remembered", len(u.writes))
	}
}
