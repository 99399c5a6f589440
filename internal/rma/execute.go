package rma

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A span is a stripe of this rank's memory whose range has been checked.
type span struct {
	base                goruntime.Unowned[byte] // the window keeps it
	size, count, stride int
}

func (p *span) start() unsafe.Pointer { return unsafe.Pointer(p.base.Get()) }

func (s *dispatcher) addSpan(base unsafe.Pointer, size, count, stride int) {
	if s.spanCount == len(s.spans) {
		goruntime.Enter(func() { s.spans = append(s.spans, make([]span, 1+len(s.spans))...) })
	}
	p := &s.spans[s.spanCount]
	p.base.Set((*byte)(base))
	p.size, p.count, p.stride = size, count, stride
	s.spanCount++
}

// resolve checks the whole of a command before any of it is executed, and leaves its memory in the dispatcher's spans.
func (ch *channel) resolve(r *command) error {
	s := ch.dispatcher
	s.spanCount = 0
	if r.kind == accumulateFrame || r.kind == fetchFrame {
		o, err := ch.operationOf(r.operation)
		if err != nil {
			return err
		}
		if s.operation.Set(o); r.length%o.size != 0 {
			return s.errMalformed("its number of bytes", r.length)
		}
	}
	left := r.length
	for where := r.where; len(where) > 0; {
		stripe, rest, err := s.nextStripe(where, left)
		if err == nil {
			err = ch.resolveStripe(stripe)
		}
		if err != nil {
			return err
		}
		where, left = rest, left-stripe.size*stripe.count
	}
	if left != 0 {
		return s.errMalformed("the number of bytes without a place", left)
	}
	return nil
}

func (ch *channel) resolveStripe(s stripe) error {
	last := (s.count - 1) * s.stride
	lower, upper := s.offset+min(last, 0), s.offset+max(last, 0)+s.size
	if base, room := ch.memoryAt(lower); room >= upper-lower {
		ch.dispatcher.addSpan(unsafe.Add(base, s.offset-lower), s.size, s.count, s.stride)
		return nil
	}
	if ch.flavor != Dynamic {
		return ch.dispatcher.newError(func() error {
			return fault.New(fault.Range, "rank %d reached bytes %d to %d of rank %d, which has %d", ch.rank, lower, upper-1, ch.Window.rank, ch.own().size)
		})
	}
	// The runs may lie in several regions.
	for i := range s.count {
		for offset, left := s.offset+i*s.stride, s.size; left > 0; {
			base, room := ch.memoryAt(offset)
			if room == 0 {
				return ch.dispatcher.newError(func() error {
					return fault.New(fault.Range, "rank %d reached %d bytes at displacement %d (byte %#x) of rank %d, which has attached nothing there",
						ch.rank, left, offset/ch.own().unit, offset, ch.Window.rank)
				})
			}
			n := min(left, room)
			ch.dispatcher.addSpan(base, n, 1, 0)
			offset, left = offset+n, left-n
		}
	}
	return nil
}

// memoryAt returns this rank's memory at an offset of the window, and how much of it follows.
func (w *Window) memoryAt(offset int) (unsafe.Pointer, int) {
	if w.flavor == Dynamic {
		return w.regions.find(offset)
	}
	if own := w.own(); uint(offset) < uint(own.size) {
		return unsafe.Add(own.base, offset), own.size - offset
	}
	return nil, 0
}

// execute carries out the command that resolve has just accepted.
func (ch *channel) execute(r *command, result []byte) {
	s := ch.dispatcher
	c, first := ch.own().sync, &s.spans[0]
	target, scattered := bytesAt(first.start(), first.size), first.size < r.length
	switch {
	case r.kind == putFrame && !scattered:
		s.port.Unpack(datatype.Bytes(target), r.operands)
		return
	case r.kind == putFrame:
		s.copySpans(r.operands, true)
		ownOperands(r)
		return
	case r.kind == getFrame && !scattered:
		s.port.Pack(result, datatype.Bytes(target), 0)
		return
	case r.kind == getFrame:
		s.copySpans(result, false)
		return
	}
	if scattered && len(s.packed) < r.length {
		goruntime.Enter(func() { s.packed = make([]byte, r.length) })
	}
	c.lockAccumulate()
	if scattered {
		target = s.packed[:r.length]
		s.copySpans(target, false)
	}
	changes := true
	if r.kind == swapFrame {
		swap(unsafe.Pointer(&target[0]), unsafe.Pointer(&r.operands[0]), unsafe.Pointer(&r.operands[r.length]), unsafe.Pointer(&result[0]), r.length)
	} else {
		o := s.operation.Get()
		o.combine(target, r.operands, result)
		changes = o.code != op.NoOp
	}
	if scattered && changes {
		s.copySpans(target, true)
	}
	c.unlockAccumulate()
	ownOperands(r)
}

// ownOperands follows the reading of a frame by other means than the port's Unpack.
func ownOperands(r *command) {
	if len(r.operands) > transport.LongestPosted {
		cacheline.Own(r.operands)
	}
}

// copySpans copies the spans' runs from packed bytes, or to them.
func (s *dispatcher) copySpans(packed []byte, write bool) {
	for i := range s.spanCount {
		p := &s.spans[i]
		n := p.size * p.count
		if part := unsafe.Pointer(&packed[:n][0]); write {
			copyRuns(p.start(), p.stride, part, p.size, p.size, p.count)
		} else {
			copyRuns(part, p.size, p.start(), p.stride, p.size, p.count)
		}
		packed = packed[n:]
	}
}

// copyRuns copies count runs of size bytes. The runs of one word have loops without a call.
func copyRuns(to unsafe.Pointer, toStride int, from unsafe.Pointer, fromStride, size, count int) {
	switch size {
	case 8:
		for i := range count {
			*(*uint64)(unsafe.Add(to, i*toStride)) = *(*uint64)(unsafe.Add(from, i*fromStride))
		}
	case 4:
		for i := range count {
			*(*uint32)(unsafe.Add(to, i*toStride)) = *(*uint32)(unsafe.Add(from, i*fromStride))
		}
	default:
		for i := range count {
			cacheline.Copy(bytesAt(unsafe.Add(to, i*toStride), size), bytesAt(unsafe.Add(from, i*fromStride), size))
		}
	}
}
