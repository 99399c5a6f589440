package file

import (
	"cmp"
	"io"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Position returns the individual pointer, in etypes.
func (f *File) Position() (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.position / f.view.unit, f.mode.allowsSeeking()
}

// Seek moves the individual pointer, and returns where it then stands. Whence is as for io.Seeker.
func (f *File) Seek(offset, whence int) (int, error) {
	o, err := f.current()
	if err != nil {
		return 0, err
	}
	origin, err := f.origin(o.view, whence)
	if err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	position, err := o.view.seekTarget(origin, f.position, offset)
	if err != nil {
		return 0, err
	}
	f.position = position
	return position / o.view.unit, nil
}

// fromPointer is the origin of a relative seek.
const fromPointer = -1

// origin returns the position from which a seek counts.
func (f *File) origin(v *view, whence int) (int, error) {
	if err := f.mode.allowsSeeking(); err != nil {
		return 0, err
	}
	switch whence {
	case io.SeekStart:
		return 0, nil
	case io.SeekCurrent:
		return fromPointer, nil
	case io.SeekEnd:
		size, err := f.disk.size()
		limit := v.limit
		if v.Filetype.Extent() == 0 {
			limit = v.Filetype.Size()
		}
		return v.roundUp(v.Before(size, 0, limit)), err
	}
	return 0, fault.New(fault.Argument, "a seek counts from the start, the pointer or the end")
}

func (v *view) seekTarget(origin, pointer, offset int) (int, error) {
	if origin == fromPointer {
		origin = pointer
	}
	return v.positionOf(origin/v.unit + min(offset, datatype.MaxBytes+1))
}

// advanceShared returns the shared pointer's position before it moved.
func (f *File) advanceShared(n int) (int, error) { return f.addOnRankZero(f.shared, n) }

// moveShared is collective, and follows a call that waited for all ranks. It returns the previous position.
func (f *File) moveShared(to func(previous int) (int, error)) (previous int, err error) {
	if f.rank == 0 {
		var next int
		if previous, err = f.advanceShared(0); err == nil {
			next, err = to(previous)
		}
		if err == nil {
			_, err = f.advanceShared(next - previous)
		}
	}
	message := []int{previous}
	err = f.broadcast(message, err)
	return message[0], err
}

// SharedPosition returns the shared pointer, in etypes.
func (f *File) SharedPosition() (int, error) {
	o, err := f.current()
	if err != nil {
		return 0, err
	}
	position, err := f.advanceShared(0)
	return position / o.view.unit, err
}

// SeekShared is collective.
func (f *File) SeekShared(offset, whence int) error {
	return f.collectively(func(o options) error {
		if err := cmp.Or(f.agreeOn("offset", offset, nil), f.agreeOn("whence", whence, nil)); err != nil {
			return err
		}
		_, err := f.moveShared(func(previous int) (int, error) {
			origin, err := f.origin(o.view, whence)
			if err != nil {
				return 0, err
			}
			return o.view.seekTarget(origin, previous, offset)
		})
		return err
	})
}

// advanceSharedInOrder is collective. It gives each rank n bytes at the shared pointer, in the order of ranks.
func (f *File) advanceSharedInOrder(n int) (position int, err error) {
	sizes := make([]int, f.size)
	sizes[f.rank] = n
	if err := f.run(coll.Allgather(coll.InPlace(), datatype.Values(sizes))); err != nil {
		return 0, err
	}
	total := 0
	for rank, size := range sizes {
		if rank == f.rank {
			position = total
		}
		total += size
	}
	// One step, since other goroutines may be using the pointer.
	first := []int{0}
	if f.rank == 0 {
		first[0], err = f.advanceShared(total)
	}
	err = f.broadcast(first, err)
	return first[0] + position, err
}
