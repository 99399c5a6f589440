package shm

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/transport"
)

func smallRings(ranks, lanes int) Config {
	return Config{Ranks: ranks, InboxSize: 1 << 10, LaneSize: 2 << 10, StagingSize: 8 << 10, Lanes: lanes}
}

func openAll(s *Segment) []*Transport {
	ends := make([]*Transport, s.config.Ranks)
	for rank := range ends {
		ends[rank] = s.Open(rank, Options{Grew: func() {}})
	}
	return ends
}

func open(ranks, lanes int) []*Transport { return openAll(Heap(smallRings(ranks, lanes))) }

// segments returns one of each kind that this system has. Only a mapped one sleeps on futexes.
func segments(t *testing.T, c Config) map[string]*Segment {
	all := map[string]*Segment{"heap": Heap(c)}
	if Shareable {
		s, _, withdraw, err := Create(c)
		if err != nil {
			t.Fatal(err)
		}
		withdraw()
		all["mapped"] = s
	}
	return all
}

func lengthOf(serial uint32) int { return int(serial * 2654435761 >> 23 >> (serial % 5)) }

func fill(h *transport.Header, payload []byte, serial uint32) {
	h.ID = serial
	for i := range payload {
		payload[i] = byte(serial) + byte(i)
	}
}

func put(t *Transport, to int32, serial uint32) bool {
	h, payload := t.Reserve(to, lengthOf(serial), serial%3 == 0)
	if h == nil {
		return false
	}
	fill(h, payload, serial)
	t.Publish(transport.Urgent - transport.Urgency(min(serial%7, 2)))
	return true
}

// take checks the next frame, if there is one, against the serial number that is due from its source.
func take(t *testing.T, end *Transport, due []uint32) bool {
	h, payload := end.Next()
	if h == nil {
		return false
	}
	serial := due[h.Source]
	if h.ID != serial || len(payload) != lengthOf(serial) {
		t.Errorf("rank %d sent frame %d of %d bytes where %d was due", h.Source, h.ID, len(payload), serial)
		runtime.Goexit()
	}
	for i, b := range payload {
		if b != byte(serial)+byte(i) {
			t.Errorf("byte %d of frame %d from rank %d is wrong", i, serial, h.Source)
			runtime.Goexit()
		}
	}
	due[h.Source]++
	end.Consume()
	return true
}

// untilDone retries as the engine does. A lost wake-up makes it sleep for ever.
func untilDone(t *Transport, try func() bool) {
	for !try() {
		t.Arm(transport.Caller, transport.OnAnything)
		done := try()
		if !done {
			t.Sleep(transport.Caller)
		}
		if t.Arm(transport.Caller, transport.Awake); done {
			return
		}
	}
}

func TestOrderHoldsAndNoWakeUpIsLostWhileLanesChangeHands(t *testing.T) {
	const writers, frames = 5, 20000
	ends := open(writers+1, 2)
	var all sync.WaitGroup
	for _, end := range ends[1:] {
		all.Go(func() {
			r := rand.New(rand.NewPCG(uint64(end.id), 0))
			for serial := range uint32(frames) {
				untilDone(end, func() bool { return put(end, 0, serial) })
				if r.IntN(40) == 0 {
					end.Trim()
				}
				if r.IntN(3) == 0 {
					end.Spin(true) // leaves gaps between payloads
				}
			}
		})
	}
	due := make([]uint32, len(ends))
	for i := range writers * frames {
		untilDone(ends[0], func() bool { return take(t, ends[0], due) })
		if i%500 == 0 {
			ends[0].Trim()
		}
	}
	all.Wait()
}

func TestCellsGoBackAndForthAndAllComeHome(t *testing.T) {
	const ranks = 4
	ends := open(ranks, 2)
	r := rand.New(rand.NewPCG(2, 0))
	var sent, due [ranks][ranks]uint32
	drain := func() {
		for range 2 {
			for rank, end := range ends {
				for take(t, end, due[rank][:]) {
				}
			}
		}
	}
	lent := 0
	for step := range 200000 {
		// The busy pair changes, so that lanes close while cells are away.
		from, to := step/3000%ranks, (step/3000+1+step/12000%3)%ranks
		if r.IntN(2) == 0 {
			from, to = to, from
		}
		if r.IntN(20) == 0 {
			from = r.IntN(ranks)
		}
		switch end := ends[from]; {
		case r.IntN(300) == 0:
			end.Trim()
		case r.IntN(2) == 0:
			take(t, end, due[from][:])
		default:
			had := end.neighbour(int32(to)).cells.owned
			if put(end, int32(to), sent[to][from]) {
				sent[to][from]++
			}
			if end.neighbour(int32(to)).cells.owned != had {
				lent++
			}
		}
	}
	if drain(); sent != due || lent == 0 {
		t.Fatalf("sent %v and received %v, with %d in a peer's cell", sent, due, lent)
	}
	for range 5 {
		for _, end := range ends {
			end.Trim()
		}
		drain()
	}
	for rank, end := range ends {
		if end.Trim() {
			t.Errorf("rank %d keeps memory, with cells %b at home", rank, end.cells.owned)
		}
	}
}

