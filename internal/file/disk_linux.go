package file

import "golang.org/x/sys/unix"

// These locks belong to the descriptor, so ranks in one process exclude each other, and the program's closing
// of another descriptor drops none.
const (
	testLock    = unix.F_OFD_GETLK
	tryLock     = unix.F_OFD_SETLK
	waitForLock = unix.F_OFD_SETLKW
)

const beeGFSMagic = 0x19830326

func fileSystemNamed(status *unix.Statfs_t) fileSystem {
	switch uint32(status.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return local
	case beeGFSMagic:
		return readingAhead
	case unix.NFS_SUPER_MAGIC, unix.V9FS_MAGIC:
		return bypassable
	case unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return caching
	}
	return coherent
}

func bypassCache(fd int) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_DIRECT)
	}
	return err
}

func stopReadAhead(fd int) { _ = unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) }

// dropPages takes the whole file, since the kernel keeps a page that a range covers only in part.
func dropPages(fd int) { _ = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) }

// writePages hands what has been written to the server, and does not wait for its storage device.
func writePages(fd int) error {
	return uninterrupted(func() error { return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) })
}

func askServer(fd int, path string) (status unix.Statx_t, err error) {
	err = uninterrupted(func() error {
		return unix.Statx(fd, path, unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, &status)
	})
	return status, err
}

func serverSize(fd int) (int, error) {
	status, err := askServer(fd, "")
	return int(status.Size), err
}

func refreshAttributes(path string) { _, _ = askServer(unix.AT_FDCWD, path) }

// fingerprint tells the files of local disks apart. It is 0 if it is unknown.
func fingerprint(fd int) int {
	var status unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &status)
	return int(status.Ino)<<32 ^ int(status.Btime.Sec)*1e9 ^ int(status.Btime.Nsec)
}

func reserve(fd, size int) error {
	return uninterrupted(func() error { return unix.Fallocate(fd, 0, 0, int64(size)) })
}
