package random

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/mpi"
)

// Run is collective. It takes this rank's steps, and returns what happened.
func (p *Program) Run(world *mpi.Comm) (*History, error) {
	reversed, err := world.Split(0, -world.Rank())
	if err != nil {
		return nil, err
	}
	h := &History{program: p, rank: world.Rank(), sends: make([]sendRecord, len(p.messages))}
	r := &runner{History: h, comms: [...]*mpi.Comm{world, reversed}, received: map[int]bool{}}
	for i, s := range p.steps {
		if r.position = i; s.rank != r.rank {
			continue
		}
		if err := r.take(s); err != nil {
			return nil, fmt.Errorf("step %d %+v: %w", i, s, err)
		}
	}
	return h, errors.Join(r.finish(), reversed.Free())
}

// now reads a clock that all processes of the host share.
func now() int64 {
	var t unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &t); err != nil {
		panic(err)
	}
	return t.Nano()
}

type runner struct {
	*History
	position     int
	comms        [communicators]*mpi.Comm
	openSends    []openSend
	openReceives []openReceive
	received     map[int]bool
	spare        [][]byte
}

type openSend struct {
	request mpi.Request
	id      int
	payload []byte
}

type openReceive struct {
	*ask
	request mpi.Request
	buf     []byte
	kept    bool
}

// translate turns a world rank into the communicator's, and back.
func (r *runner) translate(comm, rank int) int {
	if comm == 0 || rank == mpi.AnySource {
		return rank
	}
	return r.program.ranks - 1 - rank
}

// filler is where payloads come from: message n starts at offset n.
var filler = sync.OnceValue(func() []byte {
	b := make([]byte, 2*longest)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
})

func body(id, size int) []byte { return filler()[id%longest:][:size-idSize] }

func (r *runner) take(s step) error {
	switch s.action {
	case startSend, blockingSend:
		return r.send(s)
	case cancelSend, testSend, finishSend:
		return r.settleSend(s)
	case startReceive, keptReceive:
		r.post(s)
		return nil
	case receive:
		r.post(s)
		return r.finishReceive(len(r.openReceives) - 1)
	case finishAll:
		return r.finishAll()
	case probe, matchedProbe:
		return r.probe(s)
	default:
	}
	if len(r.openReceives) == 0 {
		return nil
	}
	i := s.choice % len(r.openReceives)
	if s.action == cancelReceive && !r.openReceives[i].kept {
		return r.cancelReceive(i)
	}
	return r.finishReceive(i)
}

func (r *runner) send(s step) error {
	m, record := r.program.messages[s.message], &r.sends[s.message]
	payload := append(binary.LittleEndian.AppendUint32(nil, uint32(s.message)), body(s.message, m.size)...)
	send, isend := mpi.Send[byte], mpi.Isend[byte]
	if m.synchronous {
		send, isend = mpi.Ssend[byte], mpi.Issend[byte]
	}
	record.began = now()
	if s.action == startSend {
		r.openSends = append(r.openSends, openSend{isend(r.comms[m.comm], payload, r.translate(m.comm, m.dest), m.tag), s.message, payload})
		return nil
	}
	err := send(r.comms[m.comm], payload, r.translate(m.comm, m.dest), m.tag)
	record.ended = now()
	clear(payload)
	return err
}

func (r *runner) settleSend(s step) error {
	if len(r.openSends) == 0 {
		return nil
	}
	i := s.choice % len(r.openSends)
	if s.action == cancelSend {
		i += max(0, slices.IndexFunc(r.openSends[i:], func(o openSend) bool { return r.program.messages[o.id].mayCancel }))
	}
	o, done, err := r.openSends[i], true, error(nil)
	switch m := r.program.messages[o.id]; {
	case s.action == cancelSend && m.mayCancel:
		err = r.cancelSend(o.request, s.choice)
	case s.action == finishSend && !r.program.safe && !m.synchronous:
		_, err = o.request.Wait()
	default:
		_, done, err = o.request.Test()
	}
	if errors.Is(err, mpi.ErrCancelled) {
		r.sends[o.id].cancelled, err = true, nil
	}
	if done {
		r.sends[o.id].ended = now()
		clear(o.payload)
		r.openSends = slices.Delete(r.openSends, i, i+1)
	}
	return err
}

