package face

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/file"
)

// A File is an open file with what only C needs.
type File struct {
	object
	*file.File
	errhandler handling
	name       string
	session    *Session
	requests   origin
	split      atomic.Pointer[Request] // the split collective that has begun
}

const fileKind = 4

var (
	files  registry[File, *File]
	noFile File // MPI_FILE_NULL, which holds the default error handler
)

func defineFiles() {
	files.open(fileKind, "file", "MPI_FILE_NULL", "MPI_ERR_FILE")
	noFile.handle = files.null
}

// File reads a file. Where it is optional, MPI_FILE_NULL stands for the default.
func (f *Frame) File(i int, h Handle, optional bool) *File {
	if optional && h == files.null {
		return &noFile
	}
	o := files.find(h)
	f.require(o != nil, i, &files.handleKind, h)
	return o
}

// PutFile stores a file. In both ABIs its handle is a pointer.
func (f *Frame) PutFile(i int, o *File) { f.PutInt(i, 8, files.handleOf(o).word()) }

// A fileError comes from a request, and goes to the handler of its file.
type fileError struct {
	error
	to *File
}

func (e *fileError) Unwrap() error { return e.error }

// fileOwner returns the file whose handler takes an error, or nil if no file's does.
func (f *Frame) fileOwner(err error) *File {
	if e, ok := errors.AsType[*fileError](err); ok {
		return e.to
	}
	name, h := f.Call.Name, files.null
	switch {
	case strings.HasPrefix(f.Call.Params, "file:"):
		h = f.Handle(0)
	case strings.HasPrefix(f.Call.Params, "-file:"):
		h = f.HandleAt(0)
	case name != "MPI_File_open" && name != "MPI_File_delete" && !strings.HasPrefix(name, "MPI_Register_datarep"):
		return nil
	}
	if o := files.find(h); o != nil {
		return o
	}
	return &noFile
}

var fileModes = enum[file.Mode]{
	"MPI_MODE_APPEND": file.Append, "MPI_MODE_CREATE": file.Create, "MPI_MODE_DELETE_ON_CLOSE": file.DeleteOnClose,
	"MPI_MODE_EXCL": file.Exclusive, "MPI_MODE_RDONLY": file.ReadOnly, "MPI_MODE_RDWR": file.ReadWrite,
	"MPI_MODE_SEQUENTIAL": file.Sequential, "MPI_MODE_UNIQUE_OPEN": file.UniqueOpen, "MPI_MODE_WRONLY": file.WriteOnly,
}

// fileSystems may come before a name and a colon, to tell ROMIO which driver to use. Each is mounted, and needs none.
var fileSystems = strings.Fields("ufs nfs xfs lustre gpfs panfs")

func pathOf(name string) string {
	if system, path, ok := strings.Cut(name, ":"); ok && slices.Contains(fileSystems, strings.ToLower(system)) {
		return path
	}
	return name
}

func FileOpen(c *Comm, name string, amode int, hints *Info) (*File, error) {
	var mode file.Mode
	for constantName, own := range fileModes {
		if bit := constant(constantName); amode&bit != 0 {
			mode, amode = mode|own, amode&^bit
		}
	}
	if amode != 0 {
		mode = -1 // which Open refuses on all ranks
	}
	inner, err := file.Open(c.Comm, pathOf(name), mode, openingHints(c, hints))
	if err != nil {
		return nil, err
	}
	f := &File{File: inner, name: name, session: c.session}
	f.requests.special = f
	f.errhandler.set(noFile.errhandler.get())
	return files.add(f)
}

// FileClose leaves the handle of a file that failed to close, for its error handler. A second call ends it.
func FileClose(f *File) error {
	if err := f.Close(); err != nil && !errors.Is(err, fault.File) {
		return err
	}
	files.remove(f)
	f.errhandler.end()
	return nil
}

func FileDelete(name string, _ *Info) error   { return file.Delete(pathOf(name)) }
func FileSync(f *File) error                  { return f.Sync() }
func FileSetSize(f *File, size int) error     { return f.SetSize(size) }
func FilePreallocate(f *File, size int) error { return f.Preallocate(size) }
func FileGetSize(f *File) (int, error)        { return f.Size() }
func FileGetGroup(f *File) (*Group, error)    { return newGroup(f.Group(), f.session) }
func FileSetInfo(f *File, hints *Info) error  { return f.SetHints(hints.given()) }
func FileSetAtomicity(f *File, on bool) error { return f.SetAtomic(on) }
func FileGetAtomicity(f *File) (bool, error)  { return f.Atomic(), nil }

func FileGetAmode(f *File) (amode int, _ error) {
	for name, own := range fileModes {
		if f.Mode()&own != 0 {
			amode |= constant(name)
		}
	}
	return amode, nil
}

func FileGetInfo(f *File) (*Info, error) {
	used := &Info{}
	f.Hints(&used.Hints)
	used.Set("mpi_memory_alloc_kinds", memoryKinds)
	if len(f.name) < constant("MPI_MAX_INFO_VAL") {
		used.Set("filename", f.name)
	}
	return infos.add(used)
}

var whences = enum[int]{"MPI_SEEK_SET": io.SeekStart, "MPI_SEEK_CUR": io.SeekCurrent, "MPI_SEEK_END": io.SeekEnd}

func FileSeek(f *File, offset, whence int) error {
	_, err := f.Seek(offset, known(whences, whence))
	return err
}

func FileSeekShared(f *File, offset, whence int) error {
	return f.SeekShared(offset, known(whences, whence))
}
func FileGetPosition(f *File) (int, error)               { return f.Position() }
func FileGetPositionShared(f *File) (int, error)         { return f.SharedPosition() }
func FileGetByteOffset(f *File, offset int) (int, error) { return f.ByteOffset(offset) }
