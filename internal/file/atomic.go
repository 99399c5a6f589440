package file

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"golang.org/x/sys/unix"
)

// In atomic mode an access locks its bytes with fcntl, which also keeps it apart from those of other jobs.
// Some mounts refuse locks, and others grant them on each host by itself. There the ranks take tickets as well.
// An access takes disk.locked first, then a ticket, and then the kernel's lock.

// exclusion is how the ranks keep their atomic accesses apart. It is chosen once, before the first.
type exclusion struct {
	chosen         bool
	byLocks        bool
	issued, served engine.Counter // on rank 0, if there are tickets
}

// Atomic reports whether the file is in atomic mode.
func (f *File) Atomic() bool {
	o, _ := f.current()
	return o.atomic
}

// SetAtomic is collective. In atomic mode, accesses that overlap happen one after the other.
func (f *File) SetAtomic(atomic bool) error {
	return f.collectively(func(options) error {
		if err := f.agreeOn("atomicity", number(atomic), nil); err != nil {
			return err
		}
		if atomic && !f.exclusion.chosen && f.size > 1 && f.mode&ReadOnly == 0 {
			if err := f.chooseExclusion(); err != nil {
				return err
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.atomic = atomic
		return nil
	})
}

// chooseExclusion finds out whether locks suffice, and makes the tickets' counters if not. It is collective.
func (f *File) chooseExclusion() error {
	shared, err := f.locksAreShared()
	if err != nil || shared {
		f.exclusion = exclusion{chosen: shared, byLocks: shared}
		return err
	}
	counters := make([]int, 2)
	if f.rank == 0 {
		counters[0], counters[1] = int(f.engine.NewCounter()), int(f.engine.NewCounter())
	}
	err = f.broadcast(counters, nil)
	f.exclusion = exclusion{chosen: true, issued: engine.Counter(counters[0]), served: engine.Counter(counters[1])}
	return err
}

// pastAllData is an offset that no access reaches.
const pastAllData = 1 << 62

// locksAreShared is collective. It reports whether all ranks see a lock that rank 0 takes. The byte is
// picked at random, so that no rank mistakes another job's trial for this one.
func (f *File) locksAreShared() (bool, error) {
	trial := []int{pastAllData + rand.IntN(1<<40)}
	seen := []int{0}
	if f.rank == 0 && f.disk.setLock(tryLock, unix.F_WRLCK, trial[0], trial[0]+1) == nil {
		seen[0] = 1
		defer f.disk.unlock(trial[0], trial[0]+1)
	}
	if err := f.broadcast(trial, nil); err != nil {
		return false, err
	}
	if f.rank != 0 {
		holder := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(trial[0]), Len: 1}
		err := uninterrupted(func() error { return unix.FcntlFlock(f.disk.file.Fd(), testLock, &holder) })
		seen[0] = number(err == nil && holder.Type != unix.F_UNLCK)
	}
	err := f.team.Allreduce(coll.InPlace(), datatype.Values(seen), minimum)
	return err == nil && seen[0] == 1, err
}

// exclusively runs an access to some bytes while no atomic access that conflicts with it does.
func (f *File) exclusively(write bool, from, to int, access func()) (err error) {
	d, x := f.disk, f.exclusion
	d.locked.Lock()
	defer d.locked.Unlock()
	if x.issued != 0 {
		if err := f.awaitTicket(); err != nil {
			return err
		}
		defer func() { _, err = f.addOnRankZero(x.served, 1) }()
	}
	if err := d.lock(write, from, to); err == nil {
		defer d.unlock(from, to)
	} else if x.byLocks {
		return fault.New(fault.IO, "locking %s for atomic mode: %w", d.file.Name(), err)
	}
	access()
	return nil
}

// A rank that waits asks again after a pause, which doubles.
const (
	firstPause   = 50 * time.Microsecond
	longestPause = 100 * time.Millisecond
)

// awaitTicket returns when it is this rank's turn. The ranks at the back of the queue ask least often.
func (f *File) awaitTicket() error {
	ticket, err := f.addOnRankZero(f.exclusion.issued, 1)
	for pause, before := firstPause, 0; err == nil; pause = min(2*pause, longestPause) {
		var served int
		if served, err = f.addOnRankZero(f.exclusion.served, 0); served == ticket {
			break
		}
		if served != before {
			pause, before = firstPause, served
		}
		time.Sleep(min(time.Duration(ticket-served)*pause, longestPause))
	}
	return err
}

// lock needs d.locked. It waits until no other descriptor has a lock that conflicts. The kernel drops it if the rank dies.
func (d *disk) lock(write bool, from, to int) error {
	kind := int16(unix.F_RDLCK)
	if write {
		kind = unix.F_WRLCK
	}
	if d.system != bypassable {
		return d.setLock(waitForLock, kind, from, to)
	}
	// Left to wait by itself, an NFS client may ask again only after 1 to 30 s.
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err := d.setLock(tryLock, kind, from, to); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		time.Sleep(pause)
	}
}

// unlock has no error to report. A write that fails as it is flushed shows in sync or close.
func (d *disk) unlock(from, to int) { _ = d.setLock(tryLock, unix.F_UNLCK, from, to) }

func (d *disk) setLock(command int, kind int16, from, to int) error {
	return uninterrupted(func() error {
		return unix.FcntlFlock(d.file.Fd(), command, &unix.Flock_t{Type: kind, Start: int64(from), Len: int64(to - from)})
	})
}