func TestAGapNeverKeepsAPayloadOutOfAnEmptyLane(t *testing.T) {
	ends := Heap(Config{Ranks: 2, InboxSize: 4 << 10, LaneSize: 4 << 10, StagingSize: 4 << 10, Lanes: 1})
	writer, reader := ends.Open(0, Options{Grew: func() {}}), ends.Open(1, Options{Grew: func() {}})
	r := rand.New(rand.NewPCG(1, 0))
	gaps := 0
	for range 5000 {
		n := min(writer.MaxPayload(), r.IntN(2*writer.MaxPayload()))
		if h, _ := writer.Reserve(1, n, r.IntN(2) == 0); h == nil {
			t.Fatalf("%d bytes were refused", n)
		}
		writer.Publish(transport.Routine)
		for h, _ := reader.Next(); h != nil; h, _ = reader.Next() {
			reader.Consume()
		}
		if writer.Spin(true); writer.neighbour(1).out.gap != [2]uint32{} {
			gaps++
		}
	}
	if gaps == 0 {
		t.Error("a writer that waited never left a gap")
	}
}

func TestTheBusiestPeerGetsTheLaneAndIdleLanesClose(t *testing.T) {
	ends := open(3, 1)
	due := make([]uint32, 3)
	exchange := func(from, frames int) {
		for range frames {
			if !put(ends[from], 0, due[from]) || !take(t, ends[0], due) || take(t, ends[0], due) {
				t.Fatal("a frame was refused or lost")
			}
		}
	}
	trim := func() (more bool) {
		for _, end := range ends {
			more = end.Trim() || more
			ends[0].Next()
		}
		return more
	}
	for range 3 {
		exchange(1, 50)
		exchange(2, 500)
		trim()
	}
	if ends[0].neighbour(1).in != nil || ends[0].neighbour(2).in == nil {
		t.Error("the lane did not go to the busier peer")
	}
	trim() // closes the lane
	trim() // unmaps the inbox
	if trim() || ends[0].own.lanesLent.Load() != 0 {
		t.Error("an idle lane stays open")
	}
}

func TestNudgesGoOnUntilAnUrgentFrameIsRead(t *testing.T) {
	ends := open(2, 1)
	for range 2 {
		ends[0].Arm(transport.Helper, transport.OnNudge)
		put(ends[1], 0, 0)
		if ends[0].own.doorbell.levels[transport.Helper].Load() == 0 {
			t.Fatal("a frame alone woke the helper")
		}
		ends[1].Nudge() // sees how far the reader is
		if !ends[1].Nudge() {
			t.Fatal("the unread frame was forgotten")
		}
		ends[0].Sleep(transport.Helper)
		take(t, ends[0], make([]uint32, 2))
		if ends[1].Nudge() {
			t.Fatal("a frame that was read is still nudged for")
		}
	}
}

func TestMappedPagesOfPeersAreCapped(t *testing.T) {
	const ranks = 300
	s := Heap(Config{Ranks: ranks, InboxSize: 64 << 10, LaneSize: 1 << 10, StagingSize: 1 << 10})
	end := s.Open(0, Options{Grew: func() {}})
	for i := range 100 * ranks {
		if h, _ := end.Reserve(int32(i%ranks), 512, false); h != nil {
			end.Publish(transport.Routine)
		}
		if end.mapped > mappedLimit+(3<<pageBits) {
			t.Fatalf("%d bytes are mapped", end.mapped)
		}
	}
	if end.Trim(); end.Trim() {
		t.Error("pages stay mapped when idle")
	}
}

func TestAPeerGetsStateOnlyByAFrame(t *testing.T) {
	s, neighbours := Heap(smallRings(3, 1)), []int{7, 99_999, 1 << 30}
	var ends []*Transport
	for _, rank := range neighbours {
		ends = append(ends, s.Open(rank, Options{Grew: func() {}, Neighbours: neighbours}))
	}
	end := ends[0]
	end.WakeAt(99_999, transport.OnAnything)
	end.Presence(99_999).Store(transport.Waiting)
	if !end.CanAttach(99_999) || end.CanAttach(8) || end.Dedicated(99_999) || ends[1].own.presence.Load() != transport.Waiting {
		t.Error("a rank was not found by its number in the job")
	}
	if put(end, 1<<30, 0); len(end.peers.All()) != 1 {
		t.Errorf("a frame to one peer made state for %d", len(end.peers.All()))
	}
	if h, _ := ends[2].Next(); h == nil || h.Source != 7 || ends[1].Ready() {
		t.Error("the frame went astray")
	}
}

