package rma

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// The target itself, a rank on its host and ranks on other hosts all add to the same words, singly and as arrays.
func TestAccumulatesAreAtomicWhateverTheRoute(t *testing.T) {
	const n, turns, goroutines = 3000, 30, 2
	everywhere(t, n, func(world *comm.Comm, w *Window, part []int64) {
		ones, e := slices.Repeat([]int64{1}, n), world.Engine()
		check(w.LockAll(false))
		var all sync.WaitGroup
		for range goroutines {
			all.Go(func() {
				must(w.Accumulate(words(ones), run(0, 0, n), onWords(op.Sum), false))
				old, next := make([]int64, 1), make([]int64, 2)
				for range turns {
					must(e.Wait(must(w.GetAccumulate(words(ones[:1]), words(old), run(0, 0, 1), onWords(op.Sum), true))))
					for swapped := false; !swapped; swapped = old[0] == next[1] {
						next[0], next[1] = old[0]+1, old[0]
						must(w.CompareAndSwap(words(next[:1]).Base, words(next[1:]).Base, words(old).Base, 8, 0, 0, false))
						check(w.Flush(0, true))
					}
				}
			})
		}
		all.Wait()
		check(w.UnlockAll())
		if barrier(world); w.rank == 0 {
			require(part[0] == ranks*goroutines*(2*turns+1), "the first word is %d", part[0])
			require(slices.Min(part[1:]) == ranks*goroutines && slices.Max(part[1:]) == ranks*goroutines, "an array lost an addition")
		}
	})
}

// One element takes a shorter path than an array, and must get the same bits: also for NaNs, and when the result
// overwrites the operand.
func TestOneElementGetsWhatAnArrayGets(t *testing.T) {
	values := []uint64{
		0, 1, 0x7f, ^uint64(0), 0x0123456789abcdef,
		math.Float64bits(1.5), math.Float64bits(math.Inf(1)), math.Float64bits(math.Inf(-1)), 0x7ff0000000000123, 0xfff8000000000456,
		uint64(math.Float32bits(1.5)), 0x7f800000, 0xff800000, 0x7f800123, 0xffc00456,
	}
	scalars := []datatype.Scalar{
		{Kind: datatype.Signed, Size: 1}, {Kind: datatype.Unsigned, Size: 2}, {Kind: datatype.Signed, Size: 4}, {Kind: datatype.Signed, Size: 8},
		{Kind: datatype.Float, Size: 4}, {Kind: datatype.Float, Size: 8},
	}
	var s syncState
	for _, scalar := range scalars {
		for _, code := range []op.Code{op.Sum, op.Max, op.Replace, op.NoOp} {
			o := must(NewOperation(code, scalar, datatype.Scalar{}, nil))
			for i := range len(values) * len(values) {
				target, operand := values[i/len(values)], values[i%len(values)]
				want, left, wantOld := target, operand, operand
				o.combine(bytesAt(unsafe.Pointer(&want), o.size), bytesAt(unsafe.Pointer(&left), o.size), bytesAt(unsafe.Pointer(&wantOld), o.size))
				o.applyToElement(&s, unsafe.Pointer(&target), unsafe.Pointer(&operand), unsafe.Pointer(&operand))
				if target != want || operand != wantOld {
					t.Errorf("operation %d of %#x on %v left %#x and fetched %#x, want %#x and %#x", code, left, scalar, target, operand, want, wantOld)
				}
			}
		}
	}
}

func TestOnlyTheTargetsInUseGetChannels(t *testing.T) {
	fourHosts.run(t, func(world *comm.Comm) {
		w, part := open(world, Allocated, 1)
		check(w.Fence(false))
		must(w.Put(words([]int64{7}), run(w.rank^1, 0, 1), false))
		check(w.Fence(true))
		ch := w.channels.Load()
		require(part[0] == 7 && ch.rank == w.rank^1 && ch.next == nil, "the part is %v, and the channels start with rank %d", part, ch.rank)
		check(w.Free())
	})
}

// A writer changes two words one after the other, so a reader that gets in between sees them differ.
func TestLocksExclude(t *testing.T) {
	const turns = 40
	everywhere(t, 2, func(world *comm.Comm, w *Window, part []int64) {
		pair := make([]int64, 2)
		read := func(rank int) {
			must(w.Get(words(pair), run(rank, 0, 2), false))
			check(w.Flush(rank, false))
			require(pair[0] == pair[1], "rank %d had %v under a lock", rank, pair)
		}
		for turn := range turns {
			rank := turn % 2 * 2
			check(w.Lock(rank, true, false))
			read(rank)
			for i := range pair {
				pair[i]++
				must(w.Put(words(pair[i:][:1]), run(rank, i, 1), false))
				check(w.Flush(rank, false))
			}
			check(w.Unlock(rank))
			if (turn+w.rank)%3 == 0 {
				check(w.LockAll(false))
				read(0)
				read(2)
				check(w.UnlockAll())
			} else {
				check(w.Lock(rank, false, false))
				read(rank)
				check(w.Unlock(rank))
			}
		}
		barrier(world)
		require(w.rank%2 == 1 || part[0] == ranks*turns/2, "the count is %d", part[0])
	})
}

