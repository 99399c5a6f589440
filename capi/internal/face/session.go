package face

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// A Session is one user of the library inside a process. All share the process's engine.
type Session struct {
	object
	errhandler handling
	buffer     attachment
}

var sessions registry[Session, *Session]

func SessionInit(hints *Info, handler *Errhandler) (*Session, error) {
	if hints != nil {
		if level, ok := hints.Get("thread_level"); ok && threadLevels[level] == "" {
			return nil, blame("info", fault.New(fault.Argument, "its thread_level is %q, which is none of the MPI_THREAD_ levels", level))
		}
	}
	if err := handler.suits("session"); err != nil {
		return nil, err
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	if err := join(); err != nil {
		return nil, err
	}
	threading.sessions.Store(true)
	s := &Session{}
	s.errhandler.set(handler)
	if _, err := sessions.add(s); err != nil {
		return nil, err
	}
	process.sessions++
	process.usedSessions = true
	return s, settle()
}

func SessionFinalize(s *Session) error {
	_, _, err := s.buffer.detach()
	sessions.remove(s)
	s.errhandler.end()
	process.mu.Lock()
	defer process.mu.Unlock()
	process.sessions--
	return cmp.Or(err, settle())
}

func SessionGetInfo(*Session) (*Info, error) {
	return newInfo("thread_level", "MPI_THREAD_MULTIPLE", "mpi_memory_alloc_kinds", memoryKinds)
}

// memoryKinds lists the memory that buffers may lie in.
const memoryKinds = "mpi,system"

var processSets = []string{"mpi://WORLD", "mpi://SELF"}

func processSet(name string) (*Comm, error) {
	i := slices.IndexFunc(processSets, func(known string) bool { return strings.EqualFold(known, name) })
	if i < 0 {
		return nil, blame("pset_name", fault.New(fault.Argument, "%q is none of the process sets %q", name, processSets))
	}
	return []*Comm{process.world, process.self}[i], nil
}

func SessionGetNumPsets(*Session, *Info) (int, error) { return len(processSets), nil }

func SessionGetNthPset(_ *Session, _ *Info, n int, length Ref, name Chars) error {
	if n < 0 || n >= len(processSets) {
		return blame("n", fault.New(fault.Argument, "it is %d, and there are %d process sets", n, len(processSets)))
	}
	if name == 0 && length.get() > 0 {
		return blame("pset_name", ErrNullArgument)
	}
	name.putSized(processSets[n], length)
	return nil
}

func SessionGetPsetInfo(_ *Session, name string) (*Info, error) {
	c, err := processSet(name)
	if err != nil {
		return nil, err
	}
	return newInfo("mpi_size", strconv.Itoa(c.Size()))
}

func GroupFromSessionPset(s *Session, name string) (*Group, error) {
	c, err := processSet(name)
	if err != nil {
		return nil, err
	}
	return newGroup(c.Group(), s)
}
