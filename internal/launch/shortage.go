package launch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A shortage is a lack of threads or memory, of which Go's runtime dies. Its message is followed by pages of stacks,
// and does not name the ulimit that is the likely cause.
type shortage struct {
	what    string
	markers []string // the runtime writes each of these in one piece
	limits  []ulimit
}

// A ulimit is a resource limit as the shell shows it.
type ulimit struct {
	flag     string
	resource int
	unit     uint64
}

var (
	processLimit = ulimit{"-u", unix.RLIMIT_NPROC, 1}
	memoryLimits = []ulimit{{"-v", unix.RLIMIT_AS, 1024}, {"-d", unix.RLIMIT_DATA, 1024}}

	shortages = []shortage{
		{
			"could not start a thread",
			[]string{"runtime: failed to create new OS thread", "pthread_create failed"},
			append([]ulimit{processLimit}, memoryLimits...), // for its stack
		},
		{
			"ran out of memory",
			[]string{"runtime: out of memory", "runtime: cannot allocate memory", "out of memory allocating", "failed to reserve page summary memory"},
			memoryLimits,
		},
	}
)

// advice names the limits, for a host whose values are not known.
func advice(limits []ulimit) string {
	var flags []string
	for _, l := range limits {
		flags = append(flags, l.flag)
	}
	return "see ulimit " + strings.Join(flags, ", ")
}

// values gives those of the limits that this process has, and its children inherit.
func values(limits ...ulimit) string {
	var set []string
	for _, l := range limits {
		var limit unix.Rlimit
		if unix.Getrlimit(l.resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
			set = append(set, fmt.Sprintf("ulimit %s is %d", l.flag, limit.Cur/l.unit))
		}
	}
	if set == nil {
		return advice(limits)
	}
	return strings.Join(set, ", ")
}

// withProcessLimit adds the limit to an error of fork that means it.
func withProcessLimit(err error) error {
	if errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("%w: the limit on processes and threads is reached (%s)", err, values(processLimit))
	}
	return err
}

// A shortageWatch is given a copy of standard error, and keeps the first shortage that it finds there. It is safe from any goroutine.
type shortageWatch struct{ found atomic.Pointer[shortage] }

func (w *shortageWatch) Write(p []byte) (int, error) {
	for i, s := range shortages {
		if slices.ContainsFunc(s.markers, func(words string) bool { return bytes.Contains(p, []byte(words)) }) {
			w.found.CompareAndSwap(nil, &shortages[i])
		}
	}
	return len(p), nil
}

// here describes the shortage for a process of this host, which who names. It is empty if there was no shortage.
func (w *shortageWatch) here(who string) string {
	if s := w.found.Load(); s != nil {
		return fmt.Sprintf("%s %s (%s)", who, s.what, values(s.limits...))
	}
	return ""
}

// elsewhere is here for a process of another host.
func (w *shortageWatch) elsewhere(who string) string {
	if s := w.found.Load(); s != nil {
		return fmt.Sprintf("%s %s (%s)", who, s.what, advice(s.limits))
	}
	return ""
}

// explain adds a shortage, if there was one, to a failure that will be shown.
func (f *Failure) explain(shortage string) {
	if shortage != "" && f.Err != nil {
		f.Err = fmt.Errorf("%w; %s", f.Err, shortage)
	}
}
