// Package attr caches values on an MPI object: a communicator, a datatype or a window.
//
// No lock is held while a callback runs, so a callback may use the same object, its attributes included.
package attr

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Key names one attribute of objects of type O. Its functions may be nil, and never change once it is in use.
type Key[O any] struct {
	// Copy gives the value for a duplicate of owner. Without it, duplicates lack the attribute.
	Copy func(owner O, value any) (copied any, keep bool, err error)
	// Delete runs when a value is replaced or removed. If it fails, the value stays.
	Delete func(owner O, value any) error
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
	key      *Key[O]
	value    any
	deleting bool // its Delete callback is running; covered by the table's mutex
}

// A Table holds the attributes of one object. The zero Table is empty.
type Table[O any] struct {
	mu      sync.Mutex
	byKey   map[*Key[O]]*attribute[O]
	ordered []*attribute[O] // oldest first
}

// Get returns the value under a key, if there is one.
func (t *Table[O]) Get(key *Key[O]) (any, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.byKey[key]; a != nil {
		return a.value, true
	}
	return nil, false
}

// Set stores a value, after deleting the one that it replaces.
func (t *Table[O]) Set(owner O, key *Key[O], value any) error {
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
func (t *Table[O]) insert(key *Key[O], value any) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byKey[key]; old != nil && !old.deleting {
		return false
	}
	if t.byKey == nil {
		t.byKey = map[*Key[O]]*attribute[O]{}
	}
	a := &attribute[O]{key: key, value: value}
	t.byKey[key] = a
	t.ordered = append(t.ordered, a)
	return true
}

// Delete removes the value under a key. It is no error if there is none.
func (t *Table[O]) Delete(owner O, key *Key[O]) error {
	t.mu.Lock()
	a := t.byKey[key]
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
	for _, a := range slices.Backward(t.ordered) {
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
	if err != nil && !force && t.byKey[a.key] == a {
		a.deleting = false
		t.mu.Unlock()
		return err
	}
	if t.byKey[a.key] == a {
		delete(t.byKey, a.key)
	}
	i := len(t.ordered) - 1
	for t.ordered[i] != a {
		i--
	}
	t.ordered = slices.Delete(t.ordered, i, i+1)
	t.mu.Unlock()
	a.key.release()
	return err
}

// CopyTo gives dst, the empty table of a duplicate, what the Copy callbacks return. It stops at the
// first that fails; the caller then discards dst.
func (t *Table[O]) CopyTo(owner O, dst *Table[O]) error {
	t.mu.Lock()
	attributes := slices.Clone(t.ordered)
	t.mu.Unlock()
	for _, a := range attributes {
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
