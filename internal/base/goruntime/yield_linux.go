package goruntime

import "golang.org/x/sys/unix"

// YieldCore lets another thread that is ready run on this core.
func YieldCore() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
