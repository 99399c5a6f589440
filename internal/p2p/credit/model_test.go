package credit

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// The model runs the real Flow on three ranks, and explores every order in which calls, frames and retries
// can happen. An oracle that knows only MPI's rules judges each match and each state with nothing left to do.

const (
	ranks   = 3
	mostOps = 8
	// A preview's record is its message's plus this.
	previewOffset = ranks * mostOps
)

type verb uint8

const (
	send    verb = iota
	receive      // does not block
	probe        // blocks
	claim        // a probe, and at once a receive that must get the same message
	cancel       // of the op at index peer, on the same rank
	trim
	spare // a send that carries sparePayload if there is credit to spare, and repays the peer first
	widen // the window of the peer, for such sends
)

// sparePayload stands for one above the eager limit.
const sparePayload = Inline + 1

type op struct {
	verb      verb
	peer, tag int32
}

// A program lists each rank's calls. An op's record is 1 + rank*mostOps + its index, on every rank.
type program [ranks][]op

func (p program) op(id slab.ID) (rank int32, o op) {
	if o = p[(id-1)/mostOps][(id-1)%mostOps]; o.verb == spare {
		o.verb = send
	}
	return int32((id - 1) / mostOps), o
}

type fate uint8

const (
	unborn fate = iota
	queued      // in a backlog, or posted
	left        // a message on its way or held
	matched
	withdrawn
)

type frame struct {
	signal  Signal
	message slab.ID
	form    Form
}

// A state is plain data, so that it can be saved and hashed.
type state struct {
	next     [ranks]int
	probed   [ranks]bool // the blocked probe has looked since anything changed
	retry    [ranks][ranks]bool
	fates    [1 + ranks*mostOps]fate
	promised [1 + ranks*mostOps]slab.ID
	asked    [1 + ranks*mostOps]bool // to be cancelled
	spared   [1 + ranks*mostOps]bool // it left with sparePayload
}

func (s *state) cost(message slab.ID) int64 {
	if s.spared[message] {
		return Cost(sparePayload)
	}
	return EnvelopeCost
}

type model struct {
	state
	program  program
	budget   int64
	room     int // frames that fit a channel
	split    int32
	channels [ranks][ranks][]frame
	flows    [ranks]*Flow
	pools    [ranks]slab.Pool
	seen     map[uint64]bool
	seed     maphash.Seed
	trail    []string
	spares   int // how often a message has gone on spare credit, in all orders
	tamper   tamper

	previewsTaken int // in all orders
}

// A tamper stands between the wire and a Flow, and may change the frame, or the Flow before and after it is handled.
type tamper func(f *Flow, from peer.ID, fr frame, handle func(frame))

type violation string

