package face

import (
	"regexp"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// A Win is a window with what only C needs.
type Win struct {
	object
	*rma.Window
	plain      *origin // of its requests
	session    *Session
	errhandler handling
	hints      info.Hints
	name       atomic.Pointer[string]
	attributes attr.Table[*Win]
	// The values of the predefined attributes. On a little-endian machine, each is at the address of its int too.
	size, unit, flavor, model int
}

var wins registry[Win, *Win]

// Win reads a window.
func (f *Frame) Win(i int, h Handle, _ bool) *Win {
	w := wins.find(h)
	f.require(w != nil, i, &wins.handleKind, h)
	return w
}

// PutWin stores a window.
func (f *Frame) PutWin(i int, w *Win) { f.putHandle(i, wins.handleOf(w)) }

// A winError goes to the handler of a window that is not among the call's arguments.
type winError struct {
	error
	win *Win
}

func (w *winError) Unwrap() error { return w.error }

var flavors = enum[rma.Flavor]{
	"MPI_WIN_FLAVOR_CREATE": rma.Created, "MPI_WIN_FLAVOR_ALLOCATE": rma.Allocated,
	"MPI_WIN_FLAVOR_SHARED": rma.Shared, "MPI_WIN_FLAVOR_DYNAMIC": rma.Dynamic,
}

func newWin(c *Comm, hints *Info, config rma.Config) (*Win, error) {
	config.Wide = wideKernel
	inner, err := rma.New(c.Comm, config)
	if err != nil {
		return nil, err
	}
	w := &Win{
		Window: inner, session: c.session,
		size: config.Size, unit: config.Unit, flavor: flavors.toC(config.Flavor), model: constant("MPI_WIN_UNIFIED"),
	}
	w.plain = &origin{special: w}
	w.errhandler.set(errorsAreFatal)
	for _, hint := range windowHints {
		w.hints.Set(hint.key, hint.initial)
	}
	w.hints.Set("mpi_memory_alloc_kinds", memoryKinds)
	w.takeHints(hints)
	return wins.add(w)
}

func WinCreate(base Address, size, unit int, hints *Info, c *Comm) (*Win, error) {
	config := rma.Config{Flavor: rma.Created, Size: size, Unit: unit}
	if base >= firstPage {
		config.Base = base.pointer()
	} else if size > 0 {
		return nil, blame("base", fault.New(fault.Argument, "it is %#x, where a window of %d bytes cannot lie", uintptr(base), size))
	}
	return newWin(c, hints, config)
}

func WinCreateDynamic(hints *Info, c *Comm) (*Win, error) {
	return newWin(c, hints, rma.Config{Flavor: rma.Dynamic, Unit: 1})
}

func WinAllocate(size, unit int, hints *Info, c *Comm) (Address, *Win, error) {
	return allocateWin(c, hints, rma.Config{Flavor: rma.Allocated, Size: size, Unit: unit})
}

func WinAllocateShared(size, unit int, hints *Info, c *Comm) (Address, *Win, error) {
	scattered, _ := hints.hint("alloc_shared_noncontig")
	return allocateWin(c, hints, rma.Config{Flavor: rma.Shared, Size: size, Unit: unit, Scattered: scattered == "true"})
}

func allocateWin(c *Comm, hints *Info, config rma.Config) (_ Address, _ *Win, err error) {
	if config.Alignment, err = alignmentOf(hints); err != nil {
		return 0, nil, err
	}
	w, err := newWin(c, hints, config)
	if err != nil {
		return 0, nil, err
	}
	return w.base(), w, nil
}

func (w *Win) base() Address {
	base, _, _ := w.Local()
	return Address(base)
}

// WinSharedQuery gives no bytes for a part that is out of reach, as MPI asks. An empty one has no address.
func WinSharedQuery(w *Win, rank int) (size, unit int, _ Address, _ error) {
	if w.Flavor() == rma.Dynamic {
		return 0, 0, 0, fault.New(fault.Flavor, "a dynamic window has no parts to query")
	}
	base, size, unit, err := w.Query(rank)
	if base == nil || size == 0 {
		base, size = nil, 0
	}
	return size, unit, Address(base), err
}

func WinAttach(w *Win, base Address, size int) error {
	switch {
	case size < 0:
		return blame("size", fault.New(fault.Size, "it is %d, and must not be negative", size))
	case base >= firstPage:
		return w.Attach(base.pointer(), size, int(base))
	case size > 0:
		return blame("base", fault.New(fault.Attach, "it is %#x, where %d bytes cannot lie", uintptr(base), size))
	}
	return w.Attach(nil, 0, int(base))
}

func WinDetach(w *Win, base Address) error { return w.Detach(int(base)) }

func WinFree(w *Win) error {
	if err := w.CheckIdle(); err != nil {
		return err
	}
	if err := w.attributes.Clear(w); err != nil {
		return err
	}
	if err := w.Free(); err != nil {
		return err
	}
	wins.remove(w)
	w.errhandler.end()
	return nil
}

func WinGetGroup(w *Win) (*Group, error) { return newGroup(w.Group(), w.session) }

// windowHints are those that a window keeps and reports. Each is a promise, which may go unused.
var windowHints = []struct{ key, initial, pattern string }{
	{"no_locks", "false", "true|false"},
	{"accumulate_ordering", "rar,raw,war,waw", "none|[rw]a[rw](,[rw]a[rw])*"},
	{"accumulate_ops", "same_op_no_op", "same_op|same_op_no_op"},
	{"mpi_accumulate_granularity", "0", "[0-9]+"},
	{"same_size", "false", "true|false"},
	{"same_disp_unit", "false", "true|false"},
	{"alloc_shared_noncontig", "false", "true|false"},
}

func (w *Win) takeHints(hints *Info) {
	for _, hint := range windowHints {
		if value, ok := hints.hint(hint.key); ok && regexp.MustCompile("^("+hint.pattern+")$").MatchString(value) {
			w.hints.Set(hint.key, value)
		}
	}
}

func WinSetInfo(w *Win, hints *Info) error {
	w.takeHints(hints)
	return nil
}

func WinGetInfo(w *Win) (*Info, error) {
	used := &Info{}
	used.Merge(&w.hints)
	return infos.add(used)
}

func WinSetName(w *Win, name string) error {
	rename(&w.name, name)
	return nil
}

// WinGetName accepts the null handle, as MPI asks.
func WinGetName(handle Address, into Chars) (int, error) {
	if w := wins.find(Handle(handle)); w != nil {
		return into.putName(&w.name), nil
	}
	return into.putNullName(&wins.handleKind, Handle(handle), "win")
}

func WinSetErrhandler(w *Win, e *Errhandler) error { return w.errhandler.choose(e, "window") }
func WinGetErrhandler(w *Win) (*Errhandler, error) { return w.errhandler.retained(), nil }
func WinCallErrhandler(_ *Win, code int) error     { return summons{userCode(code)} }

func WinCreateKeyval(copyFn, deleteFn, state Address) (int, error) {
	return createKeyval(copyFn, deleteFn, state, wins.handleOf)
}

func WinFreeKeyval(number Ref) error { return freeKeyval[*Win](number) }

func WinSetAttr(w *Win, number int, value Address) error {
	return IWinSetAttr(w, number, value, pointerAttribute)
}

func IWinSetAttr(w *Win, number int, value Address, kind int) error {
	return setAttribute(&w.attributes, w, number, value, kind)
}

func WinDeleteAttr(w *Win, number int) error { return deleteAttribute(&w.attributes, w, number) }

func WinGetAttr(w *Win, number int, into Ref) (bool, error) {
	return IWinGetAttr(w, number, into, pointerAttribute)
}

// IWinGetAttr gives Fortran the value of a predefined attribute, and C its address.
func IWinGetAttr(w *Win, number int, into Ref, kind int) (bool, error) {
	var value *int
	switch cKey(number) {
	case winKeys.base:
		into.set(int(w.base()))
		return true, nil
	case winKeys.size:
		value = &w.size
	case winKeys.unit:
		value = &w.unit
	case winKeys.flavor:
		value = &w.flavor
	case winKeys.model:
		value = &w.model
	default:
		return getAttribute(&w.attributes, &shared.winAttributes, w.handle, number, into, kind)
	}
	if into.set(*value); kind == pointerAttribute {
		into.set(int(addressOf(value)))
	}
	return true, nil
}
