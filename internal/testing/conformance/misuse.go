package conformance

import (
	"math"

	"github.com/sluice-mpi/sluice/mpi"
)

var misuseCases = []Case{
	{Name: "bad ranks and tags", Ranks: 3, Reach: Defaults, Run: badRanksAndTags},
	{Name: "types with pointers", Ranks: 1, Reach: Defaults, Run: typesWithPointers},
	{Name: "bad communicators and buffers", Ranks: 1, Reach: Defaults, Run: badCommunicatorsAndBuffers},
	{Name: "stale requests", Ranks: 1, Reach: Defaults, Run: staleRequests},
	{Name: "calls after finalize", Ranks: 2, Reach: Defaults, Run: callsAfterFinalize},
	{Name: "abort ends blocked ranks", Ranks: 3, Fails: "Abort was called", Run: func(r *Rank) {
		if r.Rank() == 1 {
			r.Abort(9)
		}
		r.recvInt(1, 0)
	}},
}

// sendErrors returns the error of each way to send.
func sendErrors[T any](c *mpi.Comm, buf []T, dest, tag int) []error {
	return []error{
		mpi.Send(c, buf, dest, tag), mpi.Ssend(c, buf, dest, tag),
		errorOf(mpi.Isend(c, buf, dest, tag).Wait()), mpi.WaitAll(mpi.Request{}, mpi.Issend(c, buf, dest, tag)),
		mpi.SendInit(c, buf, dest, tag).Start(), mpi.SsendInit(c, buf, dest, tag).Start(),
		errorOf(mpi.Sendrecv(c, buf, dest, tag, make([]int, 1), 0, 0)),
		errorOf(mpi.SendrecvReplace(c, buf, dest, tag, 0, 0)),
	}
}

// recvErrors returns the error of each way to receive or probe.
func recvErrors[T any](c *mpi.Comm, buf []T, source, tag int) []error {
	_, _, recvNew := mpi.RecvNew[T](c, source, tag)
	_, _, iprobe := mpi.Iprobe[T](c, source, tag)
	_, _, mprobe := mpi.Mprobe[T](c, source, tag)
	_, _, _, improbe := mpi.Improbe[T](c, source, tag)
	_, _, test := mpi.Irecv(c, buf, source, tag).Test()
	_, _, waitAny := mpi.WaitAny([]mpi.Request{mpi.Irecv(c, buf, source, tag)})
	return []error{
		recvNew, iprobe, mprobe, improbe, test, waitAny,
		errorOf(mpi.Recv(c, buf, source, tag)), errorOf(mpi.Probe[T](c, source, tag)),
		errorOf(mpi.TestAll(mpi.Irecv(c, buf, source, tag))),
		errorOf(mpi.WaitSome([]mpi.Request{mpi.Irecv(c, buf, source, tag)}, nil)),
		mpi.RecvInit(c, buf, source, tag).Start(),
		errorOf(mpi.Sendrecv(c, make([]int, 1), 0, 0, buf, source, tag)),
	}
}

func allRefused(errs []error, class error, words ...any) {
	for _, err := range errs {
		refused(err, class, words...)
	}
}

func badRanksAndTags(r *Rank) {
	buf := make([]int, 1)
	for _, rank := range []int{r.Size(), -4, 1 << 32, math.MinInt} {
		allRefused(sendErrors(r.Comm, buf, rank, 0), mpi.ErrRank, rank, r.Size()-1)
		allRefused(recvErrors(r.Comm, buf, rank, 0), mpi.ErrRank, rank, r.Size()-1)
	}
	for _, tag := range []int{-1, -5, mpi.MaxTag + 1, 1 << 32} {
		allRefused(sendErrors(r.Comm, buf, 0, tag), mpi.ErrTag, tag, mpi.MaxTag)
		allRefused(recvErrors(r.Comm, buf, 0, tag), mpi.ErrTag, tag, mpi.MaxTag)
	}
	allRefused(sendErrors(r.Comm, buf, mpi.AnySource, 0), mpi.ErrRank)
	allRefused(sendErrors(r.Comm, buf, 0, mpi.AnyTag), mpi.ErrTag)

	// One request that never started does not hold up the others of its slice.
	requests := []mpi.Request{mpi.Irecv(r.Comm, buf, 0, 0), r.isendInt(0, r.Size(), 0), r.isendInt(0, mpi.ProcNull, 0)}
	done, err := mpi.WaitSome(requests, nil)
	refused(err, mpi.ErrRank)
	expect(len(done) == 2 && done[0].Index == 1 && done[1].Err == nil && withdrawn(requests[0]), "WaitSome gave %+v", done)

	// A refused Sendrecv has left neither half behind.
	r.expectNothingLeft()
	got(mpi.Sendrecv(r.Comm, []int{r.Rank()}, r.right(), 0, buf, r.left(), 0))
	same("the message", buf[0], r.left())
}

