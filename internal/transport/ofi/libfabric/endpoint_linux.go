package libfabric

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/dynlib"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
)

const (
	batch = 32
	// A datagram has room for a round number of bytes and their headers. RxM cuts up one that is longer than its own buffers.
	longestDatagram, shortDatagram = 64<<10 + 256, 16 << 10
	// With more ranks, the provider's own state for each peer takes the memory that long datagrams would.
	fewRanks = 16
	// A provider may inject more, but only by copying it once again.
	longestInjected = 256
	anyAddress      = ^uintptr(0)
)

// An endpoint is an ofi.Endpoint. It lives on the heap, so C may keep the addresses of its fields.
type endpoint struct {
	*library
	offer                               *info
	fabric, domain, vector, queue, port *object
	traits                              ofi.Traits
	regions                             map[*registration]struct{}
	unclosed                            error // of a region, until Complete has reported it

	contexts    [ofi.Operations][contextSize / 8]uint64
	entries     [batch]completion
	completions [batch]ofi.Completion
}

// call is for a method that returns an int, off the hot path. Pointers that are converted in its arguments are safe.
//
//go:uintptrescapes
func (e *endpoint) call(name string, o *object, m method, arguments ...uintptr) error {
	var all [9]uintptr
	all[0] = o.address()
	copy(all[1:], arguments)
	return e.check(name, int32(dynlib.Call(o.function(m), all[:]...)))
}

func (l *library) open(offer *info, ranks int) (ofi.Endpoint, error) {
	e := &endpoint{library: l, offer: l.copyInfo(offer), regions: map[*registration]struct{}{}}
	if e.offer == nil {
		return nil, errors.New("fi_dupinfo: out of memory")
	}
	e.traits = ofi.Traits{
		Provider: offer.provider(), IP: offer.ip(), Descriptor: -1, Blocks: slices.Contains(blocking, offer.provider()),
		Read: int(min(offer.endpoint.longestMessage, 1<<30)), Inject: int(min(offer.transmit.injectSize, longestInjected)),
	}
	if e.traits.Datagram = min(longestDatagram, e.traits.Read); offer.endpoint.protocol == protocolRxM || ranks > fewRanks {
		e.traits.Datagram = min(shortDatagram, e.traits.Read)
	}
	if err := e.start(ranks); err != nil {
		e.Close()
		return nil, fmt.Errorf("libfabric's %s on %s: %w", offer.provider(), unix.BytePtrToString(offer.domain.name), err)
	}
	return e, nil
}

func (e *endpoint) start(ranks int) error {
	if err := e.check("fi_fabric", e.openFabric(e.offer.fabric, &e.fabric, 0)); err != nil {
		return err
	}
	if err := e.call("fi_domain", e.fabric, openDomain, uintptr(unsafe.Pointer(e.offer)), uintptr(unsafe.Pointer(&e.domain))); err != nil {
		return err
	}
	vector := &vectorAttributes{count: uint64(ranks)}
	if err := e.call("fi_av_open", e.domain, openVector, uintptr(unsafe.Pointer(vector)), uintptr(unsafe.Pointer(&e.vector))); err != nil {
		return err
	}
	waitable := slices.Contains(signalling, e.traits.Provider) && e.openQueue(waitFD) == nil
	if !waitable {
		if err := e.openQueue(waitNone); err != nil {
			return err
		}
	}
	if err := e.call("fi_endpoint", e.domain, openEndpoint, uintptr(unsafe.Pointer(e.offer)), uintptr(unsafe.Pointer(&e.port))); err != nil {
		return err
	}
	if err := errors.Join(e.call("fi_ep_bind", e.port, bind, e.vector.address()), e.call("fi_ep_bind", e.port, bind, e.queue.address(), capSend|capReceive)); err != nil {
		return err
	}
	if err := e.call("fi_enable", e.port, control, controlEnable); err != nil {
		return err
	}
	var descriptor int32
	if waitable && e.call("fi_control", e.queue, control, controlGetWait, uintptr(unsafe.Pointer(&descriptor))) == nil {
		// A provider that cannot say when it is safe to sleep would keep a rank spinning.
		if result := e.tryWait(); result == 0 || result == -int32(unix.EAGAIN) {
			e.traits.Descriptor = int(descriptor)
		}
	}
	var name [256]byte
	length := uintptr(len(name))
	if err := e.call("fi_getname", e.port, getName, uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&length))); err != nil {
		return err
	}
	e.traits.Name = name[:length]
	return nil
}

func (e *endpoint) openQueue(wait uint32) error {
	attributes := &completionAttributes{size: 4 * ofi.Operations, format: formatMessage, wait: wait}
	return e.call("fi_cq_open", e.domain, openQueue, uintptr(unsafe.Pointer(attributes)), uintptr(unsafe.Pointer(&e.queue)))
}

func (e *endpoint) Traits() ofi.Traits { return e.traits }

