package coll

import (
	"math/bits"
	"slices"
)

// Some hosts together hold a forest: the largest subtrees of the reduction tree (tree.go) whose ranks
// are all theirs. Hosts pass on one value for each subtree, and two values are combined only when they
// are the children of a node. So forests may be merged in any order, and the result has the same bits.
//
// Forests are merged in stages, on a butterfly with a power of two of positions. If there are more hosts than that, the
// first few positions have two hosts each. Stage 0 merges those pairs, and later stages blocks of 1, 2, 4... positions.

// A subtree covers ranks lo to hi-1.
type subtree struct{ lo, hi, host int32 }

// An operand is the value of a subtree.
type operand struct {
	subtree
	value ref
}

// A span is the hosts from lo to hi-1.
type span struct{ lo, hi int }

func (s span) has(host int) bool { return host >= s.lo && host < s.hi }

// siblings says whether two subtrees are the children of one node.
func (p *placement) siblings(left, right subtree) bool {
	width := left.hi - left.lo
	return left.hi == right.lo && left.lo%(2*width) == 0 && right.hi == min(right.lo+width, int32(len(p.host)))
}

// grow appends a subtree to a forest, and joins those siblings whose hosts are together.
func (p *placement) grow(forest []subtree, next subtree, together func(a, b int32) bool) []subtree {
	for ; len(forest) > 0; forest = forest[:len(forest)-1] {
		last := forest[len(forest)-1]
		if !p.siblings(last, next) || !together(last.host, next.host) {
			break
		}
		next.lo = last.lo
	}
	return append(forest, next)
}

func (p *placement) findSubtrees() {
	forest := make([]subtree, len(p.host))
	for rank, host := range p.host {
		forest[rank] = subtree{int32(rank), int32(rank + 1), host}
	}
	for stage := range p.stages() {
		first := func(host int32) int {
			own, _ := p.partnersAt(int(host), stage)
			return own.lo
		}
		joined, counts := forest[:0], make([]int, p.hosts)
		for _, s := range forest {
			joined = p.grow(joined, s, func(a, b int32) bool { return first(a) == first(b) })
		}
		if forest = joined; stage == 0 {
			p.subtrees = slices.Clone(forest)
		}
		for _, s := range forest {
			counts[first(s.host)]++
		}
		p.widths = append(p.widths, slices.Max(counts))
	}
}

// forest returns the subtrees that some hosts hold together.
func (p *placement) forest(hosts span) (forest []subtree) {
	for _, s := range p.subtrees {
		if hosts.has(int(s.host)) {
			forest = p.grow(forest, s, func(_, _ int32) bool { return true })
		}
	}
	return forest
}

func (p *placement) stages() int { return bits.Len(uint(p.hosts)) }

// pairs returns how many positions have two hosts.
func (p *placement) pairs() int { return p.hosts - 1<<(p.stages()-1) }

func (p *placement) positionOf(host int) int  { return max(host/2, host-p.pairs()) }
func (p *placement) firstAt(position int) int { return position + min(position, p.pairs()) }

// partnersAt returns the hosts whose forest a host brings to a stage, and those whose forest it is merged with there.
func (p *placement) partnersAt(host, stage int) (own, other span) {
	if stage == 0 {
		if host < 2*p.pairs() {
			other = span{host ^ 1, host ^ 1 + 1}
		}
		return span{host, host + 1}, other
	}
	width := 1 << (stage - 1)
	position := p.positionOf(host) &^ (width - 1)
	return span{p.firstAt(position), p.firstAt(position + width)}, span{p.firstAt(position ^ width), p.firstAt(position ^ width + width)}
}

// bundle returns n bytes from offset off of each value, in one piece. room, which only several values
// need, is where to put them.
func (b *builder) bundle(forest []operand, off, n int, room ref) ref {
	if len(forest) == 1 {
		return forest[0].value.part(off, n)
	}
	for i := range forest {
		b.copy(room.part(i*n, n), forest[i].value.part(off, n))
	}
	return room.part(0, len(forest)*n)
}

// roomFor returns the room that bundle needs for n bytes of each value.
func (b *builder) roomFor(forest []operand, n int) ref {
	if len(forest) == 1 {
		return ref{}
	}
	return b.temp(len(forest) * n)
}

func (b *builder) sendForest(peer int, forest []operand) {
	n := forest[0].value.len
	b.send(peer, b.bundle(forest, 0, n, b.roomFor(forest, n)))
}

// recvForest starts receiving the forest of some hosts, whose values have n bytes.
func (b *builder) recvForest(peer int, hosts span, n int) []operand {
	subtrees := b.placement.forest(hosts)
	values, forest := b.temp(len(subtrees)*n), make([]operand, len(subtrees))
	b.recv(peer, values)
	for i, s := range subtrees {
		forest[i] = operand{s, values.part(i*n, n)}
	}
	return forest
}

// joinForest computes every node whose children are among the operands, and returns what is left.
func (b *builder) joinForest(operands []operand) []operand {
	slices.SortFunc(operands, func(a, b operand) int { return int(a.lo - b.lo) })
	forest := operands[:0]
	for _, next := range operands {
		for ; len(forest) > 0 && b.placement.siblings(forest[len(forest)-1].subtree, next.subtree); forest = forest[:len(forest)-1] {
			left := forest[len(forest)-1]
			next.lo, next.value = left.lo, b.merge(left.value, next.value)
		}
		forest = append(forest, next)
	}
	return forest
}
