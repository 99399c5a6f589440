package coll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// invitedLimit is the most bytes that may be on their way to one rank.
const invitedLimit = 2 * scratchLimit

// A dryRun follows the schedules of all ranks, and moves no data. Nothing is buffered: a send
// finishes only when its receive has been started.
//
// Large jobs have millions of steps. So each rank's are checked as they are built, and only those that
// involve other ranks are kept, as events of eight bytes.
type dryRun struct {
	ranks     []dryRank
	segment   plan    // of the rank that is being added
	events    []event // likewise
	positions []int   // that the events of streams name

	runnable  []*dryRank
	transfers []dryTransfer // number 0 stands for none
	unused    []int32
	waiting   []int32     // by sender and receiver: the oldest unpaired transfer. All are sends, or all receives.
	counters  map[int]int // of each host's arena
	hosts     *placement
	entering  map[int]traffic // what comes to each host from the others
	met       map[uint16]bool // the nodes at which one subtree waits
}

type traffic struct{ messages, bytes int }

type event struct {
	action action
	peer   uint16 // in the job
	n      int32  // the bytes of a transfer, the index of a position, or else the step's count
}

type dryRank struct {
	me, host  int
	size      int // of its arena
	events    []event
	pc        int
	transfers []int32
	invited   int
	expected  int
	position  int
	followers []*dryRank
	unsettled bool
	blocked   bool
}

type dryTransfer struct {
	len, next     int32
	sends, paired bool
}

// checkSchedules checks one trial under one algorithm. first, if not 0, splits the ranks into two groups.
func checkSchedules(t trial, a *algorithm, size, first int) error {
	_, err := new(dryRun).check(t, a, size, first)
	return err
}

// check is checkSchedules on the run's hosts. It returns the algorithm that ran.
func (d *dryRun) check(t trial, a *algorithm, size, first int) (*algorithm, error) {
	var chosen *algorithm
	var bound int
	for me := range size {
		s := intra(me, size)
		b := builder{geometry: geometry{rank: me, size: size, crowding: float64(1 + t.salt%2*size/2)}}
		if first > 0 {
			s = across(me, first, size)
			b.rank, b.size, b.remote = me-s.lo, s.hi-s.lo, s.remoteHi-s.remoteLo
			if b.groupsSpanHosts = d.hosts != nil; b.groupsSpanHosts {
				b.placement = newPlacement(b.size, func(rank int) int { return d.hosts.hostOf(s.lo + rank) })
			}
		} else if b.placement = d.hosts; d.hosts != nil {
			// Some hosts have an arena, and some have none.
			if b.crowding = 1; len(b.locals()) > 1 && (b.ownHost()+t.salt)%3 > 0 {
				b.bank = bankBytes(len(b.locals()))
			}
		} else if size > 1 {
			b.bank, b.mailbox = bankBytes(size), []int{1, worldMailboxUnits(size)}[t.salt/2%2]*unitBytes
		}
		b.Call = t.stage(s, &fixture{shapesOnly: true})
		if err := b.prepare(&b.geometry); err != nil {
			return nil, err
		}
		// Costs can take a pass over the ranks, so a large job samples them.
		if me < 32 || me == size-1 {
			picked, most := b.choose(a, nil), mostScratch
			if !picked.inArena {
				most = b.scratchBound(picked)
			}
			if me > 0 && (picked != chosen || most != bound) {
				return nil, fmt.Errorf("rank %d picks %s within %d bytes, and rank 0 %s within %d", me, picked.name, most, chosen.name, bound)
			}
			chosen, bound = picked, most
		}
		if err := d.add(&b, chosen, s, bound); err != nil {
			return nil, fmt.Errorf("rank %d: %w", me, err)
		}
	}
	return chosen, d.finish()
}

func isLocal(a action) bool {
	return a == doCopy || a == doCombine || a > doPublish && !slices.Contains([]action{doJoin, doSignal, doWake, doFollow, doStreamIn}, a)
}

