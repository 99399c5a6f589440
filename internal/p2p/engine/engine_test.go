package engine

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

type rank struct {
	*Engine
	world *Context
}

// pair returns two connected ranks. permit, if not nil, may refuse a rank's attach.
func pair(t *testing.T, s params.Settings, permit func(rank int, write bool) error) (ranks [2]rank) {
	segment := shm.Heap(shm.Config{Ranks: 2, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: 1})
	for i := range ranks {
		e := New(Config{Rank: i, Size: 2, Hosts: []int{0, 0}, Settings: s, Crowding: 1, InProcess: true})
		options := shm.Options{Grew: e.Grew}
		if permit != nil {
			options.Permit = func(write bool) error { return permit(i, write) }
		}
		e.Connect(router.New(segment.Open(i, options)))
		t.Cleanup(e.Close)
		ranks[i] = rank{e, &Context{Rank: int32(i), Peers: []int32{0, 1}}}
	}
	return ranks
}

func TestATransferFinishesWhenAttachWorksOnlyInPart(t *testing.T) {
	s := params.Default()
	s.Copy, s.ChunkSize = "attach", 8<<10
	var reads atomic.Int32
	refuseIf := map[bool]error{true: errors.New("refused")}
	for name, permit := range map[string]func(int, bool) error{
		"the sender is denied": func(rank int, _ bool) error { return refuseIf[rank == 0] },
		"reads fail":           func(rank int, write bool) error { return refuseIf[rank == 1 && !write && reads.Add(1)%2 == 0] },
	} {
		for _, senderWaits := range []bool{false, true} {
			reads.Store(0)
			r := pair(t, s, permit)
			out, in := bytes.Repeat([]byte("0123456"), 100_000), make([]byte, 700_000)
			receive, _ := r[1].Irecv(r[1].world, datatype.Bytes(in), 0, 0)
			send, _ := r[0].Isend(r[0].world, datatype.Bytes(out), 1, 0, Standard)
			waits := []func() (Status, error){func() (Status, error) { return r[1].Wait(receive) }, func() (Status, error) { return r[0].Wait(send) }}
			if senderWaits {
				waits[0], waits[1] = waits[1], waits[0]
			}
			for _, wait := range waits {
				if _, err := wait(); err != nil {
					t.Fatal(err)
				}
			}
			if !bytes.Equal(in, out) {
				t.Errorf("%s: wrong bytes", name)
			}
		}
	}
}

// pass moves a rank's clock on.
func (r rank) pass(d time.Duration) {
	r.lock()
	defer r.unlock()
	r.epoch = r.epoch.Add(-d)
}

func (r rank) onlyPollsFor(peer int32) bool {
	r.lock()
	defer r.unlock()
	return r.onlyPolls(peer)
}

func TestAReceiverThatPollsIsStalledOnlyIfItReceivesNothing(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 10 * time.Second} {
		r := pair(t, params.Default(), nil)
		step := func(receives bool) bool {
			r[1].pass(pause)
			if receives {
				_ = r[0].Send(r[0].world, datatype.Buffer{}, 1, 0, Standard)
				_, _ = r[1].Recv(r[1].world, datatype.Buffer{}, 0, 0)
			}
			_, _, _ = r[1].Iprobe(r[1].world, 0, 9)
			r[1].pass(pause / 10)
			return r[1].onlyPollsFor(0)
		}
		for range 8 {
			if step(true) {
				t.Fatalf("pause %v: a receiver that is merely slow counts as stalled", pause)
			}
		}
		for range 4 {
			step(false)
		}
		if !step(false) {
			t.Errorf("pause %v: a receiver that only polls does not count as stalled", pause)
		}
		if r[1].pass(time.Minute); r[1].onlyPollsFor(0) {
			t.Errorf("pause %v: a receiver that computes counts as polling", pause)
		}
	}
}

func TestEachStartOfAPersistentSendBeginsItsOwnStall(t *testing.T) {
	r := pair(t, params.Default(), nil)
	buf := datatype.Bytes(make([]byte, 100_000))
	q, _ := r[0].Persistent(func() (Request, error) { return r[0].Isend(r[0].world, buf, 1, 0, Standard) })
	for range 3 {
		_ = r[0].Start(q)
		_, _, _ = r[0].Test(q)
		r[0].lock()
		if r[0].stalled(r[0].polled, r[0].now()) {
			t.Error("a send that has just started counts as stalled")
		}
		r[0].unlock()
		r[0].pass(pollingStall * 2 / 3)
		_, _ = r[1].Recv(r[1].world, datatype.Bytes(make([]byte, buf.Len)), 0, 0)
		_, _ = r[0].Wait(q)
	}
}

func TestTrimmingPausesWhileNothingHappens(t *testing.T) {
	r := pair(t, params.Default(), nil)[0]
	requests := make([]Request, 5000)
	for i := range requests {
		requests[i], _ = r.Isend(r.world, datatype.Buffer{}, ProcNull, 0, Standard)
	}
	due := func() bool {
		r.lock()
		defer r.unlock()
		return r.trimDue
	}
	settle := func() {
		for i := 0; due(); i++ {
			if r.trim(); i > 10 {
				t.Fatal("an idle rank keeps trimming")
			}
		}
	}
	settle()
	held := r.Stats().Memory
	if _ = r.WaitAll(requests, nil); !due() {
		t.Fatal("trimming does not resume when requests are freed")
	}
	if settle(); r.Stats().Memory >= held/2 {
		t.Errorf("%d of %d bytes stay", r.Stats().Memory, held)
	}
}
