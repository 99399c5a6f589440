package file

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A mapping is a range of a file in this rank's address space.
type mapping struct {
	bytes  []byte
	offset int
	// The arguments of the system call, kept for their room.
	targets []unix.Iovec
	sources []unix.RemoteIovec
}

// store copies runs that lie between two offsets inside the file, and returns how many of their bytes it stored.
//
// The kernel does the copying. If the disk is full, or the file is truncated meanwhile, it stops short, where a store
// by this process would raise SIGBUS.
func (m *mapping) store(d *disk, runs []fileRun, from, to int) int {
	if (from < m.offset || to > m.offset+len(m.bytes)) && !m.open(d, from) {
		d.unmappable.Store(true)
		return 0
	}
	m.targets, m.sources = m.targets[:0], m.sources[:0]
	for _, r := range runs {
		m.targets = append(m.targets, unix.Iovec{Base: &m.bytes[r.offset-m.offset], Len: uint64(len(r.data))})
		source := uintptr(unsafe.Pointer(&r.data[0])) // runs keeps it alive, and it does not lie on a stack
		if last := len(m.sources) - 1; last >= 0 && m.sources[last].Base+uintptr(m.sources[last].Len) == source {
			m.sources[last].Len += len(r.data)
		} else {
			m.sources = append(m.sources, unix.RemoteIovec{Base: source, Len: len(r.data)})
		}
	}
	n, err := unix.ProcessVMReadv(unix.Gettid(), m.targets, m.sources, 0)
	if d.dirty.Store(true); err != nil && !errors.Is(err, unix.EFAULT) { // such as a sandbox that forbids the call
		d.unmappable.Store(true)
	}
	return max(n, 0)
}

// open maps at least mappingBytes from an offset.
func (m *mapping) open(d *disk, from int) bool {
	m.close()
	file := d.readable() // a mapping needs the right to read
	if file == nil {
		return false
	}
	m.offset = from &^ (pageBytes - 1)
	m.bytes, _ = unix.Mmap(int(file.Fd()), int64(m.offset), mappingBytes+pageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return m.bytes != nil
}

func (m *mapping) close() {
	if m.bytes != nil {
		clear(m.targets[:cap(m.targets)]) // the collector must not find an address that its heap may come to use
		_ = unix.Munmap(m.bytes)          // fails only for a range that is not mapped
		m.bytes = nil
	}
}
