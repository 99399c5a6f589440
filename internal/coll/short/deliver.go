package short

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func pack(dst []byte, src datatype.Buffer) {
	if src.Layout == nil {
		cacheline.Copy(dst, src.Contiguous())
	} else {
		src.Pack(dst, 0)
	}
}

// keep copies a rank's own block, unless it is in place.
func keep(dst, src datatype.Buffer) {
	switch {
	case dst == src:
	case dst.Layout == nil && src.Layout == nil:
		copy(dst.Contiguous(), src.Contiguous())
	default:
		goruntime.Enter(func() { datatype.Copy(dst, src) }) // it needs much stack
	}
}

// readsAlone reports whether the posts that a call reads go from one core to just this one.
func (r *Ring) readsAlone(c *Call) bool {
	return !r.crowded && (r.ranks == 2 || c.Kind.is(toRoot))
}

func (r *Ring) unpack(c *Call, dst datatype.Buffer, src []byte) {
	switch {
	case dst.Layout != nil:
		dst.Unpack(src, 0)
	case len(src) > inlineBytes && r.readsAlone(c):
		cacheline.Take(dst.Contiguous()[:len(src)], src)
	default:
		cacheline.Copy(dst.Contiguous()[:len(src)], src)
	}
}

// postBlocks fills a post with a block for each other rank, at equal distances.
func (r *Ring) postBlocks(c *Call, data []byte, pitch int) {
	for rank := range r.ranks {
		if rank == r.rank {
			continue
		}
		block, place := c.In.Block(rank, c.Bytes), data
		if c.Kind.is(uneven) {
			binary.NativeEndian.PutUint32(place, uint32(block.Len))
			place = place[lengthBytes:]
		}
		pack(place[:block.Len], block)
		data = data[pitch:]
	}
}

// block returns what a rank has posted for this one.
func (r *Ring) block(c *Call, rank int) []byte {
	s, index := r.slot(rank), 0
	if c.Kind.is(scatters) {
		if index = r.rank; r.rank > rank {
			index--
		}
	}
	data := r.data(rank, s, index*int(s.length), int(s.length))
	if c.Kind == Scatterv || c.Kind == Alltoallv {
		return data[lengthBytes:][:binary.NativeEndian.Uint32(data)]
	}
	return data
}

// place returns where the block from a rank belongs.
func (c *Call) place(rank int) datatype.Buffer {
	if c.Kind.is(fromRoot) {
		return c.Out.Buffer
	}
	return c.Out.Block(rank, c.Bytes)
}

func (r *Ring) deliver(c *Call, outcome Outcome) {
	switch {
	case c.Kind == Bcast && c.Root == r.rank, c.Kind.is(toRoot) && c.Root != r.rank:
	case c.Kind.is(reduces):
		r.reduce(c)
	case c.Kind.is(fromRoot) && c.Root != r.rank:
		r.unpack(c, c.Out.Buffer, r.block(c, c.Root))
	case c.Kind.is(fromRoot):
		keep(c.Out.Buffer, c.In.Block(r.rank, c.Bytes))
	default:
		r.gather(c, outcome == TooLong)
	}
}

func (r *Ring) gather(c *Call, partly bool) {
	for rank := range r.ranks {
		if partly {
			if r.Unsent[rank] = rank == r.rank || r.slot(rank).length == tooLong; r.Unsent[rank] {
				continue
			}
		}
		switch dst := c.Out.Block(rank, c.Bytes); {
		case rank != r.rank:
			r.unpack(c, dst, r.block(c, rank))
		case c.Kind.is(scatters):
			keep(dst, c.In.Block(rank, c.Bytes))
		default:
			keep(dst, c.In.Buffer)
		}
	}
}

// reduce computes the tree of package coll over the ranks that this one's result covers. It goes from left to right. The
// bits of a rank are then the heights of the whole subtrees before it, and scratch memory has a place for each height.
func (r *Ring) reduce(c *Call) {
	n, last := c.Out.Len, r.ranks-1
	switch c.Kind {
	case Scan:
		last = r.rank
	case Exscan:
		last = r.rank - 1
	default:
	}
	if n == 0 || last < 0 {
		return
	}
	own := c.In.Slice(c.Skip, n)
	if r.ranks == 1 {
		keep(c.Out.Buffer, own)
		return
	}
	if own.Layout != nil || c.In.Base == c.Out.Base && r.rank == last-1 {
		pack(r.scratch[:n], own)
		own = datatype.Bytes(r.scratch[:n])
	}
	result := r.scratch[len(r.scratch)-r.quarter:][:n]
	if c.Out.Layout == nil {
		result = c.Out.Contiguous()
	}
	for rank := 1; rank < last; rank += 2 {
		height := bits.TrailingZeros(^uint(rank))
		r.merge(c, own, r.scratch[height*r.quarter:][:n], rank, 1<<height-1)
	}
	if r.merge(c, own, result, last, last); c.Out.Layout != nil {
		c.Out.Unpack(result, 0)
	}
}

// merge sets dst to a rank's operand, combined with the subtrees before it whose heights are the set bits.
func (r *Ring) merge(c *Call, own datatype.Buffer, dst []byte, rank, heights int) {
	n := len(dst)
	if rank == r.rank {
		copy(dst, own.Contiguous())
	} else {
		r.unpack(c, datatype.Bytes(dst), r.data(rank, r.slot(rank), c.Skip, n))
	}
	for ; heights != 0; heights &= heights - 1 {
		if height := bits.TrailingZeros(uint(heights)); height > 0 {
			c.combine(r.scratch[height*r.quarter:][:n], dst)
		} else if rank-1 == r.rank {
			c.combine(own.Contiguous(), dst)
		} else {
			left := r.data(rank-1, r.slot(rank-1), c.Skip, n)
			if c.combine(left, dst); n > inlineBytes && r.readsAlone(c) {
				cacheline.Own(left)
			}
		}
	}
}

func (c *Call) combine(left, right []byte) {
	if c.Loop.Exists() {
		c.Loop.Run(left, right)
		return
	}
	goruntime.Enter(func() {
		count := 1
		if len(left) != c.ElementSize {
			count = len(left) / c.ElementSize
		}
		c.Combiner.Combine(unsafe.Pointer(&left[0]), unsafe.Pointer(&right[0]), count)
	})
}
