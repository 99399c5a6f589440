package goruntime

import (
	"bytes"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// CalmSysmon stops the Go runtime's monitor thread from interrupting a busy core. For some
// milliseconds after start, and after each sleep, that thread wakes every 20 us, which can double the
// time of short calls on a rank bound to one core. As a batch thread it waits for the scheduler's next
// turn instead. Threads that it starts later inherit the policy: they get their full share of the core, but
// do not preempt on waking.
//
// The monitor is the thread that naps in runtime.usleep. If it is not found, only speed is lost.
func CalmSysmon() {
	const attempts = 3
	for range attempts {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			call, _ := os.ReadFile("/proc/self/task/" + thread.Name() + "/syscall")
			last := call[bytes.LastIndexByte(call, ' ')+1:]
			pc, _ := strconv.ParseUint(string(bytes.TrimSpace(last)), 0, 64)
			if f := runtime.FuncForPC(uintptr(pc)); f != nil && f.Name() == "runtime.usleep" {
				id, _ := strconv.Atoi(thread.Name())
				_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0)
				return
			}
		}
		YieldCore()
	}
}
