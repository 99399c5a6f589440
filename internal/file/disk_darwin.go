package file

import (
	"errors"

	"golang.org/x/sys/unix"
)

// These are F_OFD_SETLK, F_OFD_SETLKW and F_OFD_GETLK, which package unix lacks here.
const (
	tryLock     = 90
	waitForLock = 91
	testLock    = 92
)

func fileSystemNamed(status *unix.Statfs_t) fileSystem {
	if unix.ByteSliceToString(status.Fstypename[:]) == "nfs" {
		return bypassable
	}
	return coherent
}

func bypassCache(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_NOCACHE, 1)
	return err
}

func writePages(fd int) error { return unix.Fsync(fd) }

// serverSize takes whichever lock the descriptor allows, which makes an NFS client forget the size.
func serverSize(fd int) (int, error) {
	for _, kind := range []int16{unix.F_RDLCK, unix.F_WRLCK, unix.F_UNLCK} {
		_ = unix.FcntlFlock(uintptr(fd), tryLock, &unix.Flock_t{Type: kind, Start: pastAllData - 2, Len: 1})
	}
	var status unix.Stat_t
	err := unix.Fstat(fd, &status)
	return int(status.Size), err
}

// macOS has no calls for these.

func stopReadAhead(int)        {}
func dropPages(int)            {}
func refreshAttributes(string) {}
func fingerprint(int) int      { return 0 }
func reserve(int, int) error   { return errors.ErrUnsupported }