// cancelSend in an unsafe program first waits a moment, so that the cancellation may meet the breaking of a cycle.
func (r *runner) cancelSend(request mpi.Request, choice int) error {
	if !r.program.safe {
		ctx, stop := context.WithTimeout(context.Background(), time.Duration(choice%50)*time.Microsecond)
		defer stop()
		if _, err := request.WaitContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	if err := request.Cancel(); err != nil {
		return err
	}
	return mpi.WaitAll(request)
}

// open records an ask, and gives it a buffer.
func (r *runner) open(s step, began int64) openReceive {
	a := &ask{pattern: s.pattern, began: began, room: s.room}
	r.asks = append(r.asks, a)
	if len(r.spare) == 0 {
		r.spare = append(r.spare, make([]byte, longest))
	}
	buf := r.spare[len(r.spare)-1]
	r.spare = r.spare[:len(r.spare)-1]
	return openReceive{ask: a, buf: buf[:s.room], kept: s.action == keptReceive}
}

func (r *runner) post(s step) {
	o := r.open(s, now())
	o.request = mpi.Irecv(r.comms[o.comm], o.buf, r.translate(o.comm, o.source), o.tag)
	r.openReceives = append(r.openReceives, o)
}

// certain reports whether earlier steps send more matching messages than the rival receives can take.
func (r *runner) certain(p pattern, rivals []openReceive) bool {
	var supply []message
	for id, m := range r.program.messages {
		if m.step < r.position && !m.mayCancel && !r.received[id] && p.matches(m) {
			supply = append(supply, m)
		}
	}
	left := len(supply)
	for _, rival := range rivals {
		if slices.ContainsFunc(supply, rival.matches) {
			left--
		}
	}
	return left > 0
}

func (r *runner) finishReceive(i int) error {
	o := r.openReceives[i]
	var status mpi.Status
	var done bool
	var err error
	// If it has matched already, later receives may have taken the supply, and waiting is safe anyway.
	if r.certain(o.pattern, r.openReceives[:i]) {
		status, err = o.request.Wait()
	} else if status, done, err = o.request.Test(); !done {
		return err
	}
	r.openReceives = slices.Delete(r.openReceives, i, i+1)
	return r.record(o, status, err)
}

// finishAll has no statuses, so it takes each from the message that the payload names.
func (r *runner) finishAll() error {
	var ready, others []openReceive
	var requests []mpi.Request
	for i, o := range r.openReceives {
		if o.room == longest && r.certain(o.pattern, r.openReceives[:i]) {
			ready, requests = append(ready, o), append(requests, o.request)
		} else {
			others = append(others, o)
		}
	}
	r.openReceives = others
	err := mpi.WaitAll(requests...)
	for _, o := range ready {
		m := r.program.messages[int(binary.LittleEndian.Uint32(o.buf))%len(r.sends)]
		err = errors.Join(err, r.record(o, mpi.Status{Source: r.translate(m.comm, m.source), Tag: m.tag, Count: m.size}, nil))
	}
	return err
}

func (r *runner) cancelReceive(i int) error {
	o, began := r.openReceives[i], now()
	r.openReceives = slices.Delete(r.openReceives, i, i+1)
	if err := o.request.Cancel(); err != nil {
		return err
	}
	status, err := o.request.Wait()
	if errors.Is(err, mpi.ErrCancelled) {
		o.cancelledAt, r.spare = began, append(r.spare, o.buf)
		return nil
	}
	return r.record(o, status, err)
}

// record checks a received payload, and notes which message it was.
func (r *runner) record(o openReceive, status mpi.Status, err error) error {
	truncated := errors.Is(err, mpi.ErrTruncate)
	if err != nil && !truncated {
		return err
	}
	status.Source = r.translate(o.comm, status.Source)
	id := int(binary.LittleEndian.Uint32(o.buf))
	o.ended, o.status, o.message = now(), status, id
	if id >= len(r.sends) || status.Count < idSize || !bytes.Equal(o.buf[idSize:status.Count], body(id, status.Count)) {
		return fmt.Errorf("%+v got a damaged message", *o.ask)
	}
	if truncated != (r.program.messages[id].size > o.room) {
		return fmt.Errorf("%+v got %+v, with the error %w", *o.ask, r.program.messages[id], err)
	}
	r.received[id], r.spare = true, append(r.spare, o.buf)
	return nil
}

func (r *runner) probe(s step) error {
	p, began, blocking := s.pattern, now(), r.certain(s.pattern, r.openReceives)
	c, source := r.comms[p.comm], r.translate(p.comm, p.source)
	var matched mpi.Message
	var status mpi.Status
	found, err := true, error(nil)
	switch {
	case s.action == probe && blocking:
		status, err = mpi.Probe[byte](c, source, p.tag)
	case s.action == probe:
		status, found, err = mpi.Iprobe[byte](c, source, p.tag)
	case blocking:
		matched, _, err = mpi.Mprobe[byte](c, source, p.tag)
	default:
		matched, _, found, err = mpi.Improbe[byte](c, source, p.tag)
	}
	if err != nil || !found {
		return err
	}
	if s.action == matchedProbe {
		o := r.open(s, began)
		status, err := mpi.Mrecv(matched, o.buf)
		return r.record(o, status, err)
	}
	status.Source = r.translate(p.comm, status.Source)
	r.asks = append(r.asks, &ask{pattern: p, onlyLooks: true, began: began, ended: now(), status: status, room: math.MaxInt})
	return nil
}
