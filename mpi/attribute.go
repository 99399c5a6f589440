package mpi

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
)

// A Key attaches a value of type T to communicators, on one rank. With one, a library keeps its state
// on the communicator that its caller gives it. The zero Key is ready to use, with no callbacks.
// A Key must not be copied after use.
type Key[T any] struct{ core comm.Key }

// NewKey returns a key with callbacks, which may be nil and may call this package.
//
// onDup gives the value for a duplicate of the communicator, or false for none; without it, duplicates
// have none. onDelete runs when a value is replaced or deleted, when its communicator is freed, and in
// [Comm.Finalize] for self and then world. An error from either fails the call that caused it.
func NewKey[T any](onDup func(c *Comm, value T) (T, bool, error), onDelete func(c *Comm, value T) error) *Key[T] {
	key := new(Key[T])
	if onDup != nil {
		key.core.Copy = func(owner *comm.Comm, value attr.Value) (attr.Value, bool, error) {
			copied, keep, err := onDup(wrapperOf(owner), attributeAs[T](value))
			return attr.Value{Object: copied}, keep, err
		}
	}
	if onDelete != nil {
		key.core.Delete = func(owner *comm.Comm, value attr.Value) error {
			return onDelete(wrapperOf(owner), attributeAs[T](value))
		}
	}
	return key
}

// attributeAs allows for the nil that an interface type T can hold.
func attributeAs[T any](value attr.Value) T {
	typed, _ := value.Object.(T)
	return typed
}

func wrapperOf(core *comm.Comm) *Comm {
	c, _ := core.Face.(*Comm)
	if c.core != core {
		return c.derive(core) // a duplicate that failed before anyone saw it
	}
	return c
}

func (k *Key[T]) usableOn(c *Comm) error {
	if k == nil {
		return fault.New(fault.Argument, "the key is nil; use NewKey, or the address of a zero Key")
	}
	return c.usable()
}

// Set attaches value to c, in place of any earlier one.
func (k *Key[T]) Set(c *Comm, value T) error {
	if err := k.usableOn(c); err != nil {
		return err
	}
	return c.core.Attributes().Set(c.core, &k.core, attr.Value{Object: value})
}

// Get returns the value attached to c, if there is one.
func (k *Key[T]) Get(c *Comm) (value T, found bool) {
	if k.usableOn(c) != nil {
		return value, false
	}
	stored, found := c.core.Attributes().Get(&k.core)
	return attributeAs[T](stored), found
}

// Delete removes the value attached to c, if there is one.
func (k *Key[T]) Delete(c *Comm) error {
	if err := k.usableOn(c); err != nil {
		return err
	}
	return c.core.Attributes().Delete(c.core, &k.core)
}
