package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"golang.org/x/sys/unix"
)

// A disk is a rank's descriptor of the file. Its errors have their classes.
type disk struct {
	file *os.File
	data interface { // the file, or a wrapper of it such as flushed
		io.ReaderAt
		io.WriterAt
	}
	system   fileSystem
	device   bool // its size does not say where it ends
	uncached bool // each call is a round trip to a server
	direct   bool // uncached, with O_DIRECT

	writeOnly bool
	reopen    sync.Once // sets reader
	reader    *os.File  // see readable

	dirty, closed atomic.Bool
	unmappable    atomic.Bool // storing through a mapping has been refused
	locked        sync.Mutex  // the kernel's locks do not keep apart the users of one descriptor
}

func openDisk(name string, mode Mode, permissions os.FileMode) (*disk, error) {
	// Opening a named pipe would wait for its other end.
	status, err := os.Stat(name)
	if err == nil && status.Mode()&(fs.ModeDir|fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return nil, fault.New(fault.BadFile, "%s is a directory, a pipe or a socket", name)
	}
	device := err == nil && status.Mode()&fs.ModeDevice != 0
	file, err := os.OpenFile(name, mode.flags(), permissions)
	if err != nil {
		return nil, classify(err)
	}
	d := &disk{file: file, data: file, device: device, writeOnly: mode&WriteOnly != 0}
	if !device {
		d.system = fileSystemOf(d.statfs)
	}
	return d, nil
}

func (d *disk) fd() int { return int(d.file.Fd()) }

func (d *disk) statfs(status *unix.Statfs_t) error { return unix.Fstatfs(d.fd(), status) }

// readable returns a descriptor like the rank's own that may also read, or nil if the user may only write the file.
func (d *disk) readable() *os.File {
	if !d.writeOnly {
		return d.file
	}
	d.reopen.Do(func() {
		flag := os.O_RDWR // for a mapping
		if d.direct {
			flag = os.O_RDONLY
		}
		reader, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(d.fd()), flag, 0)
		if err == nil && (!d.direct || bypassCache(int(reader.Fd())) == nil) {
			d.reader = reader
		} else if err == nil {
			_ = reader.Close() // nothing was written
		}
	})
	return d.reader
}

func (d *disk) close() error {
	if d.closed.Swap(true) {
		return nil
	}
	if d.reopen.Do(func() {}); d.reader != nil {
		_ = d.reader.Close() // it has written nothing but through a mapping on a local disk, which closing does not flush
	}
	return classify(d.file.Close())
}

func remove(name string) error {
	if err := unix.Unlink(name); err != nil { // os.Remove would take an empty directory too
		return classify(&fs.PathError{Op: "remove", Path: name, Err: err})
	}
	return nil
}

// read is short only at the end of the file, or with an error.
func (d *disk) read(b []byte, offset int) (int, error) {
	n, err := d.data.ReadAt(b, int64(offset))
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, classify(err)
}

// write is short only with an error.
func (d *disk) write(b []byte, offset int) (int, error) {
	n, err := d.data.WriteAt(b, int64(offset))
	d.dirty.Store(true)
	return n, classify(err)
}

func (d *disk) move(write bool, b []byte, offset int) (int, error) {
	if write {
		return d.write(b, offset)
	}
	return d.read(b, offset)
}

func (d *disk) sync() error {
	if !d.dirty.Swap(false) && d.system != readingAhead {
		return nil
	}
	err := d.file.Sync()
	if errors.Is(err, unix.EINVAL) { // a device such as /dev/null
		return nil
	}
	return classify(err)
}

// uninterrupted repeats a system call that a signal has cut short.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// failed adds the file's name and a class to the error of a system call, which may be nil.
func (d *disk) failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return classify(&fs.PathError{Op: call, Path: d.file.Name(), Err: err})
}

var classes = map[unix.Errno]fault.Class{
	unix.ENOENT: fault.NoSuchFile, unix.EEXIST: fault.FileExists, unix.EACCES: fault.Access, unix.EPERM: fault.Access,
	unix.EROFS: fault.ReadOnly, unix.ENOSPC: fault.NoSpace, unix.EDQUOT: fault.Quota, unix.EFAULT: fault.Buffer,
	unix.ETXTBSY: fault.FileInUse, unix.EBUSY: fault.FileInUse,
	unix.ENAMETOOLONG: fault.BadFile, unix.ENOTDIR: fault.BadFile, unix.EISDIR: fault.BadFile, unix.ELOOP: fault.BadFile,
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[unix.Errno](err)
	class, ok := classes[errno]
	if !ok {
		class = fault.IO
	}
	return fault.New(class, "%w", err)
}