func (e *endpoint) Resolve(name []byte) (uint64, error) {
	address := uint64(anyAddress)
	err := e.call("fi_av_insert", e.vector, insert, uintptr(unsafe.Pointer(&slices.Clone(name)[0])), 1, uintptr(unsafe.Pointer(&address)))
	if err == nil && address == uint64(anyAddress) {
		err = errors.New("fi_av_insert refused its address")
	}
	return address, err
}

func start(bytes []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) }

func (e *endpoint) context(operation int) uintptr {
	return uintptr(unsafe.Pointer(&e.contexts[operation]))
}

func (e *endpoint) operation(context uintptr) int {
	if offset := context - e.context(0); offset < unsafe.Sizeof(e.contexts) {
		return int(offset / contextSize)
	}
	return -1
}

// started is check for an operation that may have to connect. One that has met an outage can be tried again.
func (e *endpoint) started(function string, result int32) error {
	switch unix.Errno(-result) {
	case unix.ENETUNREACH, unix.EHOSTUNREACH, unix.ENETDOWN, unix.EHOSTDOWN, unix.EADDRNOTAVAIL, unix.ETIMEDOUT:
		return ofi.ErrBusy
	default:
		return e.check(function, result)
	}
}

func (e *endpoint) Inject(to uint64, bytes []byte) error {
	return e.started("fi_inject", int32(dynlib.Call(e.port.function(inject), e.port.address(), start(bytes), uintptr(len(bytes)), uintptr(to))))
}

func (e *endpoint) Send(to uint64, bytes []byte, in ofi.Region, operation int) error {
	return e.started("fi_send", int32(dynlib.Call(e.port.function(send), e.port.address(),
		start(bytes), uintptr(len(bytes)), descriptorOf(in), uintptr(to), e.context(operation))))
}

func (e *endpoint) Receive(into []byte, in ofi.Region, operation int) error {
	return e.check("fi_recv", int32(dynlib.Call(e.port.function(receive), e.port.address(),
		start(into), uintptr(len(into)), descriptorOf(in), anyAddress, e.context(operation))))
}

func (e *endpoint) Read(peer uint64, into []byte, in ofi.Region, from transport.Handle, operation int) error {
	return e.started("fi_read", int32(dynlib.Call(e.port.function(read), e.port.address(),
		start(into), uintptr(len(into)), descriptorOf(in), uintptr(peer), uintptr(from.Address), uintptr(from.Key), e.context(operation))))
}

func (e *endpoint) Complete() []ofi.Completion {
	if err := e.unclosed; err != nil {
		e.unclosed = nil
		return append(e.completions[:0], ofi.Completion{Operation: -1, Err: err})
	}
	n := int32(dynlib.Call(e.queue.function(readQueue), e.queue.address(), uintptr(unsafe.Pointer(&e.entries)), batch))
	switch {
	case n == -int32(unix.EAGAIN) || n == -int32(unix.EINTR):
		return nil
	case n == -errorAvailable:
		return append(e.completions[:0], e.failed())
	case n < 0:
		return append(e.completions[:0], ofi.Completion{Operation: -1, Err: e.check("fi_cq_read", n)})
	}
	for i, entry := range e.entries[:n] {
		e.completions[i] = ofi.Completion{Operation: e.operation(entry.context), Length: int(entry.length)}
	}
	// Some providers report a datagram that was injected, although they should not.
	return slices.DeleteFunc(e.completions[:n], func(c ofi.Completion) bool { return c.Operation < 0 })
}

func (e *endpoint) failed() ofi.Completion {
	f := &failure{}
	if err := e.call("fi_cq_readerr", e.queue, readFailure, uintptr(unsafe.Pointer(f))); err != nil {
		return ofi.Completion{Operation: -1, Err: err}
	}
	text := e.explain(max(f.code, -f.code))
	if f.providerCode != 0 {
		text += fmt.Sprintf(" (the provider's code is %d)", f.providerCode)
	}
	return ofi.Completion{Operation: e.operation(f.context), Err: errors.New(text)}
}

func (e *endpoint) Quiet() bool {
	return e.unclosed == nil && (e.traits.Descriptor < 0 || e.tryWait() == 0)
}

func (e *endpoint) tryWait() int32 {
	return int32(dynlib.Call(e.fabric.function(tryWait), e.fabric.address(), uintptr(unsafe.Pointer(&e.queue)), 1))
}

func (e *endpoint) Close() {
	// Where regions are bound to the port, providers differ in which must go first.
	if e.close(e.port) == nil {
		e.port = nil
	}
	for r := range e.regions {
		r.Close()
	}
	for _, o := range []*object{e.port, e.queue, e.vector, e.domain, e.fabric} {
		_ = e.close(o) // it is still in use, and nothing can be done about that
	}
	e.freeInfo(e.offer)
}

func (e *endpoint) close(o *object) error {
	if o == nil {
		return nil
	}
	return e.check("fi_close", int32(dynlib.Call(o.function(closeObject), o.address())))
}
