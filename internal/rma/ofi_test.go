//go:build ofi

package rma

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	_ "github.com/sluice-mpi/sluice/internal/transport/ofi/libfabric"
)

// This setup usesRDMA every Put and Get that has no gaps, on the provider that FI_PROVIDER names.
var pulling = setup{"ofi", []string{
	"SLUICE_TRANSPORTS=shm,ofi", "SLUICE_COPY=attach", "SLUICE_CHUNK_SIZE=1KiB", "SLUICE_INTERFACES=" + os.Getenv("SLUICE_INTERFACES"),
}, onHosts(0, 1, 1, 2)}

func init() { setups = append(setups, pulling) }

func TestATargetLendsAndBorrowsOnlyWithinItsPart(t *testing.T) {
	pulling.run(t, func(world *comm.Comm) {
		v := newVictim(world, Created)
		before := slices.Clone(v.memory)
		if v.rank == 0 {
			// An origin that believes the part to be longer passes its own check.
			v.targets[1].size += guardBytes
			outside, at := words(make([]int64, 2)), run(1, partBytes-8, 2)
			check(v.Lock(1, true, false))
			must(v.Put(outside, at, false))
			refused(v.Flush(1, false), fault.Range, "16 bytes from byte 88")
			must(v.Get(outside, at, false))
			refused(v.Unlock(1), fault.Range, "16 bytes from byte 88")
			require(binary.LittleEndian.Uint64(outside.Contiguous()[8:]) == 0, "a Get read past the part")
		}
		check(v.Free())
		require(slices.Equal(v.memory, before), "a refused Put changed the window")
	})
}
