package request

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func newTable(notify func(slab.ID, Notify)) *Table {
	table := new(Table)
	table.Init(&slab.Memory{Heap: true}, notify)
	return table
}

func TestARecordLivesUntilBothItsWorkAndItsHandleAreGone(t *testing.T) {
	type model struct {
		q              Handle
		pending, named bool
	}
	table, random := newTable(nil), rand.New(rand.NewPCG(1, 1))
	table.Clock = math.MaxUint32 - 100
	var all []model
	for range 2000 {
		switch i := len(all) - 1 - random.IntN(8); {
		case i < 0 || random.IntN(4) == 0:
			// The record has been an entry, which spoils all but its generation.
			id, p := table.NewEntry()
			spoilt := bytes.Repeat([]byte{0xff}, int(unsafe.Sizeof(Record{})-unsafe.Offsetof(Record{}.Kind)))
			copy(unsafe.Slice((*byte)(&(*Record)(p).Kind), len(spoilt)), spoilt)
			if table.HandleOf(id) != 0 {
				t.Fatal("an entry has a handle")
			}
			table.FreeEntry(id)
			q, r := table.New(Send, 0)
			table.Start(r)
			all = append(all, model{q, true, true})
		case random.IntN(2) == 0 && all[i].pending:
			before := table.Events
			table.Conclude(all[i].q.Index(), table.At(all[i].q.Index()))
			if all[i].pending = false; table.Events == before {
				t.Fatal("the end of a request is no event")
			}
		case all[i].named:
			table.Release(all[i].q.Index(), table.Lookup(all[i].q))
			all[i].named = false
		}
		live, pending := 0, 0
		for _, m := range all {
			if _, r, state := table.Resolve(m.q); (r != nil) != m.named || (state == Pending) != (m.named && m.pending) {
				t.Fatalf("%+v resolves to %p in state %d", m, r, state)
			}
			if m.pending {
				pending++
			}
			if m.pending || m.named {
				live++
			}
		}
		if table.Pool.Live() != live || table.Pending != pending {
			t.Fatalf("%d records and %d pending; want %d and %d", table.Pool.Live(), table.Pending, live, pending)
		}
	}
}

func TestAResultSaysHowARequestEnded(t *testing.T) {
	table := newTable(nil)
	for _, c := range []struct {
		flags Flags
		size  int64
		want  Result
	}{
		{0, 8, Result{Status{3, 4, 8}, nil}},
		{0, 9, Result{Status{3, 4, 8}, fault.Truncate}},
		{Cancelled, 0, Result{NoStatus(), fault.Cancelled}},
	} {
		q, r := table.New(Receive, Finished|c.flags)
		r.Rank, r.Tag, r.Size, r.Capacity = 3, 4, c.size, 8
		if status, err := table.Result(q.Index(), r); status != c.want.Status || !errors.Is(err, c.want.Err) {
			t.Errorf("got %v and %v; want %v", status, err, c.want)
		}
	}
}

func TestAPersistentRequestStandsForItsCurrentOne(t *testing.T) {
	table := newTable(nil)
	persistent, p := table.New(PersistentSend, 0)
	expect := func(wantIndex int, wantActive bool) {
		t.Helper()
		if index, active := table.FirstDone([]Handle{0, persistent}); index != wantIndex || active != wantActive {
			t.Errorf("FirstDone gives %d and %t", index, active)
		}
	}
	*p.Current() = 0
	expect(-1, false)
	q, r := table.New(Send, 0)
	table.Start(r)
	*p.Current() = q
	expect(-1, true)
	table.Conclude(q.Index(), r)
	expect(1, true)
	table.Collect(persistent, q.Index(), r)
	if expect(-1, false); table.Lookup(q) != nil || table.Lookup(persistent) != p {
		t.Error("collecting must release the current request, and only that")
	}
}

func TestABufferedSendFinishesOnceAndKeepsItsCopyUntilItIsConcluded(t *testing.T) {
	var told []Notify
	table := newTable(func(_ slab.ID, whom Notify) { told = append(told, whom) })
	q, r := table.New(Send, 0)
	id, original := q.Index(), []byte("a-b-c-")
	table.SetBuffer(id, r, datatype.Strided(unsafe.Pointer(&original[0]), 3, 1, 2))
	table.Start(r)
	r.Notify = 7
	block, room := table.NewCopy(3)
	table.Buffer(id, r).Pack(room, 0)
	table.KeepCopy(id, r, block)
	table.UseCopy(id, r)
	clear(original)
	if _, _, state := table.Resolve(q); state != Done || *table.pinAt(id) != (pin{}) {
		t.Fatal("the program has not got its buffer back")
	}
	table.Release(id, r)
	if got := string(table.Buffer(id, r).Contiguous()); got != "abc" || table.CopiedBytes != CopyCost(3) {
		t.Errorf("the copy is %q, and costs %d", got, table.CopiedBytes)
	}
	if table.Conclude(id, r); table.CopiedBytes != 0 || table.Pool.Live() != 0 || !slices.Equal(told, []Notify{7}) {
		t.Errorf("%d bytes and %d records stay, and %v were told", table.CopiedBytes, table.Pool.Live(), told)
	}
}

func TestAnOperationStartsClean(t *testing.T) {
	table := newTable(nil)
	for range 2 {
		q, r, o := table.NewOperation(Manual)
		if o.Result.Err != nil || !table.Complete(q, Result{Err: fault.Argument}) || table.Complete(q, Result{}) {
			t.Fatal("a new manual request must be completed exactly once")
		}
		if _, err := table.Result(q.Index(), r); !errors.Is(err, fault.Argument) {
			t.Errorf("the result is %v", err)
		}
		table.Release(q.Index(), r)
	}
}
