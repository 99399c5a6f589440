package mpi

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/file"
)

// A File is one file that all ranks of a communicator have open. Each rank sees it through a view, which at
// first is all of its bytes; see [File.SetView]. [ReadAt], [WriteAt] and their kin move the data.
//
// A collective call on a file fails on every rank or on none.
type File struct {
	core *file.File
	comm *Comm
}

// A FileMode says how [OpenFile] opens a file. It is exactly one of the first three, joined by | with any others.
type FileMode int

// The modes.
const (
	ModeReadOnly      = FileMode(file.ReadOnly)
	ModeWriteOnly     = FileMode(file.WriteOnly)
	ModeReadWrite     = FileMode(file.ReadWrite)
	ModeCreate        = FileMode(file.Create)        // if it is missing; a file that exists keeps its contents
	ModeExclusive     = FileMode(file.Exclusive)     // with ModeCreate, the file must be missing
	ModeAppend        = FileMode(file.Append)        // both pointers start at the end
	ModeDeleteOnClose = FileMode(file.DeleteOnClose) // Close removes the file
	ModeUniqueOpen    = FileMode(file.UniqueOpen)    // a promise that nothing else has the file open, which lets NFS cache it
)

// The classes of error that files add. An error from the system also matches its own, such as [io/fs.ErrNotExist].
var (
	ErrAccess     error = fault.Access     // a denied permission, or a read of a file opened for writing
	ErrAmode      error = fault.Amode      // modes that do not go together
	ErrBadFile    error = fault.BadFile    // a name that is too long, or is that of a directory
	ErrFile       error = fault.File       // a File that is nil or closed
	ErrFileExists error = fault.FileExists // with [ModeExclusive]
	ErrFileInUse  error = fault.FileInUse  // a file that the system holds, such as a running program
	ErrIO         error = fault.IO         // any other failure of the file system
	ErrNoSpace    error = fault.NoSpace    // a full disk
	ErrNoSuchFile error = fault.NoSuchFile // a missing file or folder
	ErrQuota      error = fault.Quota      // a quota that is used up
	ErrReadOnly   error = fault.ReadOnly   // a write to a read-only file or file system
)

// OpenFile is collective. Every rank gives the same mode, and a name of the same file.
func OpenFile(c *Comm, name string, mode FileMode) (*File, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	core, err := file.Open(c.core, name, file.Mode(mode), nil)
	if err != nil {
		return nil, err
	}
	return &File{core, c}, nil
}

var errNoFile = fault.New(fault.File, "the file is nil or zero; use one that OpenFile gave")

func (f *File) usable() error {
	switch {
	case f == nil || f.core == nil:
		return errNoFile
	case f.comm.process.finalized.Load():
		return errFinalized
	}
	return nil
}

func (f *File) call(do func() error) error {
	if err := f.usable(); err != nil {
		return err
	}
	return do()
}

func (f *File) ask(do func() (int, error)) (int64, error) {
	if err := f.usable(); err != nil {
		return 0, err
	}
	n, err := do()
	return int64(n), err
}

// Close is collective. It waits for the file's requests, but not for the storage device; [File.Sync] does that.
func (f *File) Close() error { return f.call(func() error { return f.core.Close() }) }

// Sync is collective. It returns once all that any rank has written is on the storage device.
func (f *File) Sync() error { return f.call(func() error { return f.core.Sync() }) }

// Size returns the length of the file in bytes.
func (f *File) Size() (int64, error) { return f.ask(func() (int, error) { return f.core.Size() }) }

// SetSize is collective. It truncates or extends the file to so many bytes.
func (f *File) SetSize(size int64) error {
	return f.call(func() error { return f.core.SetSize(int(size)) })
}

// Preallocate is collective. It reserves storage for the first size bytes, and never shortens the file.
// A file system that cannot reserve only has its free space checked.
func (f *File) Preallocate(size int64) error {
	return f.call(func() error { return f.core.Preallocate(int(size)) })
}

// SetAtomicity is collective. In atomic mode, accesses that overlap happen one after the other, so none
// sees or leaves a mixture.
func (f *File) SetAtomicity(atomic bool) error {
	return f.call(func() error { return f.core.SetAtomic(atomic) })
}

// SetHint is collective. It sets one of MPI's hints for files, such as "cb_buffer_size" or "cb_nodes", to
// rank 0's value. A hint never changes a result, and an unknown one is ignored.
func (f *File) SetHint(key, value string) error {
	var hints info.Hints
	hints.Set(key, value)
	return f.call(func() error { return f.core.SetHints(&hints) })
}

// Seek moves the rank's own pointer as [io.Seeker] does, but counts elements of the view.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	return f.ask(func() (int, error) { return f.core.Seek(int(offset), whence) })
}

// SeekShared is collective. It is [File.Seek] for the pointer that all ranks share.
func (f *File) SeekShared(offset int64, whence int) error {
	return f.call(func() error { return f.core.SeekShared(int(offset), whence) })
}

// SharedPosition returns where the shared pointer stands, in elements of the view.
func (f *File) SharedPosition() (int64, error) {
	return f.ask(func() (int, error) { return f.core.SharedPosition() })
}
