package coll

import "math/bits"

// The reduction tree. The value of ranks lo to hi-1 is left op right, where left covers the largest
// power of two below their count. Seen from the leaves: at distance 1, 2, 4 and so on, each aligned
// block of that many ranks is combined with the block after it, if there is one. A scan gives a rank
// the tree over the ranks that it covers. Algorithms choose only who computes each node, so all give
// the same bits.

// mostLevels bounds the height of the tree.
const mostLevels = 32

// split returns the first rank of the right subtree of ranks lo to hi-1.
func split(lo, hi int) int { return lo + 1<<(bits.Len(uint(hi-lo-1))-1) }

// merge computes a node, and returns where its value is. It overwrites right if that is scratch memory.
func (b *builder) merge(left, right ref) ref {
	if right.space != scratch {
		owned := b.temp(right.len)
		b.copy(owned, right)
		right = owned
	}
	b.combine(left, right)
	return right
}

// A row is one operand from each rank, at even distances.
type row struct {
	first ref
	pitch int
	gap   int // if not 0, rank gap-1 has no place in the row
}

// newRow spaces operands of n bytes. Long ones get cache lines of their own.
func newRow(first ref, n int) row {
	first.len = n
	if n > cacheLine/2 {
		return row{first: first, pitch: roundUp(n, cacheLine)}
	}
	return row{first: first, pitch: n}
}

func (r row) at(rank int) ref {
	if r.gap > 0 && rank >= r.gap {
		rank--
	}
	r.first.off += rank * r.pitch
	return r.first
}

func (r row) filled() row {
	r.first.back = true
	return r
}

// part returns the same n bytes of each operand.
func (r row) part(off, n int) row {
	r.first = r.first.part(off, n)
	return r
}

// collapse reduces a row that no other rank is using, and returns where the result is.
// own stands for this rank's operand.
func (b *builder) collapse(operands row, own ref, lo, hi int) ref {
	if hi-lo > 1 {
		mid := split(lo, hi)
		left := b.collapse(operands, own, lo, mid)
		right := b.collapse(operands, own, mid, hi)
		last := operands.at(hi - 1)
		b.copy(last, right)
		b.combine(left, last)
		return last
	}
	if lo == b.rank {
		return own
	}
	return operands.at(lo)
}

// fold reduces ranks lo to hi-1 of a row into dst, and leaves the row unchanged. own stands for this
// rank's operand. spare has room for one operand for each level of the tree but the lowest.
func (b *builder) fold(dst ref, operands row, own ref, lo, hi int, spare row) {
	leaf := func(rank int) ref {
		if rank == b.rank {
			return own
		}
		return operands.at(rank)
	}
	if hi-lo == 1 {
		b.copy(dst, leaf(lo))
		return
	}
	mid := split(lo, hi)
	b.fold(dst, operands, own, mid, hi, spare)
	left := leaf(lo)
	if mid-lo > 1 {
		left = spare.at(0)
		b.fold(left, operands, own, lo, mid, row{first: spare.at(1), pitch: spare.pitch})
	}
	b.combine(left, dst)
}

// tempRow returns scratch memory for count operands of n bytes.
func (b *builder) tempRow(count, n int) row {
	r := newRow(b.temp(0), n)
	b.temp(count * r.pitch)
	return r
}

// wanted returns which of the n bytes at offset off of a reduction's result this rank keeps: they
// start skip bytes in, and belong in dst.
func (b *builder) wanted(off, n int) (dst ref, skip int) {
	start := 0
	if b.kind.scatters() {
		for rank := range b.rank {
			start += b.share(rank)
		}
	}
	skip = min(max(start-off, 0), n)
	return b.output().part(max(off-start, 0), n-skip), skip
}

// keep stores this rank's share of value, which is the result from offset off on.
func (b *builder) keep(value ref, off int) {
	dst, skip := b.wanted(off, value.len)
	b.copy(dst, value.part(skip, dst.len))
}

// resultPlace returns where to receive n bytes of the result, and whether keep must follow.
func (b *builder) resultPlace(off, n int) (dst ref, temporary bool) {
	if dst, _ = b.wanted(off, n); dst.len == n {
		return dst, false
	}
	return b.temp(n), true
}
