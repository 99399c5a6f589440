// Package slab keeps the library's own records outside the Go heap, where they cost the collector nothing
// and can go back to the system at once. Nothing here locks: the owner does.
package slab

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Memory is where one rank's pools get their pages. The zero value maps them from the system.
type Memory struct {
	// Heap takes pages from the Go heap instead, so that the race detector sees them.
	Heap bool
	// Grew, if set, is called after each Map.
	Grew func()
	// Exhausted, if set, is called when the system refuses a mapping, and does not return.
	Exhausted func(bytes int, err error)

	InUse, Peak int64
}

// Map returns n zeroed bytes, which must never hold a Go pointer.
func (m *Memory) Map(n int) []byte {
	b := m.pages(n)
	m.InUse += int64(n)
	m.Peak = max(m.Peak, m.InUse)
	if m.Grew != nil {
		m.Grew()
	}
	return b
}

func (m *Memory) pages(n int) []byte {
	if m.Heap {
		return make([]byte, n)
	}
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(n), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		if m.Exhausted != nil {
			m.Exhausted(n, err)
		}
		panic(err)
	}
	return unsafe.Slice((*byte)(p), n)
}

// Unmap takes back exactly what one Map returned.
func (m *Memory) Unmap(b []byte) {
	m.InUse -= int64(len(b))
	if !m.Heap {
		// It fails only at the limit on mappings, and then the pages merely stay.
		_ = unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b)))
	}
}
