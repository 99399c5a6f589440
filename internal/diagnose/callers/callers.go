// Package callers tells from stacks which MPI call a goroutine is in, so that no call has to say so itself.
// It also tells whether a thread or goroutine is free to make another.
package callers

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"strings"
	"unicode"
)

const module = "github.com/sluice-mpi/sluice/"

// A Stack is deep enough to reach from the engine to the program.
type Stack [32]uintptr

// Capture stores the stack of its caller's caller. It takes about a microsecond.
func (s *Stack) Capture() { clear(s[runtime.Callers(3, s[:]):]) }

// A Site is a call as the program made it.
type Site struct {
	Name string `json:"name"`
	// File and Line are known for Go.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Background says that a goroutine of the library made it, and so the program is not held up.
	Background bool `json:"background,omitempty"`
}

func (s Site) String() string {
	if s.File == "" {
		return s.Name
	}
	return fmt.Sprintf("%s at %s:%d", s.Name, path.Join(path.Base(path.Dir(s.File)), path.Base(s.File)), s.Line)
}

// Site returns the outermost call of the library that lies under the program's innermost frame.
func (s *Stack) Site() (site Site) {
	depth := 0
	for depth < len(s) && s[depth] != 0 {
		depth++
	}
	frames := runtime.CallersFrames(s[:depth])
	for more := depth > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name, ours := strings.CutPrefix(frame.Function, module)
		ours = ours && !strings.HasSuffix(frame.File, "_test.go")
		switch {
		case name == "runtime.goexit":
			site.Background = true
		case ours && (name == "mpi.Run" || strings.HasPrefix(name, "internal/launch/inproc.")):
			more = false
		case ours && strings.HasPrefix(name, "mpi."):
			site.Name = goName(name)
		case ours && name == "capi/internal/face.LeaveAtExit":
			return Site{Name: "MPI_Session_finalize"}
		case ours && inLibrary(name):
		case site.Name == "" && strings.HasPrefix(name, "main.call"): // the C face's glue
			return Site{Name: cName(strings.TrimPrefix(name, "main.call"))}
		case site.Name == "" && strings.HasPrefix(name, "main.entered"): // its way back in from a direct call
			return Site{Name: cName(strings.TrimPrefix(name, "main.entered"))}
		default:
			site.File, site.Line, more = frame.File, frame.Line, false
		}
	}
	site.Name = cmp.Or(site.Name, "a call")
	return site
}

func inLibrary(function string) bool {
	return strings.HasPrefix(function, "capi/") || strings.HasPrefix(function, "internal/") && !strings.HasPrefix(function, "internal/testing/conformance")
}

// goName turns mpi.Recv[...] into Recv, and mpi.(*Comm).Barrier into Barrier.
func goName(function string) string {
	function = strings.ReplaceAll(function, "[...]", "")
	return strings.TrimSuffix(function[strings.LastIndexByte(function, '.')+1:], "-fm")
}

// cName turns CommSplit into MPI_Comm_split.
func cName(camel string) string {
	name := []rune("MPI")
	for i, r := range camel {
		if unicode.IsUpper(r) {
			if name = append(name, '_'); i > 0 {
				r = unicode.ToLower(r)
			}
		}
		name = append(name, r)
	}
	return string(name)
}
