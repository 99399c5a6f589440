package pace

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"
)

// A model is a network in simulated time: hosts on one switch or two, whose links are token buckets. It carries
// TCP's headers and acknowledgements, and ranks answer after a random delay. It counts a drop and tells the
// receiver of it, but delivers all the same.
type model struct {
	hosts, ranksOnHost int
	rate, trunk        float64 // in Mbit/s; no trunk means one switch
	roundTrip          time.Duration
	queue              int
	window             int
	answer             time.Duration // how long a rank takes to notice, on average
	away               time.Duration // how long every fourth rank computes between its calls, on average
	skew               time.Duration // within which the ranks start an exchange
	unstamped          bool          // ranks know only when they read, and not when bytes arrived

	now       time.Duration
	events    events
	serial    int
	random    *rand.Rand
	ranks     []*rank
	up        []*bucket
	down      []*bucket
	across    [2]*bucket
	drops     int
	left      int
	delivered int
}

type rank struct {
	*Receiver
	uplink           *Uplink
	clock            time.Duration // ahead of the model's
	ends             []*end
	due              []*Source
	inbox            []func()
	woken, ticking   bool
	late             bool
	leaves, comeBack time.Duration
	silent           time.Duration // when it last polled in vain
}

type end struct {
	sender  Sender
	source  *Source
	backlog int
	leaves  time.Duration // its last packet, the host
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() (x any) {
	x, *e = (*e)[len(*e)-1], (*e)[:len(*e)-1]
	return x
}

func (m *model) at(when time.Duration, do func()) {
	m.serial++
	heap.Push(&m.events, event{when, m.serial, do})
}

const burst, payload, packetHeader, segmentHeader = 16 << 10, 1448, 66, 28

type bucket struct {
	rate  float64 // in Mbit/s
	queue int     // zero if it never drops
	empty time.Duration
}

func (b *bucket) timeFor(bytes int) time.Duration {
	return time.Duration(float64(bytes) * 8e3 / b.rate)
}

// pass returns when some bytes leave, and whether they found the queue full.
func (m *model) pass(b *bucket, bytes int) (leave time.Duration, dropped bool) {
	b.empty = max(b.empty, m.now-b.timeFor(burst)) + b.timeFor(bytes)
	return max(m.now, b.empty), b.queue > 0 && b.empty-m.now > b.timeFor(b.queue)
}

func (m *model) carry(from, to, bytes int, arrive func(dropped bool)) {
	from, to = from/m.ranksOnHost, to/m.ranksOnHost
	path := []*bucket{m.up[from]}
	if side := 2 * from / m.hosts; m.trunk > 0 && side != 2*to/m.hosts {
		path = append(path, m.across[side])
	}
	var hop func(path []*bucket, lost bool)
	hop = func(path []*bucket, lost bool) {
		leave, dropped := m.pass(path[0], bytes)
		if dropped {
			m.drops++
		}
		if len(path) > 1 {
			m.at(leave+m.roundTrip/4, func() { hop(path[1:], lost || dropped) })
		} else if arrive != nil {
			m.at(leave+m.roundTrip/4, func() { arrive(lost || dropped) })
		}
	}
	hop(append(path, m.down[to]), false)
}

func (m *model) start(seed uint64) {
	m.random, m.now, m.ranksOnHost = rand.New(rand.NewPCG(seed, 0)), time.Second, max(1, m.ranksOnHost)
	if m.roundTrip == 0 {
		m.roundTrip = 40 * time.Microsecond
	}
	if m.answer == 0 {
		m.answer = 50 * time.Microsecond
	}
	size := m.hosts * m.ranksOnHost
	allowance := Allowance(m.ranksOnHost * (size - m.ranksOnHost))
	m.across = [2]*bucket{{rate: m.trunk, queue: m.queue}, {rate: m.trunk, queue: m.queue}}
	for h := range m.hosts {
		m.up, m.down = append(m.up, &bucket{rate: m.rate}), append(m.down, &bucket{rate: m.rate, queue: m.queue})
		host, clock := new(Host), time.Duration(m.random.Int64N(int64(100*time.Hour)))
		for i := range m.ranksOnHost {
			r := &rank{clock: clock, late: m.away > 0 && (h+i)%4 == 3 && m.ranksOnHost > 1}
			r.Receiver = NewReceiver(Config{
				Host: host, Rank: i, Ranks: m.ranksOnHost, Allowance: allowance, Window: m.window,
				Due:  func(s *Source) { r.due = append(r.due, s) },
				Wake: func(i int) { m.wake(h*m.ranksOnHost + i) },
			})
			r.uplink = NewUplink(r.Receiver, func(peer int32) bool { return !m.unstamped && r.ends[peer].leaves > m.now })
			for peer := range size {
				r.ends = append(r.ends, &end{sender: NewSender(allowance), source: r.Add(int32(peer), (peer/m.ranksOnHost-h+m.hosts)%m.hosts)})
				if !m.unstamped {
					r.Measured(r.ends[peer].source, m.roundTrip)
				}
			}
			m.ranks = append(m.ranks, r)
		}
	}
}

// A write is what a header tells.
type write struct {
	start, want, limit Position
	stamp              Stamp
}

// push does what a transport would with one direction. On a fast link, many packets move as one.
func (m *model) push(from, to int) {
	r := m.ranks[from]
	e := r.ends[to]
	n := min(e.backlog, e.sender.Room())
	if n > ShortWrite && r.uplink.Full(m.now+r.clock) {
		n, r.due = 0, append(r.due, e.source)
		m.wake(from)
	}
	if n == 0 && !e.source.Due() && (e.backlog == 0 || e.sender.Room() > 0 || !e.sender.MustAsk()) {
		return
	}
	e.backlog -= n
	w := write{limit: e.source.Announce(), stamp: e.source.Stamp(m.now + r.clock)}
	w.start, w.want = e.sender.Send(n, e.backlog)
	train := payload * max(1, int(m.rate*max(m.roundTrip/64, 10*time.Microsecond).Seconds()*1e6/8)/payload)
	for sent := -segmentHeader; sent < n; {
		before, length := max(sent, 0), min(train, n-sent)
		sent += length
		body, through, packets := sent-before, sent, (length+payload-1)/payload
		m.carry(from, to, packets*packetHeader+length, func(dropped bool) {
			if acks := (packets + m.random.IntN(2)) / 2; through == n && n > 0 || acks > 0 && n > payload {
				m.carry(to, from, max(1, acks)*packetHeader, nil)
			}
			m.deliver(to, from, body, through, w, dropped)
		})
	}
	if e.leaves = m.up[from/m.ranksOnHost].empty; n > ShortWrite {
		r.uplink.Wrote(int32(to), n, m.now+r.clock)
		m.wake(from)
	}
}

func (m *model) deliver(to, from, n, through int, w write, dropped bool) {
	r, arrived := m.ranks[to], m.now
	r.inbox = append(r.inbox, func() {
		e, now := r.ends[from], m.now+r.clock
		if !e.source.Allows(w.start.plus(through-n), n) {
			panic("a sender passed its limit")
		}
		e.sender.Raise(w.limit, now)
		r.Arrive(e.source, n, w.start.plus(through), w.want, now)
		arrival := Interval{arrived + r.clock, arrived + r.clock}
		if m.unstamped {
			arrival = Interval{r.silent + r.clock, now}
		} else if dropped {
			r.Lost(now)
		}
		r.Timed(e.source, e.source.RoundTrip(w.stamp, arrival), through, now)
		m.left, m.delivered = m.left-n, m.delivered+n
		r.due = append(r.due, e.source)
	})
	m.wake(to)
}

func (m *model) exponential(mean time.Duration) time.Duration {
	return time.Duration(m.random.ExpFloat64() * float64(mean))
}

// wake has a rank run in a moment, or when it is back from computing.
func (m *model) wake(i int) {
	r := m.ranks[i]
	if r.woken {
		return
	}
	when := m.now + m.exponential(m.answer)
	for r.late && r.comeBack < when {
		r.leaves = max(r.comeBack, when-m.away) + m.exponential(m.away/4)
		r.comeBack = r.leaves + m.exponential(m.away)
	}
	if r.late && when > r.leaves {
		when = r.comeBack
	}
	r.woken, r.silent = true, m.now-m.exponential(m.answer)
	m.at(when, func() { m.run(i) })
}

func (m *model) run(i int) {
	r := m.ranks[i]
	for _, read := range r.inbox {
		read()
	}
	if r.inbox, r.woken = r.inbox[:0], false; r.Waiting() {
		r.Resume(m.now + r.clock)
	}
	due := slices.CompactFunc(r.due, func(a, b *Source) bool { return a == b })
	r.due = nil
	for j, s := range due {
		if !slices.Contains(due[:j], s) {
			m.push(i, int(s.Peer))
		}
	}
	if r.uplink.Watching() && r.uplink.Full(m.now+r.clock) {
		m.wake(i)
	}
	if r.Waiting() && !r.ticking {
		const tick = 2 * time.Millisecond
		r.ticking = true
		m.at(m.now+tick, func() { r.ticking = false; m.wake(i) })
	}
}

// begin has each rank send what bytes says to each other, and returns the time that the busiest link needs.
func (m *model) begin(bytes func(from, to int) int) (least time.Duration) {
	load := map[*bucket]int{}
	for from, r := range m.ranks {
		starts := m.now + time.Duration(m.random.Int64N(int64(m.skew)+1))
		for to := range r.ends {
			a, b := from/m.ranksOnHost, to/m.ranksOnHost
			if n := bytes(from, to); a != b && n > 0 {
				m.left, load[m.up[a]], load[m.down[b]] = m.left+n, load[m.up[a]]+n, load[m.down[b]]+n
				if side := 2 * a / m.hosts; m.trunk > 0 && side != 2*b/m.hosts {
					load[m.across[side]] += n
				}
				m.at(starts, func() {
					r.ends[to].sender.Lapse(m.now + r.clock)
					r.ends[to].backlog += n
					m.push(from, to)
				})
			}
		}
	}
	for b, n := range load {
		least = max(least, b.timeFor(n/payload*(payload+packetHeader)+n%payload))
	}
	return least
}

// step runs the next event, and reports whether there was one.
func (m *model) step() bool {
	if len(m.events) == 0 {
		return false
	}
	next := heap.Pop(&m.events).(event)
	m.now = next.at
	next.do()
	return true
}

// exchange returns the time that begin's bytes take, as a multiple of what the busiest link needs, or zero if
// some never arrive.
func (m *model) exchange(bytes func(from, to int) int) float64 {
	began, least := m.now, m.begin(bytes)
	var took time.Duration
	for m.step() {
		if m.left == 0 && took == 0 {
			took = m.now - began
		}
	}
	m.now += 5 * time.Millisecond
	return float64(took) / float64(least)
}

// carried runs for some time, and returns what arrived as a part of what one link can carry.
func (m *model) carried(during time.Duration) float64 {
	before := m.delivered
	for end := m.now + during; m.now < end && m.step(); {
	}
	return float64(m.down[0].timeFor((m.delivered-before)/payload*(payload+packetHeader))) / float64(during)
}
