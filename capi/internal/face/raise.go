package face

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// culprits names the arguments that an error may be about.
func (f *Frame) culprits(err error) string {
	b, ok := errors.AsType[*blamed](err)
	if !ok {
		b = &blamed{index: -1}
	}
	var byClass, byName []string
	for i, param := range strings.Fields(f.Call.Params) {
		name, class, _ := strings.Cut(strings.TrimLeft(param, "&@->"), ":")
		if i == b.index {
			return name
		}
		if param[0] == '>' || !strings.HasPrefix(name, b.prefix) {
			continue
		}
		if "MPI_ERR_"+class == classOf(err) {
			byClass = append(byClass, name)
		} else if b.prefix != "" {
			byName = append(byName, name)
		}
	}
	if byClass == nil {
		byClass = byName
	}
	return strings.Join(byClass, " or ")
}

// owner finds the object whose handler takes the error, and its handle.
func (f *Frame) owner(err error) (*Errhandler, Handle) {
	if r, ok := errors.AsType[*routed](err); ok {
		return r.to.errhandler.get(), r.to.handle
	}
	if w, ok := errors.AsType[*winError](err); ok {
		return w.win.errhandler.get(), w.win.handle
	}
	if file := f.fileOwner(err); file != nil {
		return file.errhandler.get(), file.handle
	}
	for i, param := range strings.Fields(f.Call.Params) {
		h := f.Handle(i)
		if param[0] == '-' {
			h = f.HandleAt(i)
		} else if strings.ContainsAny(param[:1], "&@>") {
			continue
		}
		switch _, class, _ := strings.Cut(param, ":"); {
		case class == "COMM" && comms.find(h) != nil:
			return comms.find(h).errhandler.get(), h
		case class == "WIN" && wins.find(h) != nil:
			return wins.find(h).errhandler.get(), h
		case class == "SESSION" && sessions.find(h) != nil:
			return sessions.find(h).errhandler.get(), h
		case class == "ERRHANDLER" && errhandlers.find(h) != nil && !strings.Contains(strings.ToLower(f.Call.Name), "errhandler"):
			// The call makes an object, and was given its handler.
			if f.Call.Name == "MPI_Session_init" {
				return errhandlers.find(h), sessions.null
			}
			return errhandlers.find(h), comms.null
		}
	}
	return defaultOwner()
}

// defaultOwner takes the errors that concern no object. MPI 4.0 moved them from MPI_COMM_WORLD to
// MPI_COMM_SELF; a program that has left the latter alone gets the older rule.
func defaultOwner() (*Errhandler, Handle) {
	world, self := comms.find(Handle(constant("MPI_COMM_WORLD"))), comms.find(Handle(constant("MPI_COMM_SELF")))
	switch {
	case world == nil || self == nil:
		return errorsAreFatal, comms.null
	case self.errhandler.chosen.Load():
		return self.errhandler.get(), self.handle
	}
	return world.errhandler.get(), world.handle
}

// Reply is struct sluice_reply of capi/core/bridge.h.
type Reply struct {
	handler, state        Address
	extended, owner, code int
}

// A summons is the "error" of MPI_Comm_call_errhandler and its kin, which themselves succeed.
type summons struct{ userCode }

func (s summons) Unwrap() error { return s.userCode }

// Raise returns the code of a call that failed. It ends the job if the handler says so, and leaves a
// handler that is a C function in the reply, for the shim to run.
func (f *Frame) Raise(err error, reply Address) int {
	if f.Call.Tool {
		return toolCode(err)
	}
	message := f.Call.Name + ": " + err.Error()
	if names := f.culprits(err); names != "" {
		message = f.Call.Name + ": argument " + names + ": " + err.Error()
	}
	code := codeOf(err, message)
	switch handler, owner := f.owner(err); {
	case handler.fatal:
		abort(max(classOfCode(code)&0xff, 1), message)
	case handler.function != 0:
		*at[Reply](reply) = Reply{handler.function, handler.state, flag(handler.extended), owner.word(), code}
	}
	if _, ok := errors.AsType[summons](err); ok {
		return 0
	}
	return code
}

func toolCode(err error) int {
	if class := classOf(err); strings.HasPrefix(class, "MPI_T_") {
		return constant(class)
	}
	if errors.Is(err, fault.Unsupported) {
		return constant("MPI_T_ERR_NOT_SUPPORTED")
	}
	return constant("MPI_T_ERR_INVALID")
}

// Crash ends the job with one line, after a panic. The call may have held a lock, so it cannot go on.
func (f *Frame) Crash(cause any) {
	if bad, ok := cause.(interface{ Addr() uintptr }); ok {
		f.crashOnBuffer(bad.Addr())
	}
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	frame, more := frames.Next()
	for more && strings.HasPrefix(frame.Function, "runtime.") {
		frame, more = frames.Next()
	}
	f.crashIn(frame, fmt.Sprint(cause))
}

func (f *Frame) crashOnBuffer(address uintptr) {
	abort(constant("MPI_ERR_BUFFER"), fmt.Sprintf("%s: invalid buffer: an argument or a pending buffer reaches %#x, which is not valid memory", f.Call.Name, address))
}

func (f *Frame) crashIn(where runtime.Frame, cause string) {
	abort(constant("MPI_ERR_INTERN"), fmt.Sprintf("%s: internal error in %s, line %d: %s", f.Call.Name, where.Function, where.Line, cause))
}

// abort ends the job, after writing out what the program has printed.
func abort(code int, reason string) {
	callC(shared.flush)
	if member := process.member.Load(); member != nil {
		member.Abort(code, reason)
	}
	fmt.Fprintln(os.Stderr, "sluice:", reason)
	os.Exit(code)
}
