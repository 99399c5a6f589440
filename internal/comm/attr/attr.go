// Package attr caches values on an MPI object: a communicator, a datatype or a window.
//
// No lock is held while a callback runs, so a callback may use the same object, its attributes included.
package attr

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/spinlock"
)

// A Value is what an attribute holds. A direct call from C may use its numbers, but not its Object.
type Value struct {
	Address, Integer int // as C and as Fortran see it
	Object           any
}

// A Key names one attribute of objects of type O. Its functions may be nil, and never change once it is in use.
type Key[O any] struct {
	// Copy gives the value for a duplicate of owner. Without it, duplicates lack the attribute.
	Copy func(owner O, value Value) (copied Value, keep bool, err error)
	// Delete runs when a value is replaced or removed. If it fails, the value stays.
	Delete func(owner O, value Value) error
	// Released runs once the key is freed and no object holds it any longer.
	Released func()

	freed atomic.Bool
	uses  atomic.Int64 // attributes under the key, less one after Free
}

// Free gives up the key. The attributes under it stay, and their callbacks still run.
// Programs do free a key that is still in use twice, and the second time does nothing.
func (k *Key[O]) Free() {
	if !k.freed.Swap(true) {
		k.release()
	}
}

func (k *Key[O]) release() {
	if k.uses.Add(-1) < 0 && k.Released != nil {
		k.Released()
	}
}

type attribute[O any] struct {
	key          *Key[O]
	value        Value
	deleting     bool          // its Delete callback is running
	next         *attribute[O] // in its bucket
	older, newer *attribute[O]
	published    publication
}

// A Table holds the attributes of one object. The zero Table is empty.
// Get, Publish, Overwrite and Empty may run in a direct call.
type Table[O any] struct {
	mu      spinlock.Mutex  // covers the attributes too
	buckets []*attribute[O] // a power of two of them
	newest  *attribute[O]
	count   atomic.Int32
}

// link returns where the attribute under a key is linked into its bucket, or would be. The collector never moves a key.
func (t *Table[O]) link(key *Key[O]) **attribute[O] {
	link := &t.buckets[uint64(uintptr(unsafe.Pointer(key)))*golden>>32&uint64(len(t.buckets)-1)]
	for *link != nil && (*link).key != key {
		link = &(*link).next
	}
	return link
}

func (t *Table[O]) find(key *Key[O]) *attribute[O] {
	if len(t.buckets) == 0 {
		return nil
	}
	return *t.link(key)
}

// Empty reports whether there is no attribute.
func (t *Table[O]) Empty() bool { return t.count.Load() == 0 }

// Get returns the value under a key, if there is one.
func (t *Table[O]) Get(key *Key[O]) (value Value, found bool) {
	if t.Empty() {
		return value, false
	}
	t.mu.Lock()
	if a := t.find(key); a != nil {
		value, found = a.value, true
	}
	t.mu.Unlock()
	return value, found
}

// Publish is Get for the value's Address. It also puts that on a board under a name, until the attribute changes.
func (t *Table[O]) Publish(key *Key[O], board *Board, name uint64) (address int, found bool) {
	if t.Empty() {
		return 0, false
	}
	t.mu.Lock()
	if a := t.find(key); a != nil {
		address, found = a.value.Address, true
		if a.published.name != name {
			a.published.withdraw()
		}
		a.published.board.Set(board)
		a.published.name = name
		board.Put(name, address)
	}
	t.mu.Unlock()
	return address, found
}

// Overwrite is Set for a value with no Object. It does nothing and returns false unless there is such a value
// under the key, and no callback is due.
func (t *Table[O]) Overwrite(key *Key[O], address, integer int) bool {
	if key.Delete != nil || t.Empty() {
		return false
	}
	t.mu.Lock()
	a := t.find(key)
	done := a != nil && !a.deleting && a.value.Object == nil
	if done {
		a.published.withdraw()
		a.value.Address, a.value.Integer = address, integer
	}
	t.mu.Unlock()
	return done
}

