package conformance

import (
	"runtime"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/mpi"
)

var goroutineCases = []Case{
	{Name: "blocked receivers do not starve each other", Ranks: 2, Run: receiversDoNotStarve},
	{Name: "many goroutines", Ranks: 3, Run: manyGoroutines},
	{Name: "workers share one stream", Ranks: 2, Run: workersShareStream},
	{Name: "one goroutine releases another", Ranks: 1, Run: oneGoroutineReleasesAnother},
	{Name: "buffers outlive moving stacks", Ranks: 2, Run: buffersOutliveMovingStacks},
}

// Each message is sent only once the one before has arrived, so a starved receiver stops the job.
func receiversDoNotStarve(r *Rank) {
	const receivers, turns = 4, 50
	tagOf := func(i int) int { return (i + i/receivers) % receivers }
	if r.Rank() == 0 {
		for i := range receivers * turns {
			r.sendInt(i, 1, tagOf(i))
			same("the answer", r.recvInt(1, receivers), i)
		}
		return
	}
	inParallel(receivers, func(tag int) {
		for range turns {
			must(mpi.WaitAll(r.isendInt(r.recvInt(0, tag), 0, receivers)))
		}
	})
}

func manyGoroutines(r *Rank) {
	inParallel(16, func(tag int) {
		for round := range 20 {
			n := []int{8, 300, 5000, 8, long}[(round+tag)%5]
			seed := func(rank int) int { return (round*100+tag)*r.Size() + rank }
			send := mpi.Isend(r.Comm, pattern(seed(r.Rank()), n), r.right(), tag)
			r.recvPattern([]int{r.left(), mpi.AnySource}[round%2], tag, seed(r.left()), n)
			for round%3 == 0 && pending(send) {
				runtime.Gosched()
			}
			if round%3 != 0 {
				got(send.Wait())
			}
		}
	})
}

func workersShareStream(r *Rank) {
	const workers, each = 6, 40
	var seen [workers * each]atomic.Int32
	size := func(tag int) int { return tag * tag % 20_011 }
	inParallel(workers, func(worker int) {
		for i := range each {
			if tag := worker*each + i; r.Rank() == 0 {
				must(mpi.Send(r.Comm, pattern(tag, size(tag)), 1, tag))
				continue
			}
			buf, s, err := mpi.RecvNew[byte](r.Comm, mpi.AnySource, mpi.AnyTag)
			same("the length", len(got(buf, err)), size(s.Tag))
			hasPattern(buf, s.Tag)
			same("the times that it was received", seen[s.Tag].Add(1), 1)
		}
	})
}

func oneGoroutineReleasesAnother(r *Rank) {
	for round := range 100 {
		doomed := mpi.Irecv(r.Comm, make([]int, 1), 0, 1)
		inParallel(3, func(role int) {
			switch role {
			case 0:
				same("the message", r.recvInt(0, 0), round)
			case 1:
				refused(errorOf(doomed.Wait()), mpi.ErrCancelled)
			default:
				must(mpi.Ssend(r.Comm, []int{round}, 0, 0))
				must(doomed.Cancel())
			}
		})
	}
}

//go:noinline
func growStack(depth int) int {
	var frame [1024]byte
	if depth > 0 {
		frame[depth%len(frame)] = byte(growStack(depth - 1))
	}
	return int(frame[1])
}

func buffersOutliveMovingStacks(r *Rank) {
	inParallel(4, func(tag int) {
		var out, in [20_000]byte
		copy(out[:], pattern(r.Rank(), len(out)))
		requests := [...]mpi.Request{mpi.Irecv(r.Comm, in[:], r.other(), tag), mpi.Isend(r.Comm, out[:], r.other(), tag)}
		growStack(500)
		runtime.GC()
		must(mpi.WaitAll(requests[:]...))
		hasPattern(in[:], r.other())
	})
}
