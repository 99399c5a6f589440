package face

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
)

// An Errhandler says what follows an error. With neither fatal nor a function, the call just returns its code.
type Errhandler struct {
	object
	fatal                       bool
	function, state, destructor Address
	extended                    bool   // the function has MPICH's signature with a state
	serves                      string // the kind of object; empty for all
	references                  atomic.Int64
}

var (
	errhandlers    registry[Errhandler, *Errhandler]
	errorsAreFatal = &Errhandler{fatal: true}
	errorsReturn   = &Errhandler{}
)

func defineErrhandlers() {
	errhandlers.open(errhandlerKind, "error handler", "MPI_ERRHANDLER_NULL", "MPI_ERR_ERRHANDLER")
	errhandlers.define("MPI_ERRORS_ARE_FATAL", errorsAreFatal)
	errhandlers.define("MPI_ERRORS_ABORT", &Errhandler{fatal: true})
	errhandlers.define("MPI_ERRORS_RETURN", errorsReturn)
	errhandlers.define("MPIR_ERRORS_THROW_EXCEPTIONS", &Errhandler{}) // MPICH's C++ library throws for the code
	noFile.errhandler.set(errorsReturn)
}

// A predefined handler lasts as long as the process, and counts no references.
func (e *Errhandler) isPredefined() bool { return e.function == 0 }

func (e *Errhandler) retain() *Errhandler {
	if !e.isPredefined() {
		e.references.Add(1)
	}
	return e
}

func (e *Errhandler) release() {
	if !e.isPredefined() && e.references.Add(-1) == 0 {
		goruntime.Enter(func() {
			if errhandlers.remove(e); e.destructor != 0 {
				callC(e.destructor, int(e.state))
			}
		})
	}
}

// suits reports whether the handler may be put on a kind of object.
func (e *Errhandler) suits(kind string) error {
	if e.serves != "" && e.serves != kind {
		return goruntime.NewError(func() error {
			return fail("MPI_ERR_ERRHANDLER", "it was made for a %s, not a %s", e.serves, kind)
		})
	}
	return nil
}

// A handling is an object's hold on its error handler.
type handling struct {
	current atomic.Pointer[Errhandler]
	chosen  atomic.Bool    // the program has set it
	mu      spinlock.Mutex // keeps the handler from ending between retained's two steps
}

func (h *handling) get() *Errhandler { return h.current.Load() }

// retained returns the handler with a reference for the caller, although another thread may be replacing it.
func (h *handling) retained() *Errhandler {
	e := h.get()
	if e != errorsAreFatal && e != errorsReturn {
		h.mu.Lock()
		e = h.get().retain()
		h.mu.Unlock()
	}
	return e
}

func (h *handling) set(e *Errhandler) {
	// Libraries switch between the predefined handlers around their calls. The collector need not know of that.
	if old := h.get(); old != nil && old.isPredefined() && e.isPredefined() &&
		(*atomic.Uintptr)(unsafe.Pointer(&h.current)).CompareAndSwap(uintptr(addressOf(old)), uintptr(addressOf(e))) {
		return
	}
	goruntime.Enter(func() {
		h.mu.Lock()
		old := h.current.Swap(e.retain())
		if h.mu.Unlock(); old != nil {
			old.release()
		}
	})
}

func (h *handling) choose(e *Errhandler, kind string) error {
	err := e.suits(kind)
	if err == nil {
		if h.set(e); !h.chosen.Load() {
			h.chosen.Store(true)
		}
	}
	return err
}

// end is for an object that is freed. Its pending requests still use the handler, unless that has ended too.
func (h *handling) end() {
	e := h.get()
	if e.destructor != 0 {
		h.current.Store(errorsAreFatal)
	}
	e.release()
}

func newErrhandler(e *Errhandler) (*Errhandler, error) {
	if e.function == 0 {
		return nil, blame("function", ErrNullArgument)
	}
	return errhandlers.add(e.retain())
}

func extendedErrhandler(kind string, function, destructor, state Address) (*Errhandler, error) {
	return newErrhandler(&Errhandler{serves: kind, function: function, destructor: destructor, state: state, extended: true})
}

func ErrhandlerFree(e *Errhandler) error {
	e.release()
	return nil
}

func CommCreateErrhandler(function Address) (*Errhandler, error) {
	return newErrhandler(&Errhandler{serves: "communicator", function: function})
}

func XCommCreateErrhandlerX(function, destructor, state Address) (*Errhandler, error) {
	return extendedErrhandler("communicator", function, destructor, state)
}

func CommSetErrhandler(c *Comm, e *Errhandler) error { return c.errhandler.choose(e, "communicator") }
func CommGetErrhandler(c *Comm) (*Errhandler, error) { return c.errhandler.retained(), nil }
func CommCallErrhandler(_ *Comm, code int) error     { return summons{userCode(code)} }

func SessionCreateErrhandler(function Address) (*Errhandler, error) {
	return newErrhandler(&Errhandler{serves: "session", function: function})
}

func XSessionCreateErrhandlerX(function, destructor, state Address) (*Errhandler, error) {
	return extendedErrhandler("session", function, destructor, state)
}

func SessionSetErrhandler(s *Session, e *Errhandler) error { return s.errhandler.choose(e, "session") }
func SessionGetErrhandler(s *Session) (*Errhandler, error) { return s.errhandler.retained(), nil }
func SessionCallErrhandler(_ *Session, code int) error     { return summons{userCode(code)} }

func FileCreateErrhandler(function Address) (*Errhandler, error) {
	return newErrhandler(&Errhandler{serves: "file", function: function})
}

func XFileCreateErrhandlerX(function, destructor, state Address) (*Errhandler, error) {
	return extendedErrhandler("file", function, destructor, state)
}

func FileSetErrhandler(f *File, e *Errhandler) error { return f.errhandler.choose(e, "file") }
func FileGetErrhandler(f *File) (*Errhandler, error) { return f.errhandler.retained(), nil }
func FileCallErrhandler(_ *File, code int) error     { return summons{userCode(code)} }

func WinCreateErrhandler(function Address) (*Errhandler, error) {
	return newErrhandler(&Errhandler{serves: "window", function: function})
}

func XWinCreateErrhandlerX(function, destructor, state Address) (*Errhandler, error) {
	return extendedErrhandler("window", function, destructor, state)
}
