package runqueue

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"
	"unsafe"
)

const epoch = time.Hour

// host returns ranks that start on the given cores.
func host(cores int, start ...int) ([]Queue, []Member) {
	queues, members := make([]Queue, cores), make([]Member, len(start))
	for rank, core := range start {
		members[rank] = Join(queues, new(Mark), core, len(start))
	}
	return queues, members
}

func TestAQueueFillsAPairOfLines(t *testing.T) {
	if size := unsafe.Sizeof(Queue{}); size != 128 {
		t.Errorf("it has %d bytes", size)
	}
}

func TestARankKnowsWhenAllHaveJoined(t *testing.T) {
	queues := make([]Queue, 2)
	first := Join(queues, new(Mark), 1, 2)
	if first.AllJoined() {
		t.Error("one of two ranks is all")
	}
	if second := Join(queues, new(Mark), 1, 2); !first.AllJoined() || !second.AllJoined() {
		t.Error("two of two ranks are not all")
	}
}

func TestTheCountsAreRightOnceRanksStopMovingAndRingingEachOther(t *testing.T) {
	queues, members := host(3, 0, 0, 1, 2, 2, 2)
	var marks []*Mark
	for i := range members {
		marks = append(marks, members[i].mark)
	}
	var ranks sync.WaitGroup
	for i := range members {
		ranks.Go(func() {
			m, random := &members[i], rand.New(rand.NewPCG(1, uint64(i)))
			for range 20_000 {
				switch random.IntN(4) {
				case 0:
					m.SetCore(random.IntN(len(queues)))
				case 1:
					marks[random.IntN(len(marks))].Clear(queues)
				case 2:
					m.FallAsleep(epoch)
					m.SetCore(random.IntN(len(queues)))
					m.WakeUp()
				default:
					if !m.Idle() {
						m.SetIdle()
					}
				}
			}
		})
	}
	ranks.Wait()
	awake, ready := make([]int32, len(queues)), make([]int32, len(queues))
	for _, m := range members {
		if awake[m.core]++; !m.Idle() {
			ready[m.core]++
		}
	}
	for core := range queues {
		if q := &queues[core]; q.awake.Load() != awake[core] || q.ready.Load() != ready[core] {
			t.Errorf("core %d counts %d awake and %d ready, not %d and %d", core, q.awake.Load(), q.ready.Load(), awake[core], ready[core])
		}
	}
}

func TestRanksSpreadEvenlyAndThenStay(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		cores := 1 + random.IntN(6)
		start := make([]int, cores+1+random.IntN(4*cores))
		for i := range start {
			start[i] = random.IntN(cores)
		}
		queues, members := host(cores, start...)
		for i := range members {
			if seed%2 == 1 && random.IntN(3) == 0 {
				members[i].FallAsleep(epoch)
			}
		}
		const looks = 400 // for each rank
		for look := range looks * len(members) {
			m := &members[random.IntN(len(members))]
			if core, found := m.Better(epoch); found && !m.asleep {
				if m.SetCore(core); look > looks/2*len(members) {
					t.Fatalf("seed %d: ranks still move", seed)
				}
			}
		}
		for i := range queues {
			for j := range queues {
				if queues[i].awake.Load() > queues[j].awake.Load()+1 {
					t.Fatalf("seed %d: core %d has %d ranks, and core %d has %d", seed, i, queues[i].awake.Load(), j, queues[j].awake.Load())
				}
			}
		}
	}
}

// round has so many ranks yield at once, and one of them come back after a slice.
func round(q *Queue, ranks int, now time.Duration) time.Duration {
	for range ranks {
		q.BeginYield(now)
	}
	for range ranks {
		q.EndYield(now, now+3*ShortestSlice)
	}
	return now + 3*ShortestSlice
}

func TestOnlyOtherWorkThatKeepsComingContestsACore(t *testing.T) {
	queues, members := host(2, 0, 0, 0, 1)
	q, now := &queues[0], epoch
	for range 5 {
		if now = round(q, 2, now); q.Contested(now) || !q.Slow() {
			t.Fatal("a rank that computes must make yields slow, but not contest the core")
		}
	}
	for range 5 {
		if now = round(q, 3, now+time.Second); q.Contested(now) {
			t.Fatal("one slice contested the core")
		}
	}
	var last time.Duration
	for last < longestBackoff {
		now = round(q, 3, now+last)
		length := time.Duration(q.contested.until.Load()) - now
		if length <= last || length > longestBackoff {
			t.Fatalf("a contest of %v follows one of %v", length, last)
		}
		last = length
	}
	if core, found := members[0].Uncontested(now); core != 1 || !found {
		t.Error("a rank cannot leave the contested core")
	}
	for i := range members {
		members[i].SetCore(1)
	}
	if _, found := members[0].Better(now); found {
		t.Error("a rank goes back during the contest")
	}
	if core, found := members[0].Better(now + last); core != 0 || !found {
		t.Error("no rank goes back after the contest")
	}
	for _, at := range []time.Duration{now, now + last} {
		for range timedAfterSlow {
			q.BeginYield(at)
			q.EndYield(at, at)
		}
		if q.Slow() != q.Contested(at) {
			t.Error("quick yields must end the timing, but only after the contest")
		}
	}
}

func TestRanksDoNotUndoWhatTheKernelKeepsDoing(t *testing.T) {
	_, members := host(2, 0, 0, 1, 1)
	m, now := &members[0], epoch
	for _, want := range []time.Duration{shortestBackoff, 4 * shortestBackoff, 16 * shortestBackoff, longestBackoff, longestBackoff} {
		m.FindOn(1, now)
		if _, found := m.Better(now + want - 1); found {
			t.Fatalf("the rank goes back within %v", want)
		}
		now += want
		core, found := m.Better(now)
		if core != 0 || !found {
			t.Fatalf("the rank does not go back after %v", want)
		}
		m.SetCore(core)
	}
	_, members = host(2, 0, 0, 0, 0, 1, 1, 1, 1)
	for m = &members[0]; now < epoch+time.Minute; m.SetCore(0) {
		m.FindOn(1, now)
		_, early := m.Better(now + shortestBackoff - 1)
		now += shortestBackoff
		if _, found := m.Better(now); early || !found {
			t.Fatal("a rank that is moved alone must go back after the shortest time")
		}
	}
	queues, members := host(2, 0, 0, 0, 1)
	if members[2].FindOn(1, epoch); !queues[0].welcomes(epoch) {
		t.Error("a core is avoided because the kernel evened the ranks out")
	}
}
