package conformance

import (
	"errors"

	"github.com/sluice-mpi/sluice/mpi"
)

var cancelCases = []Case{
	{Name: "cancel a receive", Ranks: 2, Run: cancelReceive},
	{Name: "cancel a send while its receiver is away", Ranks: 2, Run: cancelSend},
	{Name: "cancel too late", Ranks: 2, Run: cancelTooLate},
	{Name: "a cancelled send races its receive", Ranks: 2, Run: cancelledSendRaces},
	{Name: "a cancelled receive races its message", Ranks: 2, Run: cancelledReceiveRaces},
}

// withdrawn cancels a request, and reports whether that was in time.
func withdrawn(request mpi.Request) bool {
	must(request.Cancel())
	_, err := request.Wait()
	if errors.Is(err, mpi.ErrCancelled) {
		return true
	}
	must(err)
	return false
}

func cancelReceive(r *Rank) {
	if r.Rank() == 0 {
		r.barrier()
		r.sendInt(1, 1, 5)
		r.sendInt(2, 1, 5)
		return
	}
	lost, kept := make([]int, 1), make([]int, 2)
	var cancelled []mpi.Request
	for _, shape := range shapes {
		cancelled = append(cancelled, mpi.Irecv(r.Comm, lost, shape.source, shape.tag))
	}
	behind := mpi.Irecv(r.Comm, kept[:1], 0, 5)
	persistent := mpi.RecvInit(r.Comm, kept[1:], 0, 5)
	must(persistent.Start())
	for _, request := range append(cancelled, persistent) {
		expect(withdrawn(request), "a receive with no message was not cancelled")
	}
	must(persistent.Start())
	r.barrier()
	must(mpi.WaitAll(behind, persistent))
	same("the buffers", [3]int{lost[0], kept[0], kept[1]}, [3]int{0, 1, 2})
}

func cancelSend(r *Rank) {
	if r.Rank() == 1 {
		r.awaitSignal()
		same("the first message", r.recvInt(0, mpi.AnyTag), 7)
	} else {
		for _, n := range fewSizes {
			expect(withdrawn(mpi.Issend(r.Comm, pattern(0, n), 1, 0)), "a synchronous send of %d bytes was not cancelled", n)
		}
		expect(withdrawn(mpi.Isend(r.Comm, pattern(0, long), 1, 0)), "a long send was not cancelled")
		expect(withdrawn(mpi.Issend(r.Comm, pattern(0, 8), 0, 0)), "a send to itself was not cancelled")
		r.signal(1)
		r.sendInt(7, 1, 0)
	}
	r.expectNothingLeft()
}

func cancelTooLate(r *Rank) {
	for _, n := range fewSizes {
		buf := make([]byte, n)
		var request mpi.Request
		if r.Rank() == 0 {
			request = mpi.Issend(r.Comm, pattern(n, n), 1, 0)
			must(mpi.Ssend(r.Comm, []int{0}, 1, 0))
		} else {
			request = mpi.Irecv(r.Comm, buf, 0, 0)
			r.recvInt(0, 0) // it was sent later, so the first has matched
		}
		expect(!withdrawn(request), "a matched request of %d bytes was cancelled", n)
		if r.Rank() == 1 {
			hasPattern(buf, n)
		}
	}
}

const raceRounds = 200

func raceSize(round int) int { return []int{8, 3000, long}[round%3] }

// Whichever wins, both sides must agree.
func cancelledSendRaces(r *Rank) {
	const verdictTag = 1
	for round := range raceRounds {
		n := raceSize(round)
		if r.Rank() == 0 {
			verdict := []bool{withdrawn(mpi.Issend(r.Comm, pattern(round, n), 1, 0))}
			must(mpi.Ssend(r.Comm, verdict, 1, verdictTag))
		} else {
			buf, verdict := make([]byte, n), make([]bool, 1)
			request := mpi.Irecv(r.Comm, buf, 0, 0)
			got(mpi.Recv(r.Comm, verdict, 0, verdictTag))
			if same("whether the receive found nothing", withdrawn(request), verdict[0]); !verdict[0] {
				hasPattern(buf, round)
			}
		}
		r.barrier()
	}
	r.expectNothingLeft()
}

func cancelledReceiveRaces(r *Rank) {
	for round := range raceRounds {
		n := raceSize(round)
		if r.Rank() == 0 {
			must(mpi.Ssend(r.Comm, pattern(round, n), 1, 0))
			continue
		}
		buf, intact := guarded(n)
		if withdrawn(mpi.Irecv(r.Comm, buf, 0, 0)) {
			r.recvPattern(0, 0, round, n)
			intact(0)
		} else {
			hasPattern(buf, round)
		}
	}
	r.expectNothingLeft()
}
