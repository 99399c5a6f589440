package face

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// This file serves the libraries that hold Fortran's bindings: Sluice's, and MPICH's under a prebuilt program.

// The kinds of attribute, as MPICH numbers them. The one between is Fortran's address-sized integer.
const (
	pointerAttribute = 0
	integerAttribute = 3
)

// A fortranAttribute was set from Fortran. C sees the address of its value, which on a little-endian
// machine is that of an int too.
type fortranAttribute struct{ value, kind int }

func newAttribute(value, kind int) attr.Value {
	switch kind {
	case pointerAttribute:
		return attr.Value{Address: value, Integer: value}
	case integerAttribute:
		value = int(int32(value))
	}
	a := &fortranAttribute{value, kind}
	return attr.Value{Address: int(addressOf(&a.value)), Integer: value, Object: a}
}

func attributeKind(stored attr.Value) int {
	if a, ok := stored.Object.(*fortranAttribute); ok {
		return a.kind
	}
	return pointerAttribute
}

// cKey turns Fortran's number for a predefined key, which in MPICH's ABI is one above C's, into C's.
func cKey(number int) int {
	if shared.standardABI == 0 && Handle(number).isPredefined() && number%2 == 0 {
		return number - 1
	}
	return number
}

func IGrequestSetLangF77(r Request) error {
	g, err := specialOf[*generalized](r, "a generalized request")
	if err == nil {
		g.fortran = true
	}
	return err
}

// ITypeInSection describes count elements of t that lie in an array section.
func ITypeInSection(count int, t *Datatype, run, _ int, extents, steps []int) (*Datatype, error) {
	if !t.committed.Load() {
		return nil, errUncommitted
	}
	return derived(true, t)(t.InSection(count, datatype.Section{Run: run, Extents: extents, Steps: steps}))
}

// callFortran calls a subroutine whose last argument is its error code. The bits of byReference mark
// the others that are values, and not addresses.
func callFortran(subroutine Address, byReference uint, arguments ...int) int {
	var words Words
	copy(words[:], arguments)
	words, _ = invoke(subroutine, byReference|1<<len(arguments), words)
	return int(int32(words[len(arguments)]))
}

// A watcher is a C function that is told the events of a request, with its state. Fortran's array sections
// travel in contiguous copies, which it fills, empties and frees.
type watcher struct{ function, state Address }

// The events, as capi/fortran/sections.c numbers them.
const (
	requestStarting = iota
	requestFinished
	requestReleased
)

func (w watcher) tell(event int) {
	if w.function != 0 {
		callC(w.function, int(w.state), event)
	}
}

func IRequestWatch(r Request, function, state Address) error {
	if r.id == 0 || r.origin.watcher.function != 0 {
		return fault.New(fault.Request, "it is null, or watched already")
	}
	w := watcher{function, state}
	if r.id == request.SentAtOnce { // its handle is shared
		w.tell(requestFinished)
		w.tell(requestReleased)
		return nil
	}
	r = r.whenReleased(func() { w.tell(requestReleased) })
	r.origin.watcher = w
	r.publish()
	return nil
}
