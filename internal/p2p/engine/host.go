package engine

import (
	"fmt"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// CollectiveRegionSize is the length of each rank's collective region.
const CollectiveRegionSize = transport.CollectiveRegionSize

// CollectiveRegion returns the page-aligned, sparse and at first zero region that belongs to a rank of this host.
// A page counts in the resident size of every rank that touches it, and a read maps 64 KiB around it.
func (e *Engine) CollectiveRegion(jobRank int) []byte {
	return e.core.Router.Host.CollectiveRegion(int32(jobRank))
}

// ClearRegion zeroes whole pages of any collective region, and gives them back to the system.
func (e *Engine) ClearRegion(pages []byte) { e.core.Router.Host.Clear(pages) }

// Wake follows a store to a word that the ranks may be watching. It costs one load for each that is awake.
func (e *Engine) Wake(jobRanks ...int32) {
	for _, rank := range jobRanks {
		e.core.Router.Host.WakeAt(rank, transport.OnAnything)
	}
}

// CanAttach reports whether CopyPeer is allowed. The answer may differ between pairs of ranks.
func (e *Engine) CanAttach(jobRank int) bool { return e.core.Rendezvous.CanAttach(int32(jobRank)) }

// CopyPeer writes or reads the private memory of a rank of this host.
func (e *Engine) CopyPeer(write bool, jobRank int, local unsafe.Pointer, remote uintptr, n int) error {
	host := e.core.Router.Host
	copyBytes := host.Read
	if write {
		copyBytes = host.Write
	}
	if errno := copyBytes(int32(jobRank), local, remote, n); errno != 0 {
		return errno
	}
	return nil
}

// ReadPeer is CopyPeer into a slice.
func (e *Engine) ReadPeer(jobRank int, dst []byte, address uintptr) error {
	if err := e.CopyPeer(false, jobRank, unsafe.Pointer(unsafe.SliceData(dst)), address, len(dst)); err != nil {
		return fmt.Errorf("reading %d bytes from rank %d: %w", len(dst), jobRank, err)
	}
	return nil
}

// Scratch returns n bytes with arbitrary contents, which must never hold a Go pointer.
// They count in Stats, and go back to the system a moment after ReleaseScratch.
func (e *Engine) Scratch(n int) []byte {
	if n == 0 {
		return nil
	}
	e.core.Lock()
	b := e.core.Scratch(n)
	e.core.Unlock()
	return b
}

// ReleaseScratch takes back what Scratch returned.
func (e *Engine) ReleaseScratch(b []byte) {
	if cap(b) > 0 {
		e.core.Lock()
		defer e.core.Unlock()
		e.core.ReleaseScratch(b)
	}
}

// OnIdle registers a function to be called, with no lock held, each time the engine gives memory back.
// That goes on periodically from a call to Scratch or Busy until nothing more can be given back.
func (e *Engine) OnIdle(trim func()) {
	e.core.Lock()
	defer e.core.Unlock()
	e.core.OnTrim(trim)
}

// Busy has the functions of OnIdle called again in a moment.
func (e *Engine) Busy() {
	e.core.Lock()
	defer e.core.Unlock()
	e.core.Grew()
}
