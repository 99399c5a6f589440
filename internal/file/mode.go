package file

import (
	"math/bits"
	"os"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// A Mode says how a file is opened.
type Mode int

// The modes have the values of the standard ABI.
const (
	Append Mode = 1 << iota
	Create
	DeleteOnClose
	Exclusive
	ReadOnly
	ReadWrite
	Sequential
	UniqueOpen
	WriteOnly
	allModes = 1<<iota - 1
)

func (m Mode) check() error {
	switch {
	case m&^allModes != 0:
		return fault.New(fault.Amode, "it has bits that belong to no mode")
	case bits.OnesCount(uint(m&(ReadOnly|ReadWrite|WriteOnly))) != 1:
		return fault.New(fault.Amode, "it needs exactly one of read-only, write-only and read-write")
	case m&ReadOnly != 0 && m&(Create|Exclusive) != 0:
		return fault.New(fault.Amode, "a file cannot be created read-only")
	case m&ReadWrite != 0 && m&Sequential != 0:
		return fault.New(fault.Amode, "a sequential file is either read or written")
	}
	return nil
}

// flags never has O_APPEND, with which Linux ignores a write's offset.
func (m Mode) flags() (flags int) {
	if m&ReadWrite != 0 {
		flags = os.O_RDWR
	} else if m&WriteOnly != 0 {
		flags = os.O_WRONLY
	}
	if m&Create != 0 {
		flags |= os.O_CREATE
		if m&Exclusive != 0 {
			flags |= os.O_EXCL
		}
	}
	return flags
}

func (m Mode) allows(write bool) error {
	switch {
	case write && m&ReadOnly != 0:
		return fault.New(fault.ReadOnly, "the file was opened only for reading")
	case !write && m&WriteOnly != 0:
		return fault.New(fault.Access, "the file was opened only for writing")
	}
	return nil
}

func (m Mode) allowsSeeking() error {
	if m&Sequential != 0 {
		return fault.New(fault.Unsupported, "a sequential file allows only access at the shared pointer")
	}
	return nil
}
