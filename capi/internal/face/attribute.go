package face

import (
	"runtime"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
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

func (k *keyval) copyValue(owner Handle, stored attr.Value) (copied attr.Value, keep bool, err error) {
	if k.copyFn == sameValueFn {
		return stored, true, nil
	}
	if k.copyProxy != 0 {
		kind := attributeKind(stored)
		words, code := invoke(k.copyProxy, 3<<6, Words{int(k.copyFn), owner.word(), k.handle.word(), int(k.state), kind, stored.Integer})
		return newAttribute(words[6], kind), int32(words[7]) != 0, callbackError(code)
	}
	words, code := invoke(k.copyFn, 3<<4, Words{owner.word(), k.handle.word(), int(k.state), stored.Address})
	if words[4] != stored.Address { // the same address may be that of an integer from Fortran, which must last
		stored = newAttribute(words[4], pointerAttribute)
	}
	return stored, int32(words[5]) != 0, callbackError(code)
}

func (k *keyval) deleteValue(owner Handle, stored attr.Value) error {
	if k.deleteProxy != 0 {
		return callbackError(callC(k.deleteProxy, int(k.deleteFn), owner.word(), k.handle.word(), attributeKind(stored), stored.Integer, int(k.state)))
	}
	defer runtime.KeepAlive(stored.Object)
	return callbackError(callC(k.deleteFn, owner.word(), k.handle.word(), stored.Address, int(k.state)))
}

// createKeyval makes a key for the objects of type O.
func createKeyval[O any](copyFn, deleteFn, state Address, handleOf func(O) Handle) (int, error) {
	key := &attr.Key[O]{}
	k := &keyval{key: key, copyFn: copyFn, deleteFn: deleteFn, state: state}
	key.Released = func() { keyvals.remove(k) }
	if copyFn != 0 {
		key.Copy = func(owner O, value attr.Value) (attr.Value, bool, error) { return k.copyValue(handleOf(owner), value) }
	}
	if deleteFn != 0 {
		key.Delete = func(owner O, value attr.Value) error { return k.deleteValue(handleOf(owner), value) }
	}
	k, err := keyvals.add(k)
	return keyvals.handleOf(k).word(), err
}

func findKey[O any](number int) (*attr.Key[O], error) {
	if k := keyvals.findInline(Handle(number)); k != nil {
		if key, ok := k.key.(*attr.Key[O]); ok {
			return key, nil
		}
	}
	return nil, badKey(number)
}

var (
	errOtherKind     = fault.New(fault.Keyval, "the key was made for another kind of object")
	errPredefinedKey = fault.New(fault.Keyval, "a predefined key can only be read, and only on a communicator")
)

func badKey(number int) error {
	switch {
	case keyvals.find(Handle(number)) != nil:
		return errOtherKind
	case findPredefinedKey(number) != nil:
		return errPredefinedKey
	}
	return keyvals.invalid(Handle(number))
}

func freeKeyval[O any](number Ref) error {
	key, err := findKey[O](number.get())
	if err == nil {
		key.Free()
		number.setHandle(keyvals.null)
	}
	return err
}

func setAttribute[O any](table *attr.Table[O], owner O, number int, value Address, kind int) error {
	key, err := findKey[O](number)
	if err != nil || kind == pointerAttribute && table.Overwrite(key, int(value), int(value)) {
		return err
	}
	return goruntime.NewError(func() error { return table.Set(owner, key, newAttribute(int(value), kind)) })
}

// attributeName is what the shim looks for on a board. The owner of a predefined attribute is 0.
func attributeName(owner Handle, number int) uint64 {
	return uint64(owner)<<32 | uint64(uint32(number))
}

// getAttribute leaves C's view of the value on the board, where the shim finds it the next time.
func getAttribute[O any](table *attr.Table[O], board *attr.Board, owner Handle, number int, into Ref, kind int) (found bool, _ error) {
	key, err := findKey[O](number)
	if err != nil {
		return false, err
	}
	var value int
	if kind == pointerAttribute {
		value, found = table.Publish(key, board, attributeName(owner, number))
	} else {
		var stored attr.Value
		stored, found = table.Get(key)
		value = stored.Integer
	}
	if found {
		into.set(value)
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
func lendingHandle(callback func(*comm.Comm, attr.Value) error) func(*comm.Comm, attr.Value) error {
	return func(owner *comm.Comm, value attr.Value) error {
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
	return ICommSetAttr(c, number, value, pointerAttribute)
}

func ICommSetAttr(c *Comm, number int, value Address, kind int) error {
	return setAttribute(c.Attributes(), c.Comm, number, value, kind)
}

func CommDeleteAttr(c *Comm, number int) error {
	return deleteAttribute(c.Attributes(), c.Comm, number)
}

func CommGetAttr(c *Comm, number int, into Ref) (bool, error) {
	return ICommGetAttr(c, number, into, pointerAttribute)
}

func ICommGetAttr(c *Comm, number int, into Ref, kind int) (bool, error) {
	key := findPredefinedKey(number)
	if key == nil {
		return getAttribute(c.Attributes(), &shared.commAttributes, c.handle, number, into, kind)
	}
	if key.varies || !key.known.Load() {
		goruntime.Enter(func() { key.cell.Store(int32(key.value())) })
		key.known.Store(true)
	}
	if kind != pointerAttribute {
		into.set(int(key.cell.Load()))
		return true, nil
	}
	if into.set(int(addressOf(&key.cell))); !key.varies {
		shared.commAttributes.Put(attributeName(0, number), int(addressOf(&key.cell)))
	}
	return true, nil
}

// A predefinedKey is on every communicator. Its value is the address of an int, which is its cell.
type predefinedKey struct {
	name   string
	value  func() int
	varies bool
	number int
	cell   atomic.Int32
	known  atomic.Bool // the cell has been filled
}

var predefinedKeys = [...]predefinedKey{
	{name: "MPI_TAG_UB", value: func() int { return engine.MaxTag }},
	{name: "MPI_HOST", value: func() int { return abi.procNull }},
	{name: "MPI_IO", value: func() int { return abi.anySource }},
	{name: "MPI_WTIME_IS_GLOBAL", value: func() int { return 0 }},
	{name: "MPI_APPNUM", value: func() int { return process.app }},
	{name: "MPI_UNIVERSE_SIZE", value: func() int { return process.engine.Size() }},
	{name: "MPI_LASTUSEDCODE", value: lastUsedCode, varies: true},
}

// winKeys are the numbers of a window's predefined keys.
var winKeys struct{ base, size, unit, flavor, model int }

func defineKeyvals() {
	keyvals.open(keyvalKind, "attribute key", "MPI_KEYVAL_INVALID", "MPI_ERR_KEYVAL")
	for i := range predefinedKeys {
		predefinedKeys[i].number = constant(predefinedKeys[i].name)
	}
	winKeys.base, winKeys.size, winKeys.unit = constant("MPI_WIN_BASE"), constant("MPI_WIN_SIZE"), constant("MPI_WIN_DISP_UNIT")
	winKeys.flavor, winKeys.model = constant("MPI_WIN_CREATE_FLAVOR"), constant("MPI_WIN_MODEL")
}

// findPredefinedKey returns nil for any other number.
func findPredefinedKey(number int) *predefinedKey {
	for i := 0; Handle(number).isPredefined() && i < len(predefinedKeys); i++ {
		if predefinedKeys[i].number == cKey(number) {
			return &predefinedKeys[i]
		}
	}
	return nil
}

func TypeCreateKeyval(copyFn, deleteFn, state Address) (int, error) {
	return createKeyval(copyFn, deleteFn, state, datatypes.handleOf)
}

func TypeFreeKeyval(number Ref) error { return freeKeyval[*Datatype](number) }

func TypeSetAttr(t *Datatype, number int, value Address) error {
	return ITypeSetAttr(t, number, value, pointerAttribute)
}

func ITypeSetAttr(t *Datatype, number int, value Address, kind int) error {
	return setAttribute(&t.attributes, t, number, value, kind)
}

func TypeGetAttr(t *Datatype, number int, into Ref) (bool, error) {
	return ITypeGetAttr(t, number, into, pointerAttribute)
}

func ITypeGetAttr(t *Datatype, number int, into Ref, kind int) (bool, error) {
	return getAttribute(&t.attributes, &shared.datatypeAttributes, t.handle, number, into, kind)
}

func TypeDeleteAttr(t *Datatype, number int) error { return deleteAttribute(&t.attributes, t, number) }
