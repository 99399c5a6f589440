package ofi

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A waiter sleeps on the provider's descriptor while that is watched, and always on an eventfd of its own.
type waiter struct {
	set, eventfd, descriptor int
	woken                    unix.EpollEvent
	closing                  atomic.Bool
	using                    sync.RWMutex // so that no descriptor is closed under a call
}

func newWaiter(descriptor int) (*waiter, error) {
	w := &waiter{descriptor: descriptor}
	var errs [4]error
	w.set, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	w.eventfd, errs[1] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	// On the edge, each write wakes once, and the eventfd need never be read.
	errs[2] = unix.EpollCtl(w.set, unix.EPOLL_CTL_ADD, w.eventfd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
	if descriptor >= 0 {
		errs[3] = unix.EpollCtl(w.set, unix.EPOLL_CTL_ADD, descriptor, &unix.EpollEvent{})
	}
	return w, errors.Join(errs[:]...)
}

func (w *waiter) watch(on bool) {
	var event unix.EpollEvent
	if on {
		event.Events = unix.EPOLLIN | unix.EPOLLONESHOT
	}
	if w.descriptor >= 0 {
		_ = unix.EpollCtl(w.set, unix.EPOLL_CTL_MOD, w.descriptor, &event) // changing an entry needs no resource
	}
}

// wake is safe from any goroutine.
func (w *waiter) wake() {
	w.using.RLock()
	defer w.using.RUnlock()
	if !w.closing.Load() {
		w.ring()
	}
}

func (w *waiter) ring() { _, _ = unix.Write(w.eventfd, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

func (w *waiter) wait(limit time.Duration) (woken, open bool) {
	w.using.RLock()
	defer w.using.RUnlock()
	if w.closing.Load() {
		return false, false
	}
	n, _ := goruntime.Block(unix.SYS_EPOLL_PWAIT, uintptr(w.set), uintptr(unsafe.Pointer(&w.woken)), 1, uintptr(limit.Milliseconds()))
	return n == 1, !w.closing.Load()
}

func (w *waiter) close() {
	w.closing.Store(true)
	w.ring()
	w.using.Lock()
	defer w.using.Unlock()
	_, _ = unix.Close(w.set), unix.Close(w.eventfd)
}
