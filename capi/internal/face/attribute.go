package face

import (
	"runtime"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A keyval is the number of an attribute's key. The number lasts until the key is freed and unused.
type keyval struct {
	object
	key                     any // an *attr.Key of the kind of object that it serves
	copyFn, deleteFn, state Address
	copyProxy, deleteProxy  Address // the libraries for C++ and Fortran call the two functions through these
}

var keyvals registry[keyval, *keyval]

// sameValueFn is MPI_COMM_DUP_FN and its kin in the standard ABI.
const sameValueFn = 1

func (k *keyval) copyValue(owner Handle, stored any) (copied any, keep bool, err error) {
	if k.copyFn == sameValueFn {
		return stored, true, nil
	}
	if k.copyProxy != 0 {
		value, kind := rawAttribute(stored)
		words, code := invoke(k.copyProxy, 3<<6, Words{int(k.copyFn), owner.word(), k.handle.word(), int(k.state), kind, value})
		return newAttribute(words[6], kind), int32(words[7]) != 0, callbackError(code)
	}
	value := storedAddress(stored)
	words, code := invoke(k.copyFn, 3<<4, Words{owner.word(), k.handle.word(), int(k.state), int(value)})
	if Address(words[4]) != value { // the same address may be that of an integer from Fortran, which must last
		stored = Address(words[4])
	}
	return stored, int32(words[5]) != 0, callbackError(code)
}

func (k *keyval) deleteValue(owner Handle, stored any) error {
	if k.deleteProxy != 0 {
		value, kind := rawAttribute(stored)
		return callbackError(callC(k.deleteProxy, int(k.deleteFn), owner.word(), k.handle.word(), kind, value, int(k.state)))
	}
	defer runtime.KeepAlive(stored)
	return callbackError(callC(k.deleteFn, owner.word(), k.handle.word(), int(storedAddress(stored)), int(k.state)))
}

// storedAddress is what C sees of an attribute.
func storedAddress(stored any) Address {
	if a, ok := stored.(*fortranAttribute); ok {
		return addressOf(&a.value)
	}
	address, _ := stored.(Address)
	return address
}

// createKeyval makes a key for the objects of type O.
func createKeyval[O any](copyFn, deleteFn, state Address, handleOf func(O) Handle) (int, error) {
	key := &attr.Key[O]{}
	k := &keyval{key: key, copyFn: copyFn, deleteFn: deleteFn, state: state}
	key.Released = func() { keyvals.remove(k) }
	if copyFn != 0 {
		key.Copy = func(owner O, value any) (any, bool, error) { return k.copyValue(handleOf(owner), value) }
	}
	if deleteFn != 0 {
		key.Delete = func(owner O, value any) error { return k.deleteValue(handleOf(owner), value) }
	}
	k, err := keyvals.add(k)
	return keyvals.handleOf(k).word(), err
}

func findKey[O any](number int) (*attr.Key[O], error) {
	k := keyvals.find(Handle(number))
	if k == nil {
		if _, ok := predefinedKeys.fromC(cKey(number)); ok {
			return nil, fault.New(fault.Keyval, "a predefined key can only be read, and only on a communicator")
		}
		return nil, keyvals.invalid(Handle(number))
	}
	key, ok := k.key.(*attr.Key[O])
	if !ok {
		return nil, fault.New(fault.Keyval, "the key was made for another kind of object")
	}
	return key, nil
}

func freeKeyval[O any](number Ref) error {
	key, err := findKey[O](number.get())
	if err == nil {
		key.Free()
		number.setHandle(keyvals.null)
	}
	return err
}

func setAttribute[O any](table *attr.Table[O], owner O, number int, value any) error {
	key, err := findKey[O](number)
	if err != nil {
		return err
	}
	return table.Set(owner, key, value)
}

func getAttribute[O any](table *attr.Table[O], number int, into Ref) (bool, error) {
	key, err := findKey[O](number)
	if err != nil {
		return false, err
	}
	value, found := table.Get(key)
	if found {
		into.set(int(storedAddress(value)))
	}
	return found, nil
}

func deleteAttribute[O any](table *attr.Table[O], owner O, number int) error {
	key, err := findKey[O](number)
	if err != nil {
		return err
	}
	return table.Delete(owner, key)
}

func IKeyvalSetProxy(number int, copyProxy, deleteProxy Address) error {
	k := keyvals.find(Handle(number))
	if k == nil {
		return keyvals.invalid(Handle(number))
	}
	k.copyProxy, k.deleteProxy = copyProxy, deleteProxy
	return nil
}

func faceOf(inner *comm.Comm) *Comm {
	c, _ := inner.Face.(*Comm)
	return c
}

func CommCreateKeyval(copyFn, deleteFn, state Address) (int, error) {
	number, err := createKeyval(copyFn, deleteFn, state, func(owner *comm.Comm) Handle { return faceOf(owner).handle })
	if err != nil {
		return number, err
	}
	key, err := findKey[*comm.Comm](number)
	if err == nil && key.Delete != nil {
		key.Delete = lendingHandle(key.Delete)
	}
	return number, err
}

// lendingHandle gives a duplicate that failed, and so never had a handle, one for the time of a callback.
func lendingHandle(callback func(*comm.Comm, any) error) func(*comm.Comm, any) error {
	return func(owner *comm.Comm, value any) error {
		parent := faceOf(owner)
		if parent.Comm == owner {
			return callback(owner, value)
		}
		lent, err := parent.child(owner, nil)
		if err != nil {
			return err
		}
		_ = callback(owner, value) // the call already has an error to report
		owner.Face = parent
		return lent.retire()
	}
}

func CommFreeKeyval(number Ref) error { return freeKeyval[*comm.Comm](number) }

func CommSetAttr(c *Comm, number int, value Address) error {
	return setAttribute(c.Attributes(), c.Comm, number, value)
}

func CommDeleteAttr(c *Comm, number int) error {
	return deleteAttribute(c.Attributes(), c.Comm, number)
}

func CommGetAttr(c *Comm, number int, into Ref) (bool, error) {
	if Handle(number).isPredefined() {
		if key, ok := predefinedKeys.fromC(cKey(number)); ok {
			key.cell.Store(int32(key.value()))
			into.set(int(addressOf(&key.cell)))
			return true, nil
		}
	}
	return getAttribute(c.Attributes(), number, into)
}

// A predefinedKey is on every communicator. Its value is the address of an int, which is its cell.
type predefinedKey struct {
	value func() int
	cell  atomic.Int32
}

var predefinedKeys = enum[*predefinedKey]{
	"MPI_TAG_UB":          {value: func() int { return engine.MaxTag }},
	"MPI_HOST":            {value: func() int { return abi.procNull }},
	"MPI_IO":              {value: func() int { return abi.anySource }},
	"MPI_WTIME_IS_GLOBAL": {value: func() int { return 0 }},
	"MPI_APPNUM":          {value: func() int { return process.app }},
	"MPI_UNIVERSE_SIZE":   {value: func() int { return process.engine.Size() }},
	"MPI_LASTUSEDCODE":    {value: lastUsedCode},
}

func TypeCreateKeyval(copyFn, deleteFn, state Address) (int, error) {
	return createKeyval(copyFn, deleteFn, state, datatypes.handleOf)
}

func TypeFreeKeyval(number Ref) error { return freeKeyval[*Datatype](number) }

func TypeSetAttr(t *Datatype, number int, value Address) error {
	return setAttribute(&t.attributes, t, number, value)
}

func TypeGetAttr(t *Datatype, number int, into Ref) (bool, error) {
	return getAttribute(&t.attributes, number, into)
}

func TypeDeleteAttr(t *Datatype, number int) error { return deleteAttribute(&t.attributes, t, number) }