// add builds the whole schedule of the next rank.
func (d *dryRun) add(b *builder, a *algorithm, s side, scratchBound int) error {
	p := &d.segment
	d.events, p.more, p.next = d.events[:0], true, cursor{}
	for p.more {
		if b.build(p, a, p.next); p.scratch > scratchBound {
			return fmt.Errorf("%d bytes of scratch memory, above %d", p.scratch, scratchBound)
		}
		for i := range p.steps {
			step := &p.steps[i]
			if err := b.checkStep(step); err != nil {
				return err
			}
			if !isLocal(step.action) {
				d.events = append(d.events, d.eventOf(p.steps[i:], s))
			}
		}
	}
	r := dryRank{me: s.me, size: b.arenaSize(), events: slices.Clone(d.events)}
	if d.hosts != nil {
		r.host = d.hosts.hostOf(s.me)
	}
	d.ranks = append(d.ranks, r)
	return nil
}

func (b *builder) arenaSize() int {
	if b.placement != nil {
		return len(b.locals())
	}
	return b.size
}

func (b *builder) checkStep(s *step) error {
	if slices.Contains([]action{doCopy, doCombine, doStreamOut, doStreamIn, doSwap}, s.action) && (s.dst.len != s.src.len || s.dst.space == input || s.dst.space == inputs) {
		return fmt.Errorf("a step writes %+v from %+v", s.dst, s.src)
	}
	return cmp.Or(b.inBounds(&s.dst), b.inBounds(&s.src), b.inBounds(&s.right))
}

func (b *builder) inBounds(at *ref) error {
	var lo, hi int
	switch at.space {
	case input:
		hi = b.in.Len
	case output:
		hi = b.out.Len
	case inputs:
		hi = b.ins[at.index].Len
	case outputs:
		hi = b.outs[at.index].Len
	case scratch:
		hi = b.plan.scratch
	case mailbox:
		hi = mailboxBytes
	case wideMailbox:
		hi = b.mailbox
	case common, pipe:
		if lo = bankOffset(b.arenaSize()); at.index == inlineBytes {
			lo = inlineOffset
		}
		hi = lo + int(at.index)
		if middle := (lo + hi) / 2; at.traded && at.off < middle {
			hi = middle
		}
	}
	if at.off < lo || at.off+at.len > hi {
		return fmt.Errorf("%+v lies outside %d to %d", *at, lo, hi)
	}
	return nil
}

// eventOf returns the first of the steps as an event.
func (d *dryRun) eventOf(steps []step, at side) event {
	s := &steps[0]
	peer, n := int(s.peer), s.count
	switch s.action {
	case doSend, doRecv:
		if peer, n = peer+at.lo, min(s.src.len, invitedLimit+1); s.remote {
			peer += at.remoteLo - at.lo
		}
	case doSignal, doFollow:
		n, d.positions = len(d.positions), append(d.positions, s.at)
	case doStreamIn:
		n, d.positions = len(d.positions), append(d.positions, s.at+s.dst.len)
	case doElect, doMeet:
		for i := range s.count {
			if isLocal(steps[1+i].action) {
				n--
			}
		}
	default:
	}
	return event{s.action, uint16(peer), int32(n)}
}

func (d *dryRun) finish() error {
	d.transfers, d.waiting, d.met = make([]dryTransfer, 1), make([]int32, len(d.ranks)*len(d.ranks)), map[uint16]bool{}
	d.counters, d.entering = map[int]int{}, map[int]traffic{}
	for i := range d.ranks {
		d.runnable = append(d.runnable, &d.ranks[i])
	}
	for len(d.runnable) > 0 {
		r := d.runnable[0]
		d.runnable = d.runnable[1:]
		for ; r.pc < len(r.events); r.pc++ {
			if err := d.perform(r, r.events[r.pc]); err != nil {
				return fmt.Errorf("rank %d: %w", r.me, err)
			}
			if r.blocked {
				break
			}
		}
	}
	for _, r := range d.ranks {
		switch {
		case r.blocked:
			return fmt.Errorf("deadlock: rank %d is stuck at event %d, %+v", r.me, r.pc, r.events[r.pc])
		case len(d.positions) > 0 && r.position != finished:
			return fmt.Errorf("rank %d does not finish its stream", r.me)
		case len(r.transfers) > 0:
			return fmt.Errorf("rank %d ends with transfers running", r.me)
		case r.expected != d.counters[r.host]:
			return fmt.Errorf("rank %d ends in another round than the rest", r.me)
		}
	}
	return nil
}

