package shm

import (
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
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

// Enrol notes that a rank has mapped the segment. Every rank that does so must, before any calls Open.
func (s *Segment) Enrol(rank int) {
	s.entries[rank].ancestors = ownAncestry()
	s.entries[rank].enrolled.Store(true)
}

// Enrolled reports whether a rank has mapped the segment.
func (s *Segment) Enrolled(rank int) bool { return s.entries[rank].enrolled.Load() }

// commonAncestor returns the nearest process from which rank and all others that have enrolled descend, or 0.
func (s *Segment) commonAncestor(rank int) int32 {
	candidates := slices.Clone(s.entries[rank].ancestors[:])
	for other := range s.entries {
		for s.Enrolled(other) && !slices.Contains(s.entries[other].ancestors[:], candidates[0]) {
			if candidates = candidates[1:]; len(candidates) == 0 {
				return 0
			}
		}
	}
	return candidates[0]
}

type attacher struct {
	cookie   uint64
	verdicts []atomic.Uint32
	permit   func(write bool) error
}

const (
	untried = iota
	allowed
	denied
)

func (t *Transport) introduce() {
	t.verdicts = make([]atomic.Uint32, t.config.Ranks)
	t.cookie = rand.Uint64() | 1
	// With no such ancestor Yama may deny attach, and messages are then staged.
	if ptracer := t.commonAncestor(int(t.rank)); ptracer != 0 {
		t.allowAttach(ptracer)
	}
	t.own.cookie, t.own.address = t.cookie, uint64(uintptr(unsafe.Pointer(&t.cookie)))
	t.own.pid.Store(int64(os.Getpid()))
}

// CanAttach implements transport.Host.
func (t *Transport) CanAttach(jobRank int32) bool {
	p := t.byJobRank[jobRank]
	if p == nil {
		return false
	}
	verdict := &t.verdicts[p.rank]
	if e := p.entry; verdict.Load() == untried && e.pid.Load() != 0 {
		found := new(uint64)
		if t.Read(jobRank, unsafe.Pointer(found), uintptr(e.address), 8) == nil && *found == e.cookie {
			verdict.CompareAndSwap(untried, allowed)
		} else {
			verdict.Store(denied)
		}
	}
	return verdict.Load() == allowed
}

// Read implements transport.Host.
func (t *Transport) Read(jobRank int32, local unsafe.Pointer, remote uintptr, n int) error {
	return t.copy(false, t.byJobRank[jobRank].rank, local, remote, n)
}

// Write implements transport.Host.
func (t *Transport) Write(jobRank int32, local unsafe.Pointer, remote uintptr, n int) error {
	return t.copy(true, t.byJobRank[jobRank].rank, local, remote, n)
}

func (t *Transport) copy(write bool, rank int32, local unsafe.Pointer, remote uintptr, n int) error {
	if rank == t.rank {
		copyWithin(write, local, remote, n)
		return nil
	}
	if t.permit != nil {
		if err := t.permit(write); err != nil {
			return err
		}
	}
	err := t.attach(write, int(t.entries[rank].pid.Load()), local, remote, n)
	if err != nil {
		t.verdicts[rank].Store(denied)
	}
	return err
}

// copyWithin is attach inside one process. The owner of the remote bytes keeps them alive, on the heap.
func copyWithin(write bool, local unsafe.Pointer, remote uintptr, n int) {
	to, from := local, *(*unsafe.Pointer)(unsafe.Pointer(&remote))
	if write {
		to, from = from, to
	}
	cacheline.Copy(unsafe.Slice((*byte)(to), n), unsafe.Slice((*byte)(from), n))
}
