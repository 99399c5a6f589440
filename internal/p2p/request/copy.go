package request

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
)

// Copies holds the bytes of buffered sends: those that were blocked in a cycle, and that the library has copied so that
// their calls can return. All here needs the runtime.
type Copies struct {
	CopiedBytes, PeakCopiedBytes int64
	// CopyReceived, if set, is called just before a delivered copy is dropped.
	CopyReceived func(r *Record)

	arena  slab.Arena
	blocks map[slab.ID]slab.Block
}

// CopyCost returns the memory that a copy of n bytes takes.
func CopyCost(n int64) int64 { return n + credit.EnvelopeCost + slab.BlockOverhead }

// CopyFootprint is CopiedBytes with the gaps that dropped copies have left between the others.
func (c *Copies) CopyFootprint() int64 { return max(c.CopiedBytes, c.arena.Pinned()) }

// NewCopy returns room for a copy of n bytes, which must go to KeepCopy or FreeCopy.
func (c *Copies) NewCopy(n int) (slab.Block, []byte) {
	c.CopiedBytes += CopyCost(int64(n))
	c.PeakCopiedBytes = max(c.PeakCopiedBytes, c.CopiedBytes)
	block := c.arena.Get(n)
	return block, c.arena.Bytes(block, n)
}

// FreeCopy takes back the room for n bytes.
func (c *Copies) FreeCopy(block slab.Block, n int) {
	c.arena.Put(block)
	c.CopiedBytes -= CopyCost(int64(n))
}

// KeepCopy attaches a copy to a send until that is concluded. Until UseCopy, the send still reads the program's buffer.
func (c *Copies) KeepCopy(id slab.ID, r *Record, block slab.Block) {
	if c.blocks == nil {
		c.blocks = map[slab.ID]slab.Block{}
	}
	c.blocks[id] = block
	r.Flags |= Buffered
}

// CopyOf returns the copy of a buffered send.
func (c *Copies) CopyOf(id slab.ID, r *Record) datatype.Buffer {
	return datatype.Bytes(c.arena.Bytes(c.blocks[id], int(r.Capacity)))
}

// UseCopy has a buffered send go on from its copy, and so finishes it.
func (t *Table) UseCopy(id slab.ID, r *Record) {
	if r.Flags&pinned != 0 {
		t.unpin(id, r)
	}
	r.Flags &^= Gapped | pinned
	t.SetBuffer(id, r, t.CopyOf(id, r))
	// If it was cancelled meanwhile, only the receiver's next answer tells how it ends.
	if r.Flags&Cancelling == 0 {
		t.Finish(id, r)
	}
}

func (c *Copies) dropCopy(id slab.ID, r *Record) {
	if c.CopyReceived != nil {
		c.CopyReceived(r)
	}
	c.FreeCopy(c.blocks[id], int(r.Capacity))
	if delete(c.blocks, id); len(c.blocks) == 0 {
		c.blocks = nil
	}
}