func typesWithPointers(r *Rank) {
	type cell struct {
		Mass  float64
		Label string
	}
	allRefused(sendErrors(r.Comm, make([]cell, 1), 0, 0), mpi.ErrType, "Label", "SendValue")
	allRefused(recvErrors(r.Comm, make([]cell, 1), 0, 0), mpi.ErrType, "Label", "RecvValue")
	allRefused(sendErrors[*int](r.Comm, nil, mpi.ProcNull, 0), mpi.ErrType, "*int")
	r.expectNothingLeft()
}

func badCommunicatorsAndBuffers(r *Rank) {
	freed := got(r.Dup())
	must(freed.Free())
	buf := make([]int, 4)
	for _, c := range []*mpi.Comm{nil, {}, freed} {
		allRefused(sendErrors(c, buf, 0, 0), mpi.ErrComm)
		allRefused(recvErrors(c, buf, 0, 0), mpi.ErrComm)
	}
	refused(errorOf(mpi.Sendrecv(r.Comm, buf[:3], 0, 0, buf[1:], 0, 0)), mpi.ErrBuffer, 16)
	got(mpi.Sendrecv(r.Comm, buf[:2], 0, 0, buf[2:], 0, 0))
}

func staleRequests(r *Rank) {
	buf := make([]int, 1)
	stale := mpi.Irecv(r.Comm, buf, 0, 0)
	send := r.isendInt(1, 0, 0)
	refused(send.Start(), mpi.ErrRequest)
	must(mpi.WaitAll(send, stale))

	// These take over the records of the old ones.
	live := []mpi.Request{mpi.Irecv(r.Comm, buf, 0, 1), mpi.Irecv(r.Comm, buf, 0, 2)}
	for _, request := range []mpi.Request{stale, send} {
		_, _, test := request.Test()
		_, _, waitAny := mpi.WaitAny([]mpi.Request{live[0], request})
		allRefused([]error{errorOf(request.Wait()), test, waitAny, mpi.WaitAll(request), request.Cancel(), request.Free(),
			request.Start()}, mpi.ErrRequest)
	}
	for _, request := range live {
		expect(pending(request) && withdrawn(request), "a stale request reached a live one")
	}
	var null mpi.Request
	allRefused([]error{null.Cancel(), null.Free(), null.Start(), errorOf(mpi.Mrecv(mpi.Message{}, buf))}, mpi.ErrRequest)
}

func callsAfterFinalize(r *Rank) {
	buf := make([]int, 1)
	persistent, unfinished := mpi.SendInit(r.Comm, buf, 0, 0), mpi.Irecv(r.Comm, buf, 0, 0)
	must(r.Finalize())
	for _, peer := range []int{r.Rank(), r.other(), mpi.ProcNull} {
		allRefused(sendErrors(r.Comm, buf, peer, 0), mpi.ErrFinalized)
		allRefused(recvErrors(r.Comm, buf, peer, 0), mpi.ErrFinalized)
	}
	allRefused([]error{r.Finalize(), r.Barrier(), persistent.Start(), errorOf(unfinished.Wait()), unfinished.Cancel(),
		errorOf(mpi.WaitSome([]mpi.Request{unfinished}, nil)), mpi.SendValue(r.Comm, "", 0, 0)}, mpi.ErrFinalized)
	same("the size", r.Size(), 2)
	same("the stretched memory", r.Stats().Stretched, 0)
}