func TestTicketsPassTheirOverflow(t *testing.T) {
	const start = 1<<32 - 2
	var c syncState
	c.tickets.Store(start<<32 | start)
	c.releases.Store(start)
	c.exclusiveReleases.Store(start)
	kinds := []epoch{exclusiveLock, sharedLock, sharedLock, exclusiveLock, exclusiveLock, sharedLock}
	var tickets []ticket
	for _, kind := range kinds {
		ticket, _ := c.takeTicket(kind, false)
		tickets = append(tickets, ticket)
	}
	if _, taken := c.takeTicket(sharedLock, true); taken {
		t.Error("a try jumped the queue")
	}
	for i, admitted := range []int{1, 3, 3, 4, 5, 6} {
		for k := i; k < len(tickets); k++ {
			if tickets[k].due() != (k < admitted) {
				t.Errorf("after %d releases, ticket %d is due: %v", i, k, tickets[k].due())
			}
		}
		if waiting := c.release(kinds[i]); waiting != (i < len(kinds)-1) {
			t.Errorf("release %d found somebody waiting: %v", i, waiting)
		}
	}
}

// The target makes no call until the origins are done, and its helper also hands the lock from one to the next.
func TestAFloodReachesATargetThatComputes(t *testing.T) {
	const n, puts = 20_000, 2000
	for _, s := range []setup{twoHosts, fourHosts, setups[3]} {
		t.Run(s.name, func(t *testing.T) {
			var origins sync.WaitGroup
			origins.Add(ranks - 1)
			s.run(t, func(world *comm.Comm) {
				w, part := open(world, Created, n)
				if w.rank == 0 {
					origins.Wait()
				} else {
					defer func() { check(w.Free()) }()
					defer origins.Done()
					flood(w, n, puts)
					return
				}
				check(w.Lock(0, true, false))
				require(part[n-1] == 4*(ranks-1) && part[0] == (ranks-1)*(puts+4), "the ends are %d and %d", part[0], part[n-1])
				check(w.Unlock(0))
				check(w.dispatcher.port.Enter())
				held := w.dispatcher.peakDeferredBytes
				w.dispatcher.port.Leave(false)
				require(held < maxReplyBytes+w.maxPayload, "one origin made the target hold %d bytes", held)
				check(w.Free())
			})
		})
	}
}

func flood(w *Window, n, puts int) {
	ones := slices.Repeat([]int64{1}, n)
	check(w.Lock(0, true, false))
	for range 4 {
		must(w.GetAccumulate(words(ones), words(make([]int64, n)), run(0, 0, n), onWords(op.Sum), false))
	}
	for range puts {
		must(w.Accumulate(words(ones[:1]), run(0, 0, 1), onWords(op.Sum), false))
	}
	check(w.Unlock(0))
	check(w.dispatcher.port.Enter())
	queued := len(w.targets[0].channel.Load().queue.ring)
	w.dispatcher.port.Leave(false)
	require(queued <= 2*maxQueued, "the origin made room for %d operations", queued)
}

func refused(err error, class fault.Class, numbers string) {
	require(errors.Is(err, class) && strings.Contains(err.Error(), numbers), "got %v, want %q with %q", err, class, numbers)
}

func errorOf[T any](_ T, err error) error { return err }

func TestAccessOutsideThePartIsRefused(t *testing.T) {
	backwards := must(must(datatype.Vector(2, 1, -3, word)).Place(1))
	everywhere(t, 10, func(world *comm.Comm, w *Window, part []int64) {
		buf, other := []int64{7, 7}, (w.rank+1)%ranks
		check(w.LockAll(false))
		if w.flavor == Dynamic {
			must(w.Put(words(buf), run(other, 9, 2), false))
			refused(w.Flush(other, false), fault.Range, "8 bytes at displacement 10")
			refused(errorOf(world.Engine().Wait(must(w.Get(words(buf), Where{other, 2, backwards}, true)))), fault.Range, "displacement -1")
		} else {
			refused(errorOf(w.Put(words(buf), run(other, 9, 2), false)), fault.Range, "bytes 72 to 87 of rank")
			refused(errorOf(w.Get(words(buf), Where{other, 2, backwards}, true)), fault.Range, "bytes -8 to 23")
			refused(errorOf(w.Put(words(buf), run(other, -1, 2), false)), fault.Displacement, "-1")
		}
		refused(errorOf(w.Accumulate(words(buf), run(other, 1<<61, 2), onWords(op.Sum), false)), fault.Range, "2305843009213693952")
		refused(errorOf(w.Put(words(buf), run(other, -1<<63, 2), false)), map[bool]fault.Class{true: fault.Range, false: fault.Displacement}[w.flavor == Dynamic], "")
		refused(errorOf(w.Put(words(buf), run(other, 0, 1), false)), fault.Truncate, "16 bytes")
		refused(errorOf(w.Put(words(buf), run(ranks, 0, 2), false)), fault.Rank, "0 to 3")
		check(w.UnlockAll())
		barrier(world)
		require(slices.Max(part) == 0 && buf[0] == 7 && buf[1] == 7, "a refused access left %v and %v", part, buf)
	})
}

