package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rank) sendTag(tag int) {
	must(0, r.Send(r.world, datatype.Buffer{}, 1-r.Rank(), tag, Standard))
}

// A foreignList is an array of handles as C has them.
type foreignList []uint32

const foreignNull, foreignBits = 7, 3 << 30

func (f foreignList) list() *List {
	return &List{Base: unsafe.Pointer(&f[0]), Len: len(f), Stride: 4, Null: foreignNull, Bits: foreignBits}
}

func (r rank) postTags(n int) (f foreignList) {
	for tag := range n {
		f = append(f, foreignBits|must(r.Irecv(r.world, datatype.Buffer{}, 1, tag)).Index())
	}
	return f
}

func (r rank) complete(f foreignList, i int) (tag int) {
	status := must(r.Wait(r.Lookup(f[i] ^ foreignBits)))
	f[i] = foreignNull
	return status.Tag
}

func (r rank) readFrames() {
	r.core.Lock()
	for r.core.Step() {
	}
	r.core.Leave()
}

func TestCompletingALongListReadsEachEntryAFewTimes(t *testing.T) {
	const n = 10_000
	forward := make([]int, n)
	for i := range forward {
		forward[i] = i
	}
	reverse := slices.Clone(forward)
	slices.Reverse(reverse)
	for name, order := range map[string][]int{"forward": forward, "reverse": reverse, "shuffled": rand.New(rand.NewPCG(1, 1)).Perm(n)} {
		for _, compacts := range []bool{false, true} {
			r := pair(t, params.Default(), nil)
			f := r[0].postTags(n)
			for _, tag := range order {
				// Another list's request finishes too, and stays.
				must(r[0].Irecv(r[0].world, datatype.Buffer{}, 1, n))
				if must(r[0].AllFinished(f.list())) {
					t.Fatalf("%s: all have finished before tag %d is sent", name, tag)
				}
				r[0].core.Lock()
				r[0].core.Requests.Survey(f.list())
				r[0].core.Unlock()
				r[1].sendTag(n)
				r[1].sendTag(tag)
				r[0].readFrames() // so that the call has no cause to sweep, which goes by the clock
				i := must(r[0].AwaitAny(t.Context(), f.list()))
				if next, got := r[0].NextFinished(f.list(), i), r[0].complete(f, i); got != tag || next >= 0 {
					t.Fatalf("%s: got tag %d and then entry %d, after sending %d", name, got, next, tag)
				}
				if last := len(f) - 1; compacts && last > 0 {
					f[i], f = f[last], f[:last]
				}
			}
			if i, state, err := r[0].FindFinished(f.list(), Blocking); i >= 0 || state != Inactive || err != nil {
				t.Errorf("%s: a list of nulls gives %d, %d and %v", name, i, state, err)
			}
			if read := r[0].core.Requests.EntriesRead; read > 16*n {
				t.Errorf("%s, compacting %t: %d entries were read for %d requests", name, compacts, read, n)
			}
		}
	}
}

func TestWhateverIsStoredInALongListIsFound(t *testing.T) {
	const n = 5000
	r, random := pair(t, params.Default(), nil), rand.New(rand.NewPCG(2, 2))
	f := r[0].postTags(n)
	for round := range 300 {
		if i, state, _ := r[0].FindFinished(f.list(), 0); i >= 0 || state != Pending {
			t.Fatalf("round %d: entry %d is found, with state %d, while all are pending", round, i, state)
		}
		at, other := random.IntN(n), random.IntN(n)
		f[at], f[other] = f[other], f[at]
		kept := f[at]
		switch round % 3 {
		case 0:
			f[at] = foreignBits | request.SentAtOnce.Index()
		case 1:
			f[at] = 12345 // no handle at all
		default:
			f[at] = foreignBits | must(r[0].Irecv(r[0].world, datatype.Buffer{}, 1, n)).Index()
			r[1].sendTag(n)
		}
		found, how := -1, Search(random.IntN(4))
		for calls := 0; found < 0 && calls <= n/64+1; calls++ {
			found, _, _ = r[0].FindFinished(f.list(), how)
		}
		if found != at {
			t.Fatalf("round %d, search %d: entry %d is found, and not %d", round, how, found, at)
		}
		f[at] = kept
	}
}

func (r rank) awaitParked(calls int) (wakeUps int) {
	for there := false; !there; runtime.Gosched() {
		r.core.Lock()
		there, wakeUps = r.core.Parked() == calls && r.core.Polling(), r.core.WakeUps
		r.core.Unlock()
	}
	return wakeUps
}

func TestEndingOneOfManyBlockedCallsWakesNoOther(t *testing.T) {
	const n = 200
	type call func(ctx context.Context, r rank, tag int) error
	await := func(ctx context.Context, r rank, tag int) error {
		return r.Await(ctx, must(r.Irecv(r.world, datatype.Buffer{}, 1, tag)))
	}
	for name, block := range map[string]call{
		"receive": await, "cancelled": await,
		"probe": func(_ context.Context, r rank, tag int) error {
			_, err := r.Probe(r.world, AnySource+2*(tag%2), tag)
			return err
		},
		"long list": func(ctx context.Context, r rank, tag int) error {
			f := slices.Repeat(foreignList{foreignNull}, 2*request.ShortList)
			f[tag] = foreignBits | must(r.Irecv(r.world, datatype.Buffer{}, 1, tag)).Index()
			if i, err := r.AwaitAny(ctx, f.list()); i != tag {
				return errors.Join(err, errors.New("the wrong entry"))
			}
			return nil
		},
	} {
		r, ended := pair(t, params.Default(), nil), make(chan error)
		var calls sync.WaitGroup
		var cancels [n]func()
		for tag := range n {
			ctx, cancel := context.WithCancel(t.Context())
			cancels[tag] = cancel
			calls.Go(func() { ended <- block(ctx, r[0], tag) })
		}
		before := r[0].awaitParked(n - 1)
		for left, tag := range rand.New(rand.NewPCG(3, 3)).Perm(n) {
			r[0].awaitParked(n - 1 - left)
			must(0, r[0].Free(must(r[0].Manual())))
			var want error
			if name == "cancelled" {
				want = context.Canceled
				cancels[tag]()
			} else {
				r[1].sendTag(tag)
			}
			if err := <-ended; !errors.Is(err, want) {
				t.Errorf("%s, tag %d: %v", name, tag, err)
			}
		}
		calls.Wait()
		r[0].core.Lock()
		if wakeUps := r[0].core.WakeUps - before; wakeUps > 2*n {
			t.Errorf("%s: %d wake-ups for %d calls", name, wakeUps, n)
		}
		r[0].core.Unlock()
	}
}

// The context's wake-up may come before the call has the lock.
func TestAWaitForAListSeesAContextThatHasEndedAlready(t *testing.T) {
	ended := make(chan struct{})
	close(ended)
	for _, n := range []int{2, 2 * request.ShortList} {
		r := pair(t, params.Default(), nil)[0]
		f := r.postTags(n)
		r.core.Lock()
		i, state := r.core.AwaitList(f.list(), ended, false)
		if r.core.Leave(); i >= 0 || state != Pending {
			t.Errorf("a list of %d gives entry %d and state %d", n, i, state)
		}
	}
}
