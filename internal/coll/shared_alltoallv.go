package coll

import "encoding/binary"

// lengthBytes come before each block of an Alltoallv in a mailbox, and hold its length.
const lengthBytes = 8

// sharedAlltoallv moves the blocks that fit their place in the mailbox in one round. No rank knows all the lengths, but the
// two ends of a block know its own. In that round the ranks also tell each other how much is left. If that would keep further
// rounds well filled, it takes those, and otherwise goes as messages.
var sharedAlltoallv = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 {
		work := copies(2*b.size, 0) + float64(b.size)*lineCost
		return b.inRounds(1, work, work)
	},
	build: func(b *builder) {
		piece := b.mailboxPiece()
		switch {
		case b.segment == 0:
			b.firstRoundOfAlltoallv()
		case b.moreRounds > 0:
			b.transpose(mailbox, piece, func(block ref) ref { return b.ifLong(block).part((b.segment-1)*piece, piece) })
			b.plan.more = b.segment < b.moreRounds
		default:
			b.exchange(b.size, func(b *builder, turn int) pairing {
				l := pairwisePairing(b, turn)
				return pairing{l.peer, b.ifLong(l.send), b.ifLong(l.recv)}
			})
		}
	},
}

func (b *builder) isLong(block ref) bool { return block.len > b.mailboxPiece()-lengthBytes }
func (b *builder) ifLong(block ref) ref  { return keepIf(block, b.isLong(block)) }

// firstRoundOfAlltoallv posts the longest of this rank's long blocks, and their sum.
func (b *builder) firstRoundOfAlltoallv() {
	longest, sum := 0, 0
	for peer := range b.size {
		n := b.ifLong(b.blockFor(peer)).len
		longest, sum = max(longest, n), sum+n
	}
	rests := b.commonRow(2 * lengthBytes)
	b.await()
	b.add(step{action: doPostBlockLength, dst: rests.at(b.rank).part(0, lengthBytes), count: longest})
	b.add(step{action: doPostBlockLength, dst: rests.at(b.rank).part(lengthBytes, lengthBytes), count: sum})
	b.transpose(mailbox, b.mailboxPiece(), func(block ref) ref { return keepIf(block, !b.isLong(block)) })
	all := rests.filled().first
	all.len *= b.size
	b.add(step{action: doSurvey, src: all})
	b.plan.more = true
}

// survey decides, alike on all ranks, how the long blocks are to go.
func (o *operation) survey(rests []byte) {
	longest, most, total := 0, 0, 0
	for ; len(rests) > 0; rests = rests[2*lengthBytes:] {
		sum := int(binary.NativeEndian.Uint64(rests[lengthBytes:]))
		longest, most, total = max(longest, int(binary.NativeEndian.Uint64(rests))), max(most, sum), total+sum
	}
	if o.moreRounds = 0; longest == 0 || o.mailboxPiece() == 0 {
		return
	}
	rounds, mean := ceilDiv(longest, o.mailboxPiece()), total/o.size
	inRounds := o.inRounds(rounds, copies(2*rounds*o.size, 2*most), copies(2*rounds*o.size, 2*mean))
	if inRounds >= clearlyLess*o.estimate(2*batches(0, most), messages(o.size, most), messages(o.size, mean)) {
		return
	}
	o.moreRounds = rounds
	for peer := 0; peer < o.size && o.engine.Observed(); peer++ {
		if block := o.blockFor(peer); peer != o.rank && o.isLong(block) {
			o.engine.CountShared(&o.team.local, peer, block.len)
		}
	}
}
