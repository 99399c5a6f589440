package engine

import (
	"fmt"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// BoardSize is the length of each rank's board.
const BoardSize = transport.BoardSize

// Board returns the page-aligned, sparse and at first zero region that belongs to a rank of this host.
// A page counts in the resident size of every rank that touches it, and a read maps 64 KiB around it.
func (e *Engine) Board(jobRank int) []byte { return e.host.Board(int32(jobRank)) }

// ClearBoard zeroes whole pages of any board, and gives them back to the system.
func (e *Engine) ClearBoard(pages []byte) { e.host.Clear(pages) }

// Wake follows a store to a word that the ranks may be watching. It costs one load for each that is awake.
func (e *Engine) Wake(jobRanks ...int32) {
	for _, rank := range jobRanks {
		e.host.Wake(rank)
	}
}

// CanAttach reports whether ReadPeer is allowed. The answer may differ between pairs of ranks.
func (e *Engine) CanAttach(jobRank int) bool {
	return jobRank == e.config.Rank || e.config.Settings.Copy != "staging" && e.host.CanAttach(int32(jobRank))
}

// ReadPeer copies from the private memory of a rank of this host.
func (e *Engine) ReadPeer(jobRank int, dst []byte, address uintptr) error {
	if err := e.host.Read(int32(jobRank), unsafe.Pointer(unsafe.SliceData(dst)), address, len(dst)); err != 0 {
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
	e.lock()
	defer e.unlock()
	e.Grew()
	return e.arena.Bytes(e.arena.Get(n), n)
}

// ReleaseScratch takes back what Scratch returned.
func (e *Engine) ReleaseScratch(b []byte) {
	if cap(b) > 0 {
		e.lock()
		defer e.unlock()
		e.arena.Put(slab.BlockOf(b[:1]))
		e.stillTrims = 0
		e.Grew()
	}
}
