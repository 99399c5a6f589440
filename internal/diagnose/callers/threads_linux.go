package callers

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A sighting is what the kernel says of a thread. Two are equal and dormant only if it has not run in between.
type sighting struct {
	dormant  bool
	switches string
}

// Program returns the ids of the program's threads.
func (t Threads) Program() []int { return slices.Sorted(maps.Keys(t.look())) }

// count returns how many threads the program has, and how many of them only another one could wake: idle workers
// of OpenMP or a BLAS, and those that join. It looks twice, since one may start or wake another that was seen before it.
func (t Threads) count() (all, dormant int, known bool) {
	first, second := t.look(), t.look()
	for _, s := range second {
		if s.dormant {
			dormant++
		}
	}
	return len(second), dormant, len(second) > 0 && maps.Equal(first, second)
}

// look returns nil if it cannot see every thread.
func (t Threads) look() map[int]sighting {
	entries, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return nil
	}
	ids := make([]int, len(entries))
	for i, entry := range entries {
		ids[i], _ = strconv.Atoi(entry.Name())
	}
	seen := map[int]sighting{}
	for _, id := range ids {
		status := taskFile(id, "status")
		switch {
		case field(status, "Threads") != strconv.Itoa(len(ids)): // one has begun or ended meanwhile
			return nil
		case field(status, "Name") == t.OwnName, slices.Contains(t.Own, id), strings.HasPrefix(field(status, "State"), "Z"):
		case waitsForThread(taskFile(id, "syscall"), ids):
			seen[id] = sighting{true, field(status, "voluntary_ctxt_switches")}
		default:
			seen[id] = sighting{}
		}
	}
	return seen
}

func taskFile(id int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/%s", id, name))
	return string(text)
}

func field(status, name string) string {
	_, rest, _ := strings.Cut("\n"+status, "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// waitsForThread reports whether a thread's system call is a wait with no time limit that only a thread of this
// process can end. A wait in Go's code does not count: that thread is in an MPI call.
func waitsForThread(syscall string, threads []int) bool {
	const wait, waitBitset, private, realtime = 0, 9, 128, 256
	var number int
	var address, op, value, timeout, unused, pc uintptr
	_, err := fmt.Sscan(syscall, &number, &address, &op, &value, &timeout, &unused, &unused, &unused, &pc)
	if command := uint32(op) &^ (private | realtime); err != nil || number != unix.SYS_FUTEX || command != wait && command != waitBitset {
		return false
	}
	joins := slices.Contains(threads, int(int32(value))) // pthread_join waits for the kernel to clear a thread's id
	return timeout == 0 && (op&private != 0 || joins) && runtime.FuncForPC(pc) == nil
}

// signalDoubt grades how a signal handler of the program could wake dormant threads. A handler may post a semaphore,
// and Python's may do anything. SIGINT is left out, since Python always catches it.
func signalDoubt() Doubt {
	const firstRealtime = 34 // the C library keeps two for itself
	caught, err := strconv.ParseUint(field(taskFile(os.Getpid(), "status"), "SigCgt"), 16, 64)
	catches := func(signals ...unix.Signal) bool {
		return slices.ContainsFunc(signals, func(signal unix.Signal) bool { return caught>>(signal-1)&1 != 0 })
	}
	switch {
	case err != nil, caught>>(firstRealtime-1) != 0, catches(unix.SIGALRM, unix.SIGVTALRM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGCHLD, unix.SIGIO):
		return Real
	case catches(unix.SIGHUP, unix.SIGTERM):
		// A server may idle until it is told to end, but no program relies on that to get a send received.
		return Unseen
	}
	return Formal
}
