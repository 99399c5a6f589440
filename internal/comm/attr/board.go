package attr

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Board holds copies of values where the C shim reads them, with no lock and without calling Go. Each name has
// one place, and pushes out whatever other name was there. No name is 0.
//
// A place is a sequence lock: a writer makes its version odd, writes, and makes it even again. A reader believes what it
// read between two equal, even versions. Tables write under their own lock, so a copy never outlasts its value.
type Board [1 << boardBits]struct {
	version     atomic.Uint32
	name, value atomic.Uint64
}

const (
	boardBits = 8
	golden    = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio, for Fibonacci hashing
)

func placeOf(name uint64) uint64 { return name * golden >> (64 - boardBits) }

// Put may give up, since a reader that finds nothing asks the table.
func (b *Board) Put(name uint64, value int) {
	place := &b[placeOf(name)]
	if version := place.version.Load(); version%2 == 0 && place.version.CompareAndSwap(version, version+1) {
		place.name.Store(name)
		place.value.Store(uint64(value))
		cacheline.Release(&place.version, version+2)
	}
}

// A publication is where a value may have a copy.
type publication struct {
	board goruntime.Unowned[Board] // lives as long as the process
	name  uint64
}

// withdraw needs no turn as a writer. A name of 0 hides any value, and only this table's lock holder puts this name.
func (p *publication) withdraw() {
	if p.name != 0 {
		p.board.Get()[placeOf(p.name)].name.CompareAndSwap(p.name, 0)
		p.name = 0
	}
}
