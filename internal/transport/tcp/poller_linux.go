package tcp

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// A poller has the connections in an inner epoll set, and that in an outer one on which wait sleeps. So
// watching starts and stops with one system call, and no thread is woken for it.
type poller struct {
	inner, outer, stop int
	ready              [64]unix.EpollEvent
	woken              unix.EpollEvent

	waiting sync.Mutex // held by wait, so that its descriptor is not closed under it
	closed  bool
}

func newPoller() (*poller, error) {
	p := &poller{}
	var errs [5]error
	p.inner, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.outer, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.stop, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC)
	errs[3] = unix.EpollCtl(p.outer, unix.EPOLL_CTL_ADD, p.inner, &unix.EpollEvent{})
	errs[4] = unix.EpollCtl(p.outer, unix.EPOLL_CTL_ADD, p.stop, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: 1})
	if err := errors.Join(errs[:]...); err != nil {
		p.close()
		return nil, explain(err)
	}
	return p, nil
}

// add brings a first event at once, since a new connection can be written.
func (p *poller) add(fd int, rank int32) error {
	return unix.EpollCtl(p.inner, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT, Fd: rank})
}

func (p *poller) remove(fd int) { _ = unix.EpollCtl(p.inner, unix.EPOLL_CTL_DEL, fd, nil) }

func (p *poller) wantWritable(fd int, rank int32, wanted bool) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: rank}
	if wanted {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.inner, unix.EPOLL_CTL_MOD, fd, &event)
}

func (p *poller) poll(events []network.Event) []network.Event {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.inner), uintptr(unsafe.Pointer(&p.ready)), uintptr(len(p.ready)), 0, 0, 0)
	if errno != 0 {
		return events
	}
	for _, e := range p.ready[:n] {
		events = append(events, network.Event{Peer: e.Fd, Readable: e.Events&^unix.EPOLLOUT != 0, Writable: e.Events&unix.EPOLLOUT != 0})
	}
	return events
}

func (p *poller) watch(on bool) {
	var event unix.EpollEvent
	if on {
		event.Events = unix.EPOLLIN | unix.EPOLLONESHOT
	}
	_ = unix.EpollCtl(p.outer, unix.EPOLL_CTL_MOD, p.inner, &event) // changing an entry needs no resource
}

func (p *poller) wait() bool {
	p.waiting.Lock()
	defer p.waiting.Unlock()
	const forever = ^uintptr(0)
	for !p.closed {
		if n, _ := goruntime.Block(unix.SYS_EPOLL_PWAIT, uintptr(p.outer), uintptr(unsafe.Pointer(&p.woken)), 1, forever); n == 1 {
			return p.woken.Fd == 0
		}
	}
	return false
}

func (p *poller) close() {
	_, _ = unix.Write(p.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	p.waiting.Lock()
	defer p.waiting.Unlock()
	p.closed = true
	for _, fd := range []int{p.inner, p.outer, p.stop} {
		_ = unix.Close(fd)
	}
}
