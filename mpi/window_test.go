package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

func ExampleWin() {
	mpi.Run(func(world *mpi.Comm) error {
		win, err := mpi.WinAllocate[float64](world, 3)
		if err != nil {
			return err
		}
		right := (world.Rank() + 1) % world.Size()
		if err := errors.Join(win.Fence(), win.Put([]float64{1.5, 2.5}, right, 1), win.Fence()); err != nil {
			return err
		}
		fmt.Println(win.Local())
		return win.Free()
	})
	// Output: [0 1.5 2.5]
}

// eachWindow runs main on three ranks, with windows of n elements that are mapped, attached and served.
func eachWindow[T any](t *testing.T, n int, main func(world *mpi.Comm, win *mpi.Win[T]) error) {
	for _, transports := range []string{"shm,tcp", "tcp"} {
		t.Setenv("SLUICE_TRANSPORTS", transports)
		mpitest.Run(t, 3, func(world *mpi.Comm) error {
			allocated, err := mpi.WinAllocate[T](world, n)
			created, createErr := mpi.WinCreate(world, make([]T, n))
			if err := cmp.Or(err, createErr); err != nil {
				return err
			}
			for _, win := range []*mpi.Win[T]{allocated, created} {
				if err := main(world, win); err != nil {
					return err
				}
				if err := win.Free(); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestWindowMovesSlicesAndViews(t *testing.T) {
	eachWindow(t, 8, func(world *mpi.Comm, win *mpi.Win[int16]) error {
		right, got, column := (world.Rank()+1)%3, make([]int16, 8), make([]int16, 4)
		next, err := world.Group().Incl(right)
		previous, groupErr := world.Group().Incl((world.Rank() + 2) % 3)
		err = errors.Join(err, groupErr,
			win.Post(previous), win.Start(next),
			win.Put([]int16{1, 2}, right, 0), win.PutView(mpi.Strided([]int16{3, 0, 4, 0, 5, 0, 6}, 4, 1, 2), right, 3, 2, 3),
			win.Complete(), win.Wait(),
			world.Barrier(), win.LockShared(right),
			errorOf(win.Rget(got, right, 0).Wait()), win.GetView(mpi.Strided(column, 2, 1, 3), right, 1, 1, 6),
			win.Unlock(right))
		if want := []int16{1, 2, 0, 3, 4, 0, 5, 6}; !slices.Equal(got, want) || !slices.Equal(win.Local(), want) || !slices.Equal(column, []int16{2, 0, 0, 6}) {
			t.Errorf("got %v and %v, and the part is %v", got, column, win.Local())
		}
		return err
	})
}

func TestWindowRequestsAndFlushesCompleteAccesses(t *testing.T) {
	eachWindow(t, 4, func(world *mpi.Comm, win *mpi.Win[int]) error {
		right, reused := (world.Rank()+1)%3, []int{1}
		err := errors.Join(win.LockAll(), errorOf(win.Rput(reused, right, 0).Wait()))
		reused[0] = 2
		err = errors.Join(err, errorOf(win.Raccumulate(reused, 0, 1, mpi.WinSum).Wait()))
		reused[0] = 3
		err = errors.Join(err, win.Put(reused, right, 2), win.FlushLocal(right))
		reused[0] = 4
		err = errors.Join(err, win.Put(reused, right, 3), win.FlushLocalAll())
		reused[0] = 5
		err = errors.Join(err, win.FlushAll(), world.Barrier(), win.Sync())
		want := []int{1, 0, 3, 4}
		if world.Rank() == 0 {
			want[1] = 6
		}
		if !slices.Equal(win.Local(), want) {
			t.Errorf("rank %d has %v, want %v", world.Rank(), win.Local(), want)
		}
		return errors.Join(err, win.UnlockAll())
	})
}

func TestWindowTestEndsAnExposure(t *testing.T) {
	eachWindow(t, 3, func(world *mpi.Comm, win *mpi.Win[int]) error {
		all := world.Group()
		err := errors.Join(win.Post(all), win.Start(all))
		if done, _ := win.Test(); done {
			t.Error("the exposure ended before this rank's access")
		}
		for rank := range world.Size() {
			err = errors.Join(err, win.Put([]int{world.Rank() + 1}, rank, world.Rank()))
		}
		err = errors.Join(err, win.Complete())
		for done := false; !done && err == nil; {
			done, err = win.Test()
		}
		if !slices.Equal(win.Local(), []int{1, 2, 3}) {
			t.Errorf("rank %d has %v", world.Rank(), win.Local())
		}
		return err
	})
}

func TestWindowOperationsFollowTheElementType(t *testing.T) {
	type celsius float32
	eachWindow(t, 2, func(world *mpi.Comm, win *mpi.Win[celsius]) error {
		own := []celsius{celsius(world.Rank()) - 1.5}
		err := errors.Join(win.Fence(), win.Accumulate(own, 0, 0, mpi.WinSum), win.Accumulate(own, 0, 1, mpi.WinMin), win.Fence())
		got := make([]celsius, 2)
		if err = errors.Join(err, win.GetAccumulate(nil, got, 0, 0, mpi.WinNoOp), win.Fence()); got[0] != -1.5 || got[1] != -1.5 {
			t.Errorf("the sum and the least are %v", got)
		}
		if err := win.Accumulate(own, 0, 0, mpi.WinBand); !errors.Is(err, mpi.ErrOp) {
			t.Errorf("a bitwise and of floats gave %v", err)
		}
		return err
	})
	type owner struct{ Rank, Turn int32 }
	eachWindow(t, 1, func(world *mpi.Comm, win *mpi.Win[owner]) error {
		err := win.LockAll()
		old, swapErr := win.CompareAndSwap(owner{}, owner{int32(world.Rank()), 1}, 2, 0)
		now, fetchErr := win.FetchAndOp(owner{}, 2, 0, mpi.WinNoOp)
		if won := now.Rank == int32(world.Rank()); now.Turn != 1 || won != (old == owner{}) || !won && old != now {
			t.Errorf("rank %d found %v and then %v", world.Rank(), old, now)
		}
		return errors.Join(err, swapErr, fetchErr, win.UnlockAll())
	})
}

func TestWindowErrorsHaveClasses(t *testing.T) {
	eachWindow(t, 4, func(world *mpi.Comm, win *mpi.Win[int]) error {
		var none *mpi.Win[int]
		two := make([]int, 2)
		early := win.Put(two, 1, 0)
		err := win.LockAll()
		for i, wrong := range [][2]error{
			{early, mpi.ErrEpoch},
			{win.Put(two, 1, 3), mpi.ErrRange},
			{win.Get(two, 1, -1), mpi.ErrRange},
			{win.Get(two, 1, 1<<61), mpi.ErrRange},
			{win.PutView(mpi.Strided(two, 1, 2, 2), 1, 0, 1, 4), mpi.ErrRange},
			{win.PutView(mpi.Strided(two, 1, 2, 2), 1, 0, 3, 3), mpi.ErrCount},
			{win.PutView(mpi.Strided([]byte{1}, 1, 1, 1), 1, 0, 1, 1), mpi.ErrType},
			{errorOf(win.FetchAndOp(1, 1, 4, mpi.WinSum)), mpi.ErrRange},
			{errorOf(win.FetchAndOp(1, 1, 0, 99)), mpi.ErrOp},
			{errorOf(win.CompareAndSwap(0, 1, 3, 0)), mpi.ErrRank},
			{win.GetAccumulate(two[:1], two, 1, 0, mpi.WinSum), mpi.ErrCount},
			{errorOf(win.Attach(two)), mpi.ErrWindow},
			{none.Put(two, 0, 0), mpi.ErrWindow},
			{none.Fence(), mpi.ErrWindow},
			{errorOf(mpi.WinAllocate[*int](world, 1)), mpi.ErrType},
			{errorOf(mpi.WinAllocate[int](world, -1)), mpi.ErrCount},
			{errorOf(mpi.WinAllocate[int](world, 1<<50)), mpi.ErrMemory},
			{win.Put(two, mpi.ProcNull, 99), nil},
		} {
			if !errors.Is(wrong[0], wrong[1]) {
				t.Errorf("call %d gave %v, want %v", i, wrong[0], wrong[1])
			}
		}
		if part := none.Local(); part != nil {
			t.Errorf("a nil window has the part %v", part)
		}
		return errors.Join(err, win.UnlockAll())
	})
}

func TestDynamicWindowHasWhatIsAttached(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		win, err := mpi.WinCreateDynamic[[3]byte](world)
		if err != nil {
			return err
		}
		first, second, other := make([][3]byte, 2), make([][3]byte, 2), 1-world.Rank()
		at, err := win.Attach(first) // the same on both ranks
		next, attachErr := win.Attach(second)
		err = errors.Join(err, attachErr, win.Fence(), win.Put([][3]byte{{1, 2, 3}}, other, next+1), win.Fence(), win.Detach(next), win.Fence())
		for _, index := range []int{at + 1, next} {
			if err := errors.Join(win.Put(make([][3]byte, 2), other, index), win.Fence()); !errors.Is(err, mpi.ErrRange) {
				t.Errorf("a put at %d gave %v", index, err)
			}
		}
		if second[1] != [3]byte{1, 2, 3} {
			t.Errorf("the slice is %v", second)
		}
		return errors.Join(err, win.Free())
	})
}

func TestSharedWindowIsPlainMemoryAndAllocatesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		win, err := mpi.WinAllocateShared[int](world, 1+world.Rank())
		if err != nil {
			return err
		}
		theirs, err := win.Shared(1 - world.Rank())
		theirs[0] = 10 + world.Rank()
		if err = errors.Join(err, win.Fence()); len(theirs) != 2-world.Rank() || win.Local()[0] != 11-world.Rank() {
			t.Errorf("rank %d has %v, and sees %d elements", world.Rank(), win.Local(), len(theirs))
		}
		return errors.Join(err, win.Free())
	})
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		win, err := mpi.WinAllocate[int](world, 2)
		two := make([]int, 2)
		if n := testing.AllocsPerRun(100, func() {
			err = cmp.Or(err, win.Lock(0), win.Put(two, 0, 0), win.Flush(0), win.Get(two, 0, 0), win.Accumulate(two, 0, 0, mpi.WinMax),
				errorOf(win.FetchAndOp(1, 0, 0, mpi.WinSum)), errorOf(win.CompareAndSwap(1, 2, 0, 1)), win.Unlock(0))
		}); n > 0 {
			t.Errorf("an epoch made %v allocations", n)
		}
		return errors.Join(err, win.Free())
	})
}
