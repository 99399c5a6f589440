package face

import (
	"errors"
	"fmt"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// ErrNullArgument is for a pointer that a call needs.
var ErrNullArgument = fault.New(fault.Argument, "it must not be a null pointer")

var classNames = map[fault.Class]string{
	fault.Argument:    "MPI_ERR_ARG",
	fault.Buffer:      "MPI_ERR_BUFFER",
	fault.Comm:        "MPI_ERR_COMM",
	fault.Count:       "MPI_ERR_COUNT",
	fault.Dims:        "MPI_ERR_DIMS",
	fault.Group:       "MPI_ERR_GROUP",
	fault.Keyval:      "MPI_ERR_KEYVAL",
	fault.Mismatch:    "MPI_ERR_NOT_SAME",
	fault.Op:          "MPI_ERR_OP",
	fault.Rank:        "MPI_ERR_RANK",
	fault.Request:     "MPI_ERR_REQUEST",
	fault.Root:        "MPI_ERR_ROOT",
	fault.Tag:         "MPI_ERR_TAG",
	fault.Topology:    "MPI_ERR_TOPOLOGY",
	fault.Truncate:    "MPI_ERR_TRUNCATE",
	fault.Type:        "MPI_ERR_TYPE",
	fault.Unsupported: "MPI_ERR_UNSUPPORTED_OPERATION",

	fault.Access:     "MPI_ERR_ACCESS",
	fault.Amode:      "MPI_ERR_AMODE",
	fault.BadFile:    "MPI_ERR_BAD_FILE",
	fault.Conversion: "MPI_ERR_CONVERSION",
	fault.File:       "MPI_ERR_FILE",
	fault.FileExists: "MPI_ERR_FILE_EXISTS",
	fault.FileInUse:  "MPI_ERR_FILE_IN_USE",
	fault.IO:         "MPI_ERR_IO",
	fault.NoSpace:    "MPI_ERR_NO_SPACE",
	fault.NoSuchFile: "MPI_ERR_NO_SUCH_FILE",
	fault.Quota:      "MPI_ERR_QUOTA",
	fault.ReadOnly:   "MPI_ERR_READ_ONLY",

	fault.Attach:       "MPI_ERR_RMA_ATTACH",
	fault.Displacement: "MPI_ERR_DISP",
	fault.Epoch:        "MPI_ERR_RMA_SYNC",
	fault.Flavor:       "MPI_ERR_RMA_FLAVOR",
	fault.NoMemory:     "MPI_ERR_NO_MEM",
	fault.Range:        "MPI_ERR_RMA_RANGE",
	fault.Shared:       "MPI_ERR_RMA_SHARED",
	fault.Size:         "MPI_ERR_SIZE",
	fault.Window:       "MPI_ERR_WIN",
}

// A classed error has one of the classes that only C knows.
type classed struct{ class, text string }

func (c *classed) Error() string { return classTexts[constant(c.class)] + ": " + c.text }

// fail returns an error of the class with that C name.
func fail(class, format string, args ...any) error {
	return &classed{class, fmt.Sprintf(format, args...)}
}

func classOf(err error) string {
	if c, ok := errors.AsType[*classed](err); ok {
		return c.class
	}
	if class, ok := errors.AsType[fault.Class](err); ok && classNames[class] != "" {
		return classNames[class]
	}
	return "MPI_ERR_OTHER"
}

// A userCode came from the program, and goes back to it unchanged.
type userCode int

func (c userCode) Error() string { return fmt.Sprintf("code %d (%s)", int(c), codeText(int(c))) }

// callbackError turns what a C callback returned into an error, or nil.
func callbackError(code int) error {
	if code == 0 {
		return nil
	}
	return userCode(code)
}

// A blamed error knows its argument, by index or by the start of its name.
type blamed struct {
	error
	index  int
	prefix string
}

func (b *blamed) Unwrap() error { return b.error }

// blame points an error at the arguments whose names start with prefix. An error with no blame points at
// those of its class.
func blame(prefix string, err error) error {
	if err == nil {
		return nil
	}
	return newBlamed(prefix, err)
}

//go:noinline
func newBlamed(prefix string, err error) error {
	return goruntime.NewError(func() error { return &blamed{error: err, index: -1, prefix: prefix} })
}

// A routed error goes to the handler of an object that is not among the call's arguments.
type routed struct {
	error
	to *Comm
}

func (r *routed) Unwrap() error { return r.error }
