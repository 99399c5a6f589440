package coll

// batchTransfers is the most transfers in a batch.
const batchTransfers = 64

// A pairing is what this rank swaps with one peer. Either side may be empty.
type pairing struct {
	peer       int
	send, recv ref
}

// exchange works through count pairings in order. A segment is one batch of them, limited in transfers
// and in bytes, and at most two batches are in flight. So however many peers there are, and however
// long the blocks, a rank has receives posted for only a bounded amount.
//
// Both ends of a pairing cut it into the same pieces, and all ranks take their pairings in one common order.
// The oldest unfinished piece has then been started at both ends, whatever the batches are.
func (b *builder) exchange(count int, pairingAt func(b *builder, i int) pairing) {
	first, bytes := b.posted, 0
	for b.pairing < count && b.posted-first < batchTransfers && bytes < pieceLimit {
		l := pairingAt(b, b.pairing)
		src, dst := l.send.part(b.offset, pieceLimit), l.recv.part(b.offset, pieceLimit)
		if b.offset += pieceLimit; b.offset >= max(l.send.len, l.recv.len) {
			b.pairing, b.offset = b.pairing+1, 0
		}
		bytes += max(src.len, dst.len)
		if l.peer == b.rank && !b.across {
			b.copy(dst, src)
			continue
		}
		if b.inPlace && src.len > 0 {
			saved := b.temp(src.len)
			b.copy(saved, src)
			src = saved
		}
		b.recv(l.peer, dst)
		b.send(l.peer, src)
	}
	b.plan.more = b.pairing < count
	b.wait(b.posted - first)
}

// batches returns about how many times exchange waits for its peers.
func batches(transfers, bytes int) int {
	return 1 + max(transfers/batchTransfers, bytes/pieceLimit)/2
}
