package engine

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// leaveRoomFor counts all records but n as live, without the 4 GiB: it hands out one record again and again.
func (r rank) leaveRoomFor(n int) {
	r.core.Lock()
	defer r.core.Unlock()
	id, record := r.core.Requests.Pool.Get()
	r.core.Requests.Pool.Put(id, record)
	next := *(*slab.ID)(record)
	for *(*slab.ID)(record) = id; r.core.Requests.Pool.Live() < MaxRequests-n-1; {
		r.core.Requests.Pool.Get()
	}
	*(*slab.ID)(record) = next
	r.core.Requests.Pool.Get()
}

func TestRequestsPastTheLimitAreRefusedUntilSomeFinish(t *testing.T) {
	const room = 3
	ranks := pair(t, params.Default(), nil)
	r, in, none := ranks[0], make([]byte, room), datatype.Buffer{}
	r.leaveRoomFor(room)
	var posted []Request
	for tag := range room {
		q, err := r.Irecv(r.world, datatype.Bytes(in[tag:][:1]), 1, tag)
		if err != nil {
			t.Fatalf("within the limit: %v", err)
		}
		posted = append(posted, q)
	}
	errorOf := func(_ any, err error) error { return err }
	for call, err := range map[string]error{
		"Irecv":      errorOf(r.Irecv(r.world, none, 1, 0)),
		"Isend":      errorOf(r.Isend(r.world, none, 1, 0, Standard)),
		"to nobody":  errorOf(r.Isend(r.world, none, ProcNull, 0, Standard)),
		"Persistent": errorOf(r.Persistent(nil)),
		"Manual":     errorOf(r.Manual()),
	} {
		if !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), strconv.Itoa(MaxRequests)) {
			t.Errorf("%s: got %v", call, err)
		}
	}
	for tag, q := range posted {
		sent := ranks[1].Send(ranks[1].world, datatype.Bytes([]byte{'a' + byte(tag)}), 0, tag, Standard)
		if err := errors.Join(sent, errorOf(r.Wait(q))); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.Sendrecv(r.world, none, 0, 0, none, 0, 0); err != nil || string(in) != "abc" {
		t.Errorf("after the refusals: got %q, %v", in, err)
	}
}

func TestAProgramAtTheLimitCanStillFinishItsRequests(t *testing.T) {
	r, in, none := pair(t, params.Default(), nil)[0], make([]byte, 3), datatype.Buffer{}
	r.leaveRoomFor(len(in))
	var requests []Request
	started := func(q Request, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		requests = append(requests, q)
	}
	started(r.Irecv(r.world, datatype.Bytes(in[:1]), 0, 0))
	started(r.Isend(r.world, datatype.Bytes([]byte("b")), 0, 1, Synchronous))
	started(r.Isend(r.world, datatype.Bytes([]byte("c")), 0, 2, Synchronous))
	if _, err := r.Irecv(r.world, none, 0, 0); !errors.Is(err, fault.Limit) {
		t.Fatalf("the limit was not reached: %v", err)
	}

	collective := &Context{ID: 1, Peers: r.world.Peers, Internal: true}
	started(r.Irecv(collective, none, 0, 0))
	started(r.Isend(collective, none, 0, 0, Standard))
	started(r.Watch(new(atomic.Uint64), 0, nil))
	sent := r.Send(r.world, datatype.Bytes([]byte("a")), 0, 0, Synchronous)
	_, received := r.Recv(r.world, datatype.Bytes(in[1:2]), 0, 1)
	_, exchanged := r.Sendrecv(r.world, none, 0, 3, none, 0, 3)
	message, _, probed := r.Mprobe(r.world, 0, 2)
	if err := errors.Join(sent, received, exchanged, probed); err != nil {
		t.Fatal(err)
	}
	started(r.Imrecv(message, datatype.Bytes(in[2:])))
	if err := r.WaitAll(requests, nil); err != nil || string(in) != "abc" {
		t.Errorf("got %q, %v", in, err)
	}
}
