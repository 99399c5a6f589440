package engine

import (
	"errors"
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

const bufferSize = 100_000

// watched returns a buffer, and a function that reports whether the collector has left it alone.
func watched(gapped bool) (datatype.Buffer, func() bool) {
	memory := new([2 * bufferSize]byte)
	buf, pointer := datatype.Bytes(memory[:bufferSize]), weak.Make(memory)
	if gapped {
		buf = datatype.Strided(unsafe.Pointer(memory), bufferSize/8, 8, 16)
	}
	return buf, func() bool { runtime.GC(); return pointer.Value() != nil }
}

func TestABufferLivesAsLongAsItsRequestAndNoLonger(t *testing.T) {
	r := pair(t, params.Default(), nil)
	e, world, other := r[0].Engine, r[0].world, datatype.Bytes(make([]byte, bufferSize))
	started := func(q Request, err error) (Request, error) { return q, errors.Join(err, e.Start(q)) }
	for _, c := range []struct {
		name  string
		sends bool
		start func(buf datatype.Buffer) (Request, error)
	}{
		{"Isend", true, func(buf datatype.Buffer) (Request, error) { return e.Isend(world, buf, 1, 0, Synchronous) }},
		{"Irecv", false, func(buf datatype.Buffer) (Request, error) { return e.Irecv(world, buf, 1, 0) }},
		{"SendInit", true, func(buf datatype.Buffer) (Request, error) { return started(e.SendInit(world, buf, 1, 0, Synchronous)) }},
		{"RecvInit", false, func(buf datatype.Buffer) (Request, error) { return started(e.RecvInit(world, buf, 1, 0)) }},
	} {
		for _, gapped := range []bool{false, true} {
			buf, alive := watched(gapped)
			q, err := c.start(buf)
			if err != nil || !alive() || e.Free(q) != nil || !alive() {
				t.Fatalf("%s, gapped %t: %v, or the buffer was collected while in use", c.name, gapped, err)
			}
			if c.sends {
				_, err = r[1].Recv(r[1].world, other, 0, 0)
			} else {
				err = r[1].Send(r[1].world, other, 0, 0, Standard)
			}
			for pending := 1; err == nil && pending > 0; err = e.Poll() {
				e.core.Lock()
				pending = e.core.Requests.Pending
				e.core.Unlock()
			}
			if err != nil || alive() {
				t.Errorf("%s, gapped %t: %v, or the buffer outlives its request", c.name, gapped, err)
			}
		}
	}
}

func TestAPersistentSendThatLeftAtOnceLetsGoOfItsBuffer(t *testing.T) {
	r := pair(t, params.Default(), nil)[0]
	buf, alive := watched(false)
	q, err := r.SendInit(r.world, buf.Slice(0, 8), 1, 0, Standard)
	if err = errors.Join(err, r.Start(q), r.Free(q)); err != nil || alive() {
		t.Errorf("%v, or the buffer outlives its request", err)
	}
}

func TestAPeerCanStillAttachToTheBufferOfACallThatFailed(t *testing.T) {
	r, lost, result := pair(t, params.Default(), nil), errors.New("lost"), make(chan error)
	buf, alive := watched(false)
	go func(buf datatype.Buffer) { result <- r[0].Send(r[0].world, buf, 1, 0, Synchronous) }(buf)
	if _, err := r[1].Probe(r[1].world, 0, 0); err != nil {
		t.Fatal(err)
	}
	r[0].Fail(lost)
	if err := <-result; !errors.Is(err, lost) || !alive() {
		t.Errorf("the send returned %v, or its buffer was collected", err)
	}
}