func (m *model) require(ok bool, format string, args ...any) {
	if !ok {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func newModel(p program, budget int64, room int) *model {
	return newModelOfJobs(p, budget, room, 0)
}

// newModelOfJobs makes one job of the ranks below split, and another of the rest.
func newModelOfJobs(p program, budget int64, room int, split int32) *model {
	m := &model{program: p, budget: budget, room: room, split: split, seen: map[uint64]bool{}, seed: maphash.MakeSeed()}
	for rank := range int32(ranks) {
		memory := &slab.Memory{Heap: true}
		m.pools[rank] = slab.NewPool(memory, unsafe.Sizeof(match.Node{}))
		m.pools[rank].Get()
		size := ranks - split
		if rank < split {
			size = split
		}
		m.flows[rank] = New(int(size), budget, &m.pools[rank], memory, modelWire{m, rank})
		m.flows[rank].EagerCost = EnvelopeCost
	}
	return m
}

// id returns the ID by which a rank knows another. Those of its own job come first.
func (m *model) id(viewer, rank int32) peer.ID {
	if viewer < m.split || rank == match.Any {
		return rank
	}
	return (rank + ranks - m.split) % ranks
}

// key puts an ID in place of a key's rank.
func (m *model) key(viewer int32, k match.Key) match.Key {
	k.Source = m.id(viewer, k.Source)
	return k
}

type modelWire struct {
	*model
	rank int32
}

// other is the inverse of id.
func (w modelWire) other(id peer.ID) int32 {
	if w.rank < w.split {
		return id
	}
	return (id + w.split) % ranks
}

func (w modelWire) put(to peer.ID, fr frame) {
	channel := &w.channels[w.rank][w.other(to)]
	*channel = append(slices.Clip(*channel), fr)
}

func (w modelWire) Signal(to peer.ID, s Signal) { w.put(to, frame{signal: s}) }

func (w modelWire) Congested(to peer.ID) bool {
	other := w.other(to)
	full := len(w.channels[w.rank][other]) >= w.room
	w.retry[w.rank][other] = w.retry[w.rank][other] || full
	return full
}

func (modelWire) Payload(slab.ID) int { return 0 }

func (w modelWire) Emit(to peer.ID, message slab.ID, form Form) bool {
	if w.Congested(to) {
		return false
	}
	w.put(to, frame{message: message, form: form})
	return true
}

func (w modelWire) Settle(message slab.ID, form Form) {
	switch {
	case form == 0:
		w.require(w.fates[message] == queued, "message %d was withdrawn after it was matched", message)
		w.require(!slices.Contains(w.promised[:], message), "message %d was withdrawn after a matched probe", message)
		w.fates[message] = withdrawn
	case form&Offer == 0:
		w.fates[message] = left
	}
}

func (modelWire) Original(preview slab.ID) (slab.ID, int64) { return original(preview), EnvelopeCost }

func (modelWire) Drop(slab.ID) {}

// original returns the message of a preview, and any other record itself.
func original(id slab.ID) slab.ID {
	if id > previewOffset {
		return id - previewOffset
	}
	return id
}

func (w modelWire) Reprobe() { w.probed[w.rank] = false }

func (m *model) envelope(message slab.ID) match.Key {
	rank, o := m.program.op(message)
	return match.Key{Source: rank, Tag: o.tag}
}

// each visits the ops in the order of each rank's program.
func (m *model) each(visit func(id slab.ID, rank int32, o op)) {
	for rank, ops := range m.program {
		for i := range ops {
			id := slab.ID(1 + rank*mostOps + i)
			_, o := m.program.op(id)
			visit(id, int32(rank), o)
		}
	}
}

// oldestMessage returns the first unmatched message from a sender to a receiver that fits the pattern.
func (m *model) oldestMessage(sender, receiver int32, pattern match.Key) (oldest slab.ID) {
	m.each(func(id slab.ID, rank int32, o op) {
		live := m.fates[id] == queued || m.fates[id] == left
		if oldest == 0 && rank == sender && o.verb == send && o.peer == receiver && live && pattern.Matches(m.envelope(id)) {
			oldest = id
		}
	})
	return oldest
}

func (m *model) pattern(receive slab.ID) match.Key {
	if message := m.promised[receive]; message != 0 {
		return m.envelope(message)
	}
	_, o := m.program.op(receive)
	return match.Key{Source: o.peer, Tag: o.tag}
}

func (m *model) oldestReceive(receiver int32, message slab.ID) (oldest slab.ID) {
	m.each(func(id slab.ID, rank int32, o op) {
		if oldest == 0 && rank == receiver && o.verb != send && m.fates[id] == queued && m.pattern(id).Matches(m.envelope(message)) {
			oldest = id
		}
	})
	return oldest
}

func (m *model) matched(receiver int32, receive, message slab.ID) {
	first := m.oldestMessage(m.envelope(message).Source, receiver, m.pattern(receive))
	m.require(first == message, "overtaking: receive %d got message %d, not %d", receive, message, first)
	m.require(m.oldestReceive(receiver, message) == receive, "overtaking: message %d skipped a receive before %d", message, receive)
	m.require(m.promised[receive] == 0 || m.promised[receive] == message, "receive %d got another message than its probe", receive)
	m.fates[receive], m.fates[message] = matched, matched
}

func (m *model) post(rank int32, id slab.ID) {
	f, pattern := m.flows[rank], m.key(rank, m.pattern(id))
	m.fates[id] = queued
	if message := f.FindUnexpected(pattern); message != 0 {
		f.TakeUnexpected(message, m.cost(original(message)))
		m.matched(rank, id, original(message))
		m.previewsTaken += int((message - original(message)) / previewOffset)
		return
	}
	f.node(id).Key = pattern
	f.Post(id, f.node(id))
}

// sendSpare does what the engine does with a message that may go whole.
func (w modelWire) sendSpare(to peer.ID, message slab.ID) bool {
	f := w.flows[w.rank]
	cost := f.Account(to).Spare(sparePayload)
	if cost == 0 {
		return false
	}
	if f.Owes(to) {
		f.Repay(to)
	}
	if !w.Emit(to, message, Eager) {
		return false
	}
	f.Account(to).Spend(cost)
	w.require(f.Account(to).out.credit >= 0, "message %d overdrew its credit", message)
	w.spared[message], w.spares = true, w.spares+1
	w.Settle(message, Eager)
	return true
}

func (m *model) call(rank int32) {
	id, f := slab.ID(1+int(rank)*mostOps+m.next[rank]), m.flows[rank]
	switch _, o := m.program.op(id); o.verb {
	case send:
		m.fates[id] = queued
		w, to := modelWire{m, rank}, m.id(rank, o.peer)
		if m.program[rank][m.next[rank]].verb == spare && w.sendSpare(to, id) {
			break
		}
		if form, cost := f.Account(to).Admit(0); form != 0 && w.Emit(to, id, form) {
			f.Account(to).Spend(cost)
			w.Settle(id, form)
		} else {
			f.node(id).Key = match.Key{Source: to, Tag: o.tag}
			f.Queue(id)
		}
	case receive:
		m.post(rank, id)
	case probe, claim:
		m.probed[rank] = true
		message := m.look(rank, m.pattern(id))
		if message == 0 {
			return
		}
		if m.probed[rank] = false; o.verb == claim {
			m.promised[id] = message
			m.post(rank, id)
		}
	case cancel:
		target := slab.ID(1 + rank*mostOps + o.peer)
		if _, what := m.program.op(target); m.fates[target] == queued && what.verb == send {
			m.asked[target] = true
			f.CancelSend(target)
		} else if m.fates[target] == queued {
			f.CancelReceive(f.node(target))
			m.fates[target] = withdrawn
		}
	case trim:
		f.Trim()
	case widen:
		f.Widen(m.id(rank, o.peer), Cost(sparePayload))
	}
	m.next[rank]++
}

// look probes, and checks the answer. A probe's result carries its message's record as its size.
func (m *model) look(rank int32, pattern match.Key) slab.ID {
	message := original(m.flows[rank].FindUnexpected(m.key(rank, pattern)))
	if message == 0 {
		s, _ := m.flows[rank].Probe(m.key(rank, pattern))
		message = slab.ID(s.Size)
	}
	if message != 0 {
		first := m.oldestMessage(m.envelope(message).Source, rank, pattern)
		m.require(first == message, "a probe reported message %d, not %d", message, first)
		m.require(m.oldestReceive(rank, message) == 0, "a probe reported message %d, which a receive is due", message)
	}
	return message
}

func (m *model) deliver(from, to int32) {
	fr, f := m.channels[from][to][0], m.flows[to]
	m.channels[from][to] = m.channels[from][to][1:]
	if m.tamper == nil {
		m.handle(from, to, fr)
	} else {
		m.tamper(f, m.id(to, from), fr, func(fr frame) { m.handle(from, to, fr) })
	}
}

func (m *model) handle(from, to int32, fr frame) {
	f := m.flows[to]
	if fr.message == 0 {
		f.Handle(m.id(to, from), fr.signal)
		return
	}
	key := m.key(to, m.envelope(fr.message))
	if fr.form&Preview != 0 {
		if f.HasRoomForPreview(EnvelopeCost) {
			f.node(fr.message + previewOffset).Key = key
			f.AddPreview(fr.message+previewOffset, EnvelopeCost)
		}
	} else if fr.form&Offer != 0 {
		if receive := f.Offered(Message{Key: key, Size: int64(fr.message)}, fr.form); receive != 0 {
			m.matched(to, receive, fr.message)
		}
	} else if receive := f.Arrive(key, m.cost(fr.message)); receive != 0 {
		m.matched(to, receive, fr.message)
	} else {
		f.node(fr.message).Key = key
		f.AddUnexpected(fr.message, m.cost(fr.message))
		m.probed[to] = false
		m.require(f.held <= m.budget, "over budget: %d bytes held", f.held)
	}
}

// checkRest judges a state in which nothing more can happen.
func (m *model) checkRest() {
	m.each(func(id slab.ID, rank int32, o op) {
		m.require(!m.asked[id] || m.fates[id] != queued, "deadlock: the cancellation of %d is not settled", id)
		blocked := m.next[rank] == int(id-1)%mostOps
		if o.verb != send && (blocked || m.fates[id] == queued) {
			for sender := range int32(ranks) {
				message := m.oldestMessage(sender, rank, m.pattern(id))
				m.require(message == 0, "deadlock: op %d never meets message %d", id, message)
			}
		}
	})
	for receiver := range int32(ranks) {
		f := m.flows[receiver]
		total, starving := f.unlent, 0
		for id := f.previews.Head; id != 0; id = f.node(id).Next(match.Order) {
			total += EnvelopeCost
		}
		for sender := range int32(ranks) {
			// This makes the accounts that are missing, which the next restore undoes.
			in, out := f.Account(m.id(receiver, sender)).in, m.flows[sender].Account(m.id(sender, receiver)).out
			m.require(in.held > 0 || out.backlog.Head == 0 || in.window == 0, "deadlock: %d holds nothing of %d, which waits for credit", receiver, sender)
			total += out.credit + in.held + in.owed
			m.require(out.window == in.window && in.window == out.credit+in.held+in.owed, "lost credit between %d and %d", sender, receiver)
			if f.Starving(m.id(receiver, sender)) {
				starving++
			}
		}
		m.require(total == m.budget && f.unlent >= 0, "lost credit: rank %d has %d of %d", receiver, total, m.budget)
		m.require(starving == f.StarvingPeers(), "rank %d counts %d starving peers, and has %d", receiver, f.StarvingPeers(), starving)
	}
}

type nodes [1 + 2*ranks*mostOps]match.Node

type snapshot struct {
	state
	channels [ranks][ranks][]frame
	flows    [ranks]Flow
	accounts [ranks][ranks]Account // in the order of first contact
	contacts [ranks]int
	nodes    [ranks]nodes
}

func (m *model) save(s *snapshot) {
	s.state, s.channels = m.state, m.channels
	for i, f := range m.flows {
		s.flows[i], s.contacts[i], s.nodes[i] = *f, len(f.accounts.All()), *(*nodes)(m.pools[i].At(0))
		for j, a := range f.accounts.All() {
			s.accounts[i][j] = *a
		}
	}
}

func (m *model) restore(s *snapshot) {
	m.state, m.channels = s.state, s.channels
	for i, f := range m.flows {
		accounts := f.accounts
		*f, *(*nodes)(m.pools[i].At(0)) = s.flows[i], s.nodes[i]
		f.accounts, f.probes = accounts, maps.Clone(f.probes)
		// A search only adds accounts, so those of the snapshot are the first.
		kept := accounts.All()[:s.contacts[i]]
		for j, a := range kept {
			*a = s.accounts[i][j]
		}
		if len(kept) < len(accounts.All()) {
			f.accounts = peer.Map[Account]{}
			for _, a := range kept {
				f.accounts.Add(a.peer, a)
			}
		}
	}
}

func (m *model) fingerprint() uint64 {
	var h maphash.Hash
	h.SetSeed(m.seed)
	maphash.WriteComparable(&h, m.state)
	for i, f := range m.flows {
		maphash.WriteComparable(&h, [...]int64{f.unlent, int64(f.visit), int64(f.stuck.head), int64(f.stuck.clock)})
		// The chains give the order of every queue. Links that a record has left behind mean nothing.
		for _, list := range []match.List{f.posted.List, f.unexpected, f.previews.List} {
			m.hashList(&h, f, list, match.Order)
		}
		for _, a := range f.accounts.All() {
			maphash.WriteComparable(&h, *a)
			m.hashList(&h, f, a.out.backlog, match.Order)
			m.hashList(&h, f, a.out.candidates, match.Extra)
		}
		for _, channel := range m.channels[i] {
			maphash.WriteComparable(&h, len(channel))
			for _, fr := range channel {
				maphash.WriteComparable(&h, fr)
			}
		}
		var probes uint64
		for pattern, l := range f.probes {
			probes += maphash.Comparable(m.seed, pattern) * maphash.Comparable(m.seed, l)
		}
		maphash.WriteComparable(&h, probes)
	}
	return h.Sum64()
}

func (*model) hashList(h *maphash.Hash, f *Flow, list match.List, chain match.Chain) {
	for id := list.Head; id != 0; id = f.node(id).Next(chain) {
		maphash.WriteComparable(h, [...]uint64{uint64(id), uint64(f.node(id).Marks), f.node(id).Seq})
	}
	_ = h.WriteByte(0)
}

var stepNames = func() (names [3][ranks][ranks]string) {
	for a := range ranks {
		for b := range ranks {
			names[0][a][b], names[1][a][b], names[2][a][b] = fmt.Sprint("call", a), fmt.Sprint("frame", a, ">", b), fmt.Sprint("pump", a, ">", b)
		}
	}
	return names
}()

func (m *model) explore() {
	id := m.fingerprint()
	if m.seen[id] {
		return
	}
	m.seen[id] = true
	m.require(len(m.trail) < 500, "livelock")
	var before snapshot
	m.save(&before)
	rest := true
	try := func(name string, step func()) {
		m.restore(&before)
		m.trail, rest = append(m.trail, name), false
		step()
		m.explore()
		m.trail = m.trail[:len(m.trail)-1]
	}
	for a := range int32(ranks) {
		if before.next[a] < len(m.program[a]) && !before.probed[a] {
			try(stepNames[0][a][0], func() { m.call(a) })
		}
		for b := range int32(ranks) {
			if len(before.channels[a][b]) > 0 {
				try(stepNames[1][a][b], func() { m.deliver(a, b) })
			}
			if before.retry[a][b] && len(before.channels[a][b]) < m.room {
				try(stepNames[2][a][b], func() { m.retry[a][b] = false; m.flows[a].Pump(m.id(a, b)) })
			}
		}
	}
	if rest {
		m.checkRest()
	}
}

// check returns the number of states, and the first violation with the steps that lead to it.
func (m *model) check() (states int, err error) {
	defer func() {
		states = len(m.seen)
		cause := recover()
		if v, ok := cause.(violation); ok {
			err = fmt.Errorf("%s\nprogram %v, budget %d, room %d, split %d\nsteps %v", v, m.program, m.budget, m.room, m.split, m.trail)
		} else if cause != nil {
			panic(cause)
		}
	}()
	m.explore()
	return 0, nil
}
