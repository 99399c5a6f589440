package shm

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// stall reserves a frame, and returns what fills and publishes it. That is nil when there is no room.
func stall(t *Transport, to int32, serial uint32) (resume func(transport.Urgency)) {
	h, payload := t.Reserve(to, lengthOf(serial), false)
	if h == nil {
		return nil
	}
	return func(urgency transport.Urgency) {
		fill(h, payload, serial)
		t.Publish(urgency)
	}
}

// lastLook takes frames as a caller does before it sleeps.
func lastLook(t *testing.T, end *Transport, due []uint32) {
	end.Arm(transport.Caller, transport.OnAnything)
	for take(t, end, due) {
	}
	end.Arm(transport.Caller, transport.Awake)
}

func TestPollingGetsManyLapsOfFramesPastAStalledWriter(t *testing.T) {
	ends, due := open(3, 0), []uint32{0, 5, 0}
	resume := stall(ends[1], 0, 5)
	for serial := range uint32(1000) {
		if !put(ends[2], 0, serial) {
			t.Fatalf("frame %d found no room", serial)
		}
		for looks := 0; !take(t, ends[0], due); looks++ {
			if looks > looksBetweenChecks {
				t.Fatalf("frame %d is held up", serial)
			}
		}
	}
	resume(transport.Routine)
	put(ends[1], 0, 6)
	if lastLook(t, ends[0], due); due[1] != 7 {
		t.Error("the stalled frame and its successor did not arrive once each")
	}
	if ends[0].Trim(); ends[0].held|ends[0].used != 0 {
		t.Error("the old buffer was not given back")
	}
}

func TestAFloodOnALaneHidesNoFrameBehindAStalledWriter(t *testing.T) {
	ends, due := open(4, 1), make([]uint32, 4)
	for ends[0].lanesIn == 0 {
		put(ends[3], 0, due[3])
		lastLook(t, ends[0], due)
	}
	stall(ends[1], 0, 0)
	put(ends[2], 0, 0)
	for sent := due[3]; due[2] == 0; take(t, ends[0], due) {
		for put(ends[3], 0, sent) {
			sent++
		}
		if sent > 100_000 {
			t.Fatal("the frame is held up")
		}
	}
}

func TestAWriterWithoutRoomWakesTheReaderOfAStalledInbox(t *testing.T) {
	ends := open(3, 0)
	ends[0].Arm(transport.Caller, transport.OnAnything)
	ends[1].Reserve(0, ends[1].MaxPayload(), false)
	ends[2].Arm(transport.Caller, transport.OnAnything)
	if h, _ := ends[2].Reserve(0, ends[2].MaxPayload(), false); h != nil {
		t.Fatal("the test needs an inbox that is full")
	}
	ends[0].Sleep(transport.Caller)
	lastLook(t, ends[0], nil)
	ends[2].Sleep(transport.Caller)
	if h, _ := ends[2].Reserve(0, ends[2].MaxPayload(), false); h == nil {
		t.Error("there is still no room")
	}
}

func TestAnInboxWithNoSpareBufferWaitsForOne(t *testing.T) {
	const last = mostBuffers + 1
	ends, due := open(last+1, 0), make([]uint32, last+1)
	var resumes []func(transport.Urgency)
	for _, end := range ends[1:last] {
		resumes = append(resumes, stall(end, 0, 0))
		put(ends[last], 0, due[last])
		lastLook(t, ends[0], due)
	}
	if due[last] != mostBuffers-1 {
		t.Fatalf("%d frames got past %d stalls", due[last], mostBuffers)
	}
	resumes[3](transport.Routine)
	if lastLook(t, ends[0], due); due[last] != mostBuffers {
		t.Error("a buffer that came free was not used")
	}
}

// The model is a count of the frames that each writer has published, and of those up to its last urgent one.
func TestStallsAtRandomKeepOrderRoomAndNudges(t *testing.T) {
	const ranks = 6
	for seed := range uint64(12) {
		r, ends := rand.New(rand.NewPCG(seed, 0)), open(ranks, int(seed%3))
		var due, published, urgent [ranks]uint32
		var resume [ranks]func(transport.Urgency)
		late := 0
		for range 6000 {
			w := 1 + r.IntN(ranks-1)
			switch action := r.IntN(20); {
			case action == 0:
				if lastLook(t, ends[0], due[:]); due != published {
					t.Fatalf("seed %d: the reader would sleep with %v of %v", seed, due, published)
				}
				if late += len(ends[0].late); resume[w] == nil {
					if resume[w] = stall(ends[w], 0, published[w]); resume[w] == nil {
						t.Fatalf("seed %d: a ring that was read has no room", seed)
					}
				}
			case action == 1:
				ends[0].Nudge() // so that the next look checks, and may move the inbox with frames unread
				h, _ := ends[0].Next()
				if resume[w] != nil {
					resume[w](transport.Routine)
					resume[w] = nil
					published[w]++
				}
				if again, _ := ends[0].Next(); h != nil && again != h {
					t.Fatalf("seed %d: a frame did not stay next", seed)
				}
			case action < 7:
				take(t, ends[0], due[:])
			case action == 7 && r.IntN(10) == 0 && resume[w] == nil:
				ends[0].Trim()
				ends[w].Trim()
			case resume[w] == nil:
				if !ends[w].Nudge() && due[w] < urgent[w] {
					t.Fatalf("seed %d: rank %d forgot an urgent frame that is unread", seed, w)
				}
				resume[w] = stall(ends[w], 0, published[w])
			case r.IntN(w*w) == 0: // some writers stall for much longer than others
				urgency := transport.Urgent * transport.Urgency(r.IntN(2))
				resume[w](urgency)
				resume[w] = nil
				if published[w]++; urgency == transport.Urgent {
					urgent[w] = published[w]
				}
			}
		}
		if late == 0 {
			t.Errorf("seed %d: the inbox never moved", seed)
		}
	}
}

func TestWritersThatStallUntilOthersAreReadAllFinish(t *testing.T) {
	for name, s := range segments(t, smallRings(5, 1)) {
		t.Run(name, func(t *testing.T) {
			const frames = 3000
			ends := openAll(s)
			stalled := make(chan chan struct{}, len(ends))
			var all sync.WaitGroup
			for _, end := range ends[2:] {
				all.Go(func() {
					for serial := range uint32(frames) {
						var resume func(transport.Urgency)
						untilDone(end, func() bool { resume = stall(end, 0, serial); return resume != nil })
						if serial%50 == 0 {
							release := make(chan struct{})
							stalled <- release
							<-release
						}
						if resume(transport.Routine); serial%100 == 0 {
							end.Trim()
						}
					}
				})
			}
			// Rank 1 ends each stall, but only after it has sent more frames than a ring holds.
			const stalls, between = 3 * frames / 50, 10
			all.Go(func() {
				for i := range uint32(stalls) {
					release := <-stalled
					for j := range uint32(between) {
						untilDone(ends[1], func() bool { return put(ends[1], 0, i*between+j) })
					}
					close(release)
				}
			})
			due := make([]uint32, len(ends))
			for i := range 3*frames + stalls*between {
				if untilDone(ends[0], func() bool { return take(t, ends[0], due) }); i%300 == 0 {
					ends[0].Trim()
				}
			}
			all.Wait()
		})
	}
}
