package conformance_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

var confinements = []string{denyAttach, "all on one core"}

// confine restricts this thread, and replaces the process with the command.
func confine(restriction string, command []string) error {
	runtime.LockOSThread()
	restrict := keepToOneCore
	if restriction == denyAttach {
		restrict = filterAttach
	}
	if err := restrict(); err != nil {
		return fmt.Errorf("%s: %w", restriction, err)
	}
	return unix.Exec(command[0], command, os.Environ())
}

func keepToOneCore() error {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core := 0; one.Count() == 0; core++ {
		if allowed.IsSet(core) {
			one.Set(core)
		}
	}
	return unix.SchedSetaffinity(0, &one)
}

// filterAttach makes cross-memory attach fail with EPERM, as a container's seccomp profile does.
func filterAttach() error {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	if _, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0); !errors.Is(err, unix.EPERM) {
		return errors.Join(errors.New("the filter lets attach through"), err)
	}
	return nil
}
