package sharedmem

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Create maps size new bytes. Their name is good until withdraw is called. The label shows in /proc/PID/maps.
//
// A memfd counts as a file against "ulimit -f". A System V segment is the same kind of memory and does not,
// but a host has only a few thousand of those, so it is the second choice.
func Create(label string, size int) (memory []byte, name Name, withdraw func(), err error) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(size) > limit.Cur {
		if memory, name, err = createSystemV(size); err != nil {
			return nil, name, nil, fmt.Errorf(`%w, for a System V segment; a memfd would exceed "ulimit -f"`, err)
		}
		return memory, name, func() {}, nil
	}
	fd, err := unix.MemfdCreate(label, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, name, nil, err
	}
	withdraw = func() { _ = unix.Close(fd) }
	var stat unix.Stat_t
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err == nil {
		memory, err = mapFile(fd, size)
	}
	if err != nil {
		withdraw()
		return nil, name, nil, err
	}
	name = Name{Process: os.Getpid(), ID: fd, Device: stat.Dev, Node: stat.Ino}
	if unix.Stat(name.path(), &stat) != nil { // the main thread has called pthread_exit, and /proc shows it with no files
		name.Process = unix.Gettid()
	}
	return memory, name, withdraw, nil
}

// Open maps what another process created with the same size.
func Open(name Name, size int) ([]byte, error) {
	if name.SystemV {
		if !name.identifies(ipcNamespace()) {
			return nil, fmt.Errorf("process %d is in another IPC namespace", name.Process)
		}
		return unix.SysvShmAttach(name.ID, 0, 0)
	}
	// A stranger's file must not even be opened.
	var stat unix.Stat_t
	err := unix.Stat(name.path(), &stat)
	if err == nil && !name.identifies(stat) {
		err = unix.ESRCH
	}
	fd := -1
	if err == nil {
		fd, err = unix.Open(name.path(), unix.O_RDWR|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("opening shared memory at %s: %w; the ranks of a host need one user, one pid namespace, "+
			"and a program that is readable and not setuid, setgid or setcap", name.path(), err)
	}
	defer func() { _ = unix.Close(fd) }()
	return mapFile(fd, size)
}

func (n Name) path() string { return fmt.Sprintf("/proc/%d/fd/%d", n.Process, n.ID) }

func (n Name) identifies(stat unix.Stat_t) bool { return stat.Dev == n.Device && stat.Ino == n.Node }

func mapFile(fd, size int) ([]byte, error) {
	start, err := unix.MmapPtr(fd, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// ipcNamespace is zero on a kernel that has only one.
func ipcNamespace() (stat unix.Stat_t) {
	_ = unix.Stat("/proc/thread-self/ns/ipc", &stat)
	return stat
}

// createSystemV removes the segment at once. Linux keeps it, and lets others attach, until its last mapping goes.
func createSystemV(size int) ([]byte, Name, error) {
	const noReserve = 0o10000 // SHM_NORESERVE: only the pages that are touched count as committed
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|noReserve|0o600)
	if err != nil {
		return nil, Name{}, err
	}
	defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }() // its creator always may
	memory, err := unix.SysvShmAttach(id, 0, 0)
	namespace := ipcNamespace()
	return memory, Name{SystemV: true, Process: os.Getpid(), ID: id, Device: namespace.Dev, Node: namespace.Ino}, err
}
