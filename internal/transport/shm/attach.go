package shm

import (
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// An identity lets a peer check that it can attach to a rank. Across pid namespaces the pid may name a
// stranger, so the peer first reads the cookie through it.
type identity struct {
	pid             atomic.Int64 // stored last
	cookie, address uint64
	enrolled        atomic.Bool
	ancestors       ancestry // stored before enrolled
}

// An ancestry has the pids of a process's parent, its grandparent and so on, and then zeroes.
type ancestry [8]int32

// Enrol notes that the rank with an index has mapped the segment. Every rank that does so must, before any calls Open.
func (s *Segment) Enrol(index int) {
	s.entries[index].ancestors = ownAncestry()
	s.entries[index].enrolled.Store(true)
}

// Enrolled reports whether a rank has mapped the segment.
func (s *Segment) Enrolled(index int) bool { return s.entries[index].enrolled.Load() }

// commonAncestor returns the nearest process from which a rank and all others that have enrolled descend, or 0.
func (s *Segment) commonAncestor(index int) int32 {
	candidates := slices.Clone(s.entries[index].ancestors[:])
	for other := range s.entries {
		for s.Enrolled(other) && !slices.Contains(s.entries[other].ancestors[:], candidates[0]) {
			if candidates = candidates[1:]; len(candidates) == 0 {
				return 0
			}
		}
	}
	return candidates[0]
}

// What is known of attach to a member.
const (
	untried = iota
	allowed
	denied
)

// introduce lets the other members attach to this rank.
func (t *Transport) introduce() {
	t.cookie = rand.Uint64() | 1
	// With no such ancestor Yama may deny attach, and messages are then staged.
	if ptracer := t.commonAncestor(int(t.index)); ptracer != 0 && t.heap == nil {
		allowAttach(ptracer)
	}
	t.own.cookie, t.own.address = t.cookie, uint64(uintptr(unsafe.Pointer(&t.cookie)))
	t.own.pid.Store(int64(os.Getpid()))
}

// CanAttach reports whether this rank can read and write a peer's private memory. It needs no lock.
func (t *Transport) CanAttach(id peer.ID) bool {
	m := t.members.Get(id)
	if m == nil {
		return false
	}
	if e := &t.entries[m.index]; m.attach.Load() == untried && e.pid.Load() != 0 {
		var found uint64
		if t.Read(id, unsafe.Pointer(&found), uintptr(e.address), 8) == 0 && found == e.cookie {
			m.attach.CompareAndSwap(untried, allowed)
		} else {
			m.attach.Store(denied)
		}
	}
	return m.attach.Load() == allowed
}

// Read copies n bytes from a peer's private memory, and returns zero or why it could not. It needs no lock.
func (t *Transport) Read(id peer.ID, local unsafe.Pointer, remote uintptr, n int) syscall.Errno {
	return t.copy(false, id, local, remote, n)
}

// Write is Read in the other direction.
func (t *Transport) Write(id peer.ID, local unsafe.Pointer, remote uintptr, n int) syscall.Errno {
	return t.copy(true, id, local, remote, n)
}

func (t *Transport) copy(write bool, id peer.ID, local unsafe.Pointer, remote uintptr, n int) (errno syscall.Errno) {
	if id != t.id && t.heap == nil {
		m := t.members.Get(id)
		if errno = copyAcross(write, int(t.entries[m.index].pid.Load()), local, remote, n); errno != 0 {
			m.attach.Store(denied)
		}
		return errno
	}
	if id != t.id && t.options.Permit != nil {
		goruntime.Enter(func() {
			if t.options.Permit(write) != nil {
				errno = syscall.EPERM
			}
		})
	}
	if errno == 0 {
		copyWithin(write, local, remote, n)
	}
	return errno
}

// copyWithin is attach inside one process. The owner of the remote bytes keeps them alive, on the heap.
func copyWithin(write bool, local unsafe.Pointer, remote uintptr, n int) {
	to, from := local, *(*unsafe.Pointer)(unsafe.Pointer(&remote))
	if write {
		to, from = from, to
	}
	cacheline.Copy(unsafe.Slice((*byte)(to), n), unsafe.Slice((*byte)(from), n))
}