func TestPostedFramesComeOutInRuns(t *testing.T) {
	ends := openAll(Heap(Config{Ranks: 2, InboxSize: 4 << 10, LaneSize: 64 << 10, StagingSize: 4 << 10, Lanes: 1}))
	r := rand.New(rand.NewPCG(3, 0))
	var sent, due, inRuns int32
	for due < 5000 {
		for range r.IntN(40) {
			if !ends[0].Post(1, 0, sent, 0, unsafe.Pointer(&sent), 4) {
				h, _ := ends[0].Reserve(1, 4, false)
				if h == nil {
					break
				}
				h.Kind, h.Flags, h.Tag = 0, 0, sent
				ends[0].Publish(transport.Routine)
			}
			sent++
		}
		var tags []int32
		if run := ends[1].Run(1+r.IntN(40), r.IntN(2) == 0); len(run) > 0 {
			for i := range run {
				tags = append(tags, run[i].Tag)
			}
			ends[1].Skip(len(run))
			inRuns += int32(len(run))
		} else if h, _ := ends[1].Next(); h != nil {
			tags = append(tags, h.Tag)
			ends[1].Consume()
		}
		for _, tag := range tags {
			if due++; tag != due-1 {
				t.Fatalf("frame %d came where %d was due", tag, due-1)
			}
		}
	}
	if inRuns < due/2 {
		t.Errorf("only %d of %d frames came in runs", inRuns, due)
	}
}

func TestAttachNeedsTheCookie(t *testing.T) {
	ends := open(3, 0)
	ends[2].own.cookie++
	if !ends[0].CanAttach(1) || ends[0].CanAttach(2) {
		t.Error("attach must be trusted exactly when the cookie read is the one published")
	}
}

func TestSharedStructuresFillWholeLines(t *testing.T) {
	if unsafe.Sizeof(slot{}) != lineSize || unsafe.Sizeof(entry{})%(2*lineSize) != 0 || unsafe.Sizeof(transport.CopyCounter{}) != lineSize {
		t.Error("a shared structure straddles cache lines")
	}
}

// Each word of these payloads is what its slot's ready word will be in the next lap.
func TestASpilledPayloadNeverPassesForAFrame(t *testing.T) {
	ends := openAll(Heap(Config{Ranks: 2, InboxSize: 4 << 10, LaneSize: 16 << 10, StagingSize: 4 << 10, Lanes: 1}))
	r := rand.New(rand.NewPCG(4, 0))
	var due [][]byte
	spilled := 0
	for range 5000 {
		for range r.IntN(6) {
			payload := make([]byte, r.IntN(transport.LongestPosted+1))
			if p := ends[0].peers.Get(1); p != nil {
				for at := inlineSize; at+4 <= len(payload); at += lineSize {
					binary.LittleEndian.PutUint32(payload[at:], stamp(p.out.head+spilledSlots(uint32(at+1))+p.out.size()))
				}
			}
			if ends[0].Post(1, 0, 0, 0, unsafe.Pointer(unsafe.SliceData(payload)), len(payload)) {
				spilled += min(1, int(spilledSlots(uint32(len(payload)))))
			} else if h, room := ends[0].Reserve(1, len(payload), false); h != nil {
				copy(room, payload)
				ends[0].Publish(transport.Routine)
			} else {
				break
			}
			due = append(due, payload)
		}
		for h, payload := ends[1].Next(); h != nil; h, payload = ends[1].Next() {
			if len(due) == 0 || !bytes.Equal(payload, due[0]) {
				t.Fatalf("got a frame of %d bytes that was not sent, with %d due", len(payload), len(due))
			}
			due = due[1:]
			ends[1].Consume()
		}
		if len(due) > 0 {
			t.Fatalf("%d frames were lost", len(due))
		}
	}
	if spilled < 5000 {
		t.Errorf("only %d payloads spilled", spilled)
	}
}

// A reader that waits for a batch looks at a slot ahead, which a payload may be spilling into. Programs that run their
// ranks in one process under the race detector must get no report of that.
func TestABatchIsAwaitedWhilePayloadsSpill(t *testing.T) {
	ends := openAll(Heap(Config{Ranks: 2, InboxSize: 4 << 10, LaneSize: 64 << 10, StagingSize: 4 << 10, Lanes: 1}))
	for due := make([]uint32, 2); ends[1].lanesIn == 0; take(t, ends[1], due) {
		put(ends[0], 1, due[0])
	}
	payload := bytes.Repeat([]byte{7}, transport.LongestPosted)
	var both sync.WaitGroup
	both.Go(func() { ends[1].Run(shortestBatch, true) })
	both.Go(func() {
		for range shortestBatch / 2 {
			ends[0].Post(1, 0, 0, 0, unsafe.Pointer(&payload[0]), len(payload))
		}
	})
	both.Wait()
	for i := range shortestBatch / 2 {
		if _, got := ends[1].Next(); !bytes.Equal(got, payload) {
			t.Fatalf("frame %d arrived as %v", i, got)
		}
		ends[1].Consume()
	}
}