// Set stores a value, after deleting the one that it replaces.
func (t *Table[O]) Set(owner O, key *Key[O], value Value) error {
	key.uses.Add(1)
	for {
		if err := t.Delete(owner, key); err != nil {
			key.release()
			return err
		}
		if t.insert(key, value) {
			return nil
		}
	}
}

// insert fails if another value arrived under the key meanwhile, and is owed its Delete callback.
func (t *Table[O]) insert(key *Key[O], value Value) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.find(key)
	if old != nil && !old.deleting {
		return false
	}
	if old != nil {
		t.hide(old)
	}
	if int(t.count.Add(1)) > len(t.buckets) {
		t.grow()
	}
	a := &attribute[O]{key: key, value: value, older: t.newest}
	if a.older != nil {
		a.older.newer = a
	}
	*t.link(key), t.newest = a, a
	return true
}

func (t *Table[O]) grow() {
	old := t.buckets
	t.buckets = make([]*attribute[O], max(2, 2*len(old)))
	for _, a := range old {
		for a != nil {
			next := a.next
			a.next = nil
			*t.link(a.key), a = a, next
		}
	}
}

// hide takes an attribute out of its bucket.
func (t *Table[O]) hide(a *attribute[O]) {
	a.published.withdraw()
	*t.link(a.key) = a.next
}

// Delete removes the value under a key. It is no error if there is none.
func (t *Table[O]) Delete(owner O, key *Key[O]) error {
	t.mu.Lock()
	a := t.find(key)
	if a == nil || a.deleting {
		t.mu.Unlock()
		return nil
	}
	a.deleting = true
	t.mu.Unlock()
	return t.remove(owner, a, false)
}

// Clear removes every attribute, newest first, and stops at the first callback that fails.
func (t *Table[O]) Clear(owner O) error {
	for a := t.claimNewest(); a != nil; a = t.claimNewest() {
		if err := t.remove(owner, a, false); err != nil {
			return err
		}
	}
	return nil
}

// Discard removes every attribute, whatever the callbacks say: for an object that no one will see again.
func (t *Table[O]) Discard(owner O) {
	for a := t.claimNewest(); a != nil; a = t.claimNewest() {
		_ = t.remove(owner, a, true)
	}
}

func (t *Table[O]) claimNewest() *attribute[O] {
	t.mu.Lock()
	defer t.mu.Unlock()
	for a := t.newest; a != nil; a = a.older {
		if !a.deleting {
			a.deleting = true
			return a
		}
	}
	return nil
}

func (t *Table[O]) remove(owner O, a *attribute[O], force bool) (err error) {
	if a.key.Delete != nil {
		err = a.key.Delete(owner, a.value)
	}
	t.mu.Lock()
	if err != nil && !force && t.find(a.key) == a {
		a.deleting = false
		t.mu.Unlock()
		return err
	}
	if t.find(a.key) == a {
		t.hide(a)
	}
	if a.older != nil {
		a.older.newer = a.newer
	}
	if a.newer != nil {
		a.newer.older = a.older
	} else {
		t.newest = a.older
	}
	t.count.Add(-1)
	t.mu.Unlock()
	a.key.release()
	return err
}

// CopyTo gives dst, the empty table of a duplicate, what the Copy callbacks return. It stops at the
// first that fails; the caller then discards dst.
func (t *Table[O]) CopyTo(owner O, dst *Table[O]) error {
	t.mu.Lock()
	var attributes []*attribute[O]
	for a := t.newest; a != nil; a = a.older {
		attributes = append(attributes, a)
	}
	t.mu.Unlock()
	for _, a := range slices.Backward(attributes) {
		if a.key.Copy == nil {
			continue
		}
		// An earlier callback may have replaced or deleted this attribute.
		value, ok := t.Get(a.key)
		if !ok {
			continue
		}
		a.key.uses.Add(1)
		copied, keep, err := a.key.Copy(owner, value)
		if err != nil || !keep || !dst.insert(a.key, copied) {
			a.key.release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