func (d *dryRun) wake(r *dryRank) {
	if r.blocked {
		r.blocked = false
		d.runnable = append(d.runnable, r)
	}
}

func (d *dryRun) perform(r *dryRank, e event) error {
	switch e.action {
	case doSend, doRecv:
		return d.post(r, e)
	case doWait:
		done := 0
		for ; len(r.transfers)-done > int(e.n) && d.transfers[r.transfers[done]].paired; done++ {
			if t := &d.transfers[r.transfers[done]]; !t.sends {
				r.invited -= int(t.len)
			}
		}
		d.unused = append(d.unused, r.transfers[:done]...)
		r.transfers = slices.Delete(r.transfers, 0, done)
		r.blocked = len(r.transfers) > int(e.n)
	case doSignal:
		r.position = d.positions[e.n]
	case doWake:
		r.followers = slices.DeleteFunc(r.followers, func(follower *dryRank) bool {
			woken := e.peer == uint16(follower.me) || int16(e.peer) == everyPeer
			if woken {
				d.wake(follower)
			}
			return woken
		})
	case doFollow, doStreamIn:
		peer := &d.ranks[e.peer]
		if r.blocked = peer.position < d.positions[e.n]; r.blocked {
			peer.followers = append(peer.followers, r)
		}
	case doArrive, doElect, doJoin:
		if r.unsettled {
			return errors.New("a round is joined before the last is complete")
		}
		r.expected, r.unsettled = r.expected+r.size, true
		last := d.count(r.host, r.expected)
		if e.action == doElect {
			if r.expected++; !last {
				r.pc += int(e.n)
			}
		}
	case doEnter:
		r.expected, r.unsettled = r.expected+1, true
	case doMeet:
		if d.met[e.peer] = !d.met[e.peer]; d.met[e.peer] {
			r.pc += int(e.n)
		}
	case doPublish:
		d.count(r.host, r.expected)
	case doAwait:
		r.blocked = d.counters[r.host] < r.expected
		r.unsettled = r.blocked
	default:
	}
	return nil
}

func (d *dryRun) count(host, goal int) (reached bool) {
	if d.counters[host]++; d.counters[host] == goal {
		for i := range d.ranks {
			d.wake(&d.ranks[i])
		}
	}
	return d.counters[host] == goal
}

func (d *dryRun) newTransfer() int32 {
	if last := len(d.unused) - 1; last >= 0 {
		id := d.unused[last]
		d.unused = d.unused[:last]
		return id
	}
	d.transfers = append(d.transfers, dryTransfer{})
	return int32(len(d.transfers) - 1)
}

// queue returns the head of the list for a pair. Pairs whose ranks have the same sum meet at about
// the same time, so they lie together.
func (d *dryRun) queue(from, to int) *int32 {
	size := len(d.ranks)
	return &d.waiting[(from+to)%size*size+from]
}

func (d *dryRun) post(r *dryRank, e event) error {
	id, peer := d.newTransfer(), int(e.peer)
	mine, from, to := &d.transfers[id], r.me, peer
	*mine = dryTransfer{len: e.n, sends: e.action == doSend}
	if r.transfers = append(r.transfers, id); !mine.sends {
		from, to = to, from
		if d.ranks[peer].host != r.host {
			sum := d.entering[r.host]
			d.entering[r.host] = traffic{sum.messages + 1, sum.bytes + int(e.n)}
		}
		if r.invited += int(e.n); r.invited > invitedLimit {
			return fmt.Errorf("%d bytes are on their way to it", r.invited)
		}
	}
	pairing := d.queue(from, to)
	theirs := &d.transfers[*pairing]
	if *pairing == 0 || theirs.sends == mine.sends {
		for *pairing != 0 {
			pairing = &d.transfers[*pairing].next
		}
		*pairing = id
		return nil
	}
	if *pairing = theirs.next; theirs.len != mine.len {
		return fmt.Errorf("%d bytes meet %d of rank %d", mine.len, theirs.len, peer)
	}
	mine.paired, theirs.paired = true, true
	d.wake(&d.ranks[peer])
	return nil
}