func TestDetachedMemoryIsLeftAlone(t *testing.T) {
	twoHosts.run(t, func(world *comm.Comm) {
		w, part := open(world, Dynamic, 10)
		check(w.Attach(unsafe.Pointer(&part[1]), 16, 8)) // within the first region
		check(w.Detach(0))
		refused(w.Detach(0), fault.Argument, "0x0")
		check(w.Fence(false))
		for index := range 10 {
			must(w.Put(words([]int64{1}), run((w.rank+1)%ranks, index, 1), false))
		}
		refused(w.Fence(true), fault.Range, "displacement 0")
		require(slices.Equal(part, []int64{0, 1, 1, 0, 0, 1, 1, 1, 1, 1}), "the part is %v", part)
		check(w.Free())
	})
}

func TestCallsOutsideTheirEpochsAreRefused(t *testing.T) {
	twoHosts.run(t, func(world *comm.Comm) {
		w, _ := open(world, Allocated, 4)
		get := func(rank int) error { return errorOf(w.Get(words(make([]int64, 2)), run(rank, 1, 2), false)) }
		wrong := func(errs ...error) {
			for _, err := range errs {
				refused(err, fault.Epoch, "rank")
			}
		}
		refused(get(2), fault.Epoch, "on rank 2, for 16 bytes at displacement 1")
		wrong(w.Unlock(1), w.UnlockAll(), w.Flush(1, false), w.FlushAll(true), w.Complete(), w.Wait(), errorOf(w.Test()))
		check(w.Lock(1, false, false))
		wrong(get(0), w.Lock(1, false, false), w.LockAll(false), w.UnlockAll(), w.Fence(false), w.Start(w.group, false), w.Free())
		check(w.Unlock(1))
		check(w.Fence(false))
		check(get(1))
		wrong(w.Lock(1, false, false), w.Start(w.group, false))
		check(w.Fence(true))
		check(w.Post(w.group))
		wrong(get(1), w.Post(w.group), w.Fence(false))
		check(w.Start(w.group, false))
		wrong(w.Start(w.group, false), w.Lock(0, true, false), w.Unlock(0))
		check(w.Complete())
		check(w.Wait())
		check(w.Free())
		for _, err := range []error{get(0), w.Fence(false), w.Lock(0, true, false), w.Sync(), w.Free()} {
			refused(err, fault.Window, "freed")
		}
	})
}

func TestSharedPartsAreAdjacentAndAligned(t *testing.T) {
	const alignment = 1 << 16
	oneHost.run(t, func(world *comm.Comm) {
		for _, scattered := range []bool{false, true} {
			w := must(New(world, Config{Flavor: Shared, Size: 3 * world.Rank(), Unit: 1, Alignment: alignment, Scattered: scattered}))
			var next uintptr
			for rank := range ranks {
				base, size, _, err := w.Query(rank)
				check(err)
				if rank == 0 || scattered {
					next = uintptr(base) &^ (alignment - 1)
				}
				require(uintptr(base) == next && size == 3*rank, "rank %d has %d bytes at %p, not %#x", rank, size, base, next)
				next += uintptr(size)
			}
			check(w.Free())
		}
	})
}

func TestCreationFailsOnEveryRankOrNone(t *testing.T) {
	twoHosts.run(t, func(world *comm.Comm) {
		refused(errorOf(New(world, Config{Flavor: Shared, Size: 8, Unit: 1})), fault.Shared, "hosts")
		refused(errorOf(New(world, Config{Flavor: Allocated, Size: world.Rank() / 3 << 46, Unit: 1})), fault.NoMemory, "")
		refused(errorOf(New(world, Config{Flavor: Flavor(world.Rank() % 2), Unit: 1})), fault.Mismatch, "flavor")
		w, _ := open(world, Allocated, 1)
		check(w.Free())
	})
}
