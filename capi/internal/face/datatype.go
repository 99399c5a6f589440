package face

import (
	"math"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A Datatype is a type with what only C needs.
type Datatype struct {
	object
	*datatype.Type
	committed  atomic.Bool
	loops      *loops      // nil unless it is predefined
	large      bool        // made by a large-count constructor
	olds       []*Datatype // what it was made from; their handles may have ended
	name       atomic.Pointer[string]
	attributes attr.Table[*Datatype]
	lifetime
	bytes int // an estimate of what it keeps reachable, which stops at spareBytes

	// When it was first made and last revived, by the clock of the spares.
	made    uint64
	revived atomic.Uint64

	// room spares the common constructors three allocations.
	room struct {
		numbers [3]int
		olds    [1]*Datatype
		types   [1]*datatype.Type
	}
}

// A lifetime keeps a handle valid after it is freed, while a reduction may still pass it to the program.
type lifetime struct {
	freed atomic.Bool
	holds atomic.Int64 // less one once it is freed
}

// drop gives up a hold, or the program's own, and reports whether that was the last.
func (l *lifetime) drop() bool { return l.holds.Add(-1) < 0 }

// renew starts another life after the last hold has been dropped.
func (l *lifetime) renew() {
	l.holds.Add(1)
	l.freed.Store(false)
}

var datatypes registry[Datatype, *Datatype]

func (t *Datatype) isPredefined() bool { return t.loops != nil }

// register gives t a new handle.
func (t *Datatype) register() (*Datatype, error) {
	t, err := datatypes.add(t)
	if err == nil {
		t.publish()
	}
	return t, err
}

// revive makes a spare like new.
func (t *Datatype) revive(h Handle) {
	t.handle = h
	cacheline.Release64(&t.revived, datatypes.spares.reuses.Load())
	t.renew()
	t.committed.Store(false)
	if fact := shared.datatypes.of(h); fact != nil {
		fact.plain = 0
	}
	shared.datatypes.republish(h)
}

func (t *Datatype) release() {
	if t.drop() {
		shared.datatypes.withdraw(t.handle)
		datatypes.remove(t)
	}
}

func (t *Datatype) commit() {
	if t.committed.Load() {
		return
	}
	t.committed.Store(true)
	if fact := shared.datatypes.of(t.handle); fact != nil {
		fact.plain = int32(flag(t.Dense()))
	}
}

func TypeCommit(t *Datatype) error {
	t.commit()
	return nil
}

var errPredefinedType = fault.New(fault.Type, "a predefined datatype cannot be freed")

func TypeFree(t *Datatype) error {
	if t.isPredefined() {
		return errPredefinedType
	}
	if !t.attributes.Empty() {
		if err := goruntime.NewError(func() error { return t.attributes.Clear(t) }); err != nil {
			return err
		}
	}
	if t.freed.Swap(true) {
		return datatypes.invalid(t.handle)
	}
	t.release()
	return nil
}

func TypeSetName(t *Datatype, name string) error {
	datatypes.forget(t.handle)
	rename(&t.name, name)
	return nil
}

// TypeGetName takes the bare handle, because the null one has a name too.
func TypeGetName(word Address, name Chars) (int, error) {
	if t := datatypes.find(Handle(word)); t != nil {
		return name.putName(&t.name), nil
	}
	return name.putNullName(&datatypes.handleKind, Handle(word), "datatype")
}

func TypeSize(t *Datatype) (int, error)               { return t.Size(), nil }
func TypeGetExtent(t *Datatype) (int, int, error)     { return t.Lower(), t.Extent(), nil }
func TypeGetTrueExtent(t *Datatype) (int, int, error) { return t.TrueLower(), t.TrueExtent(), nil }
func TypeExtent(t *Datatype) (int, error)             { return t.Extent(), nil }
func TypeLb(t *Datatype) (int, error)                 { return t.Lower(), nil }
func TypeUb(t *Datatype) (int, error)                 { return t.Lower() + t.Extent(), nil }

func DirectTypeGetExtent(a Arguments, _ bool) error {
	t, lower, extent := datatypes.find(a.Handle(0)), a.Address(1), a.Address(2)
	if t == nil || lower < firstPage || extent < firstPage {
		return ErrDeclined
	}
	*at[int](lower), *at[int](extent) = t.Lower(), t.Extent()
	return nil
}

func GetElements(s Status, t *Datatype) (int, error) {
	if elements, whole := t.Elements(s.bytes()); whole {
		return elements, nil
	}
	return undefined, nil
}

func StatusSetElements(s Status, t *Datatype, count int) error {
	bytes, ok := t.ElementBytes(max(count, 0))
	if one, _ := t.Elements(t.Size()); !ok && one == 1 && count <= math.MaxInt/t.Size() {
		bytes, ok = count*t.Size(), true // a status can count more than any buffer holds
	}
	if count < 0 || !ok {
		return goruntime.NewError(func() error {
			return fault.New(fault.Count, "%d elements are negative or too many for a status", count)
		})
	}
	s.setBytes(bytes)
	return nil
}
