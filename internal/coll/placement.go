package coll

import "math/bits"

// A placement says how the ranks of a team lie on several hosts. It is the same on every rank, and never
// changes. Hosts are numbered in the order of their first ranks.
type placement struct {
	hosts   int
	most    int     // ranks on the fullest host
	host    []int32 // of each rank
	order   []int32 // the ranks, host by host
	index   []int32 // where each rank is in order
	start   []int32 // where each host begins in order, and then its length
	leaders []int32 // the first rank of each host

	subtrees []subtree // the largest parts of the reduction tree that lie on one host, in rank order
	widths   []int     // for each stage (forest.go): the most subtrees that a host can bring to it

	// For each power of two, the most ranks of one host whose peer is on another: when peers differ in
	// that bit, and when they are so many places further round the circle.
	flipped, shifted []int
}

// newPlacement returns nil if hostOf is equal for all ranks.
func newPlacement(size int, hostOf func(rank int) int) *placement {
	elsewhere := 0
	for elsewhere < size && hostOf(elsewhere) == hostOf(0) {
		elsewhere++
	}
	if elsewhere == size {
		return nil
	}
	p := &placement{host: make([]int32, size), order: make([]int32, 0, size), index: make([]int32, size)}
	numbers := map[int]int32{}
	var residents [][]int32
	for rank := range size {
		number, known := numbers[hostOf(rank)]
		if !known {
			number = int32(len(residents))
			numbers[hostOf(rank)], residents = number, append(residents, nil)
		}
		p.host[rank], residents[number] = number, append(residents[number], int32(rank))
	}
	for _, ranks := range residents {
		p.start, p.leaders = append(p.start, int32(len(p.order))), append(p.leaders, ranks[0])
		p.order, p.most = append(p.order, ranks...), max(p.most, len(ranks))
	}
	p.hosts, p.start = len(residents), append(p.start, int32(size))
	for i, rank := range p.order {
		p.index[rank] = int32(i)
	}
	for distance := 1; distance < size; distance *= 2 {
		p.flipped = append(p.flipped, p.crossing(func(rank int) int { return rank ^ distance }))
		p.shifted = append(p.shifted, p.crossing(func(rank int) int { return (rank + distance) % size }))
	}
	p.findSubtrees()
	return p
}

// crossing returns the most ranks of one host whose peers are on others.
func (p *placement) crossing(peerOf func(rank int) int) (most int) {
	for host := range p.hosts {
		count := 0
		for _, rank := range p.ranksOn(host) {
			if peer := peerOf(int(rank)); peer < len(p.host) && p.hostOf(peer) != host {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

func (p *placement) hostOf(rank int) int      { return int(p.host[rank]) }
func (p *placement) ranksOn(host int) []int32 { return p.order[p.start[host]:p.start[host+1]] }

// localIndex returns how many ranks of its host come before a rank.
func (p *placement) localIndex(rank int) int { return int(p.index[rank] - p.start[p.host[rank]]) }

// hostLevels returns the height of a binary tree over the hosts.
func (p *placement) hostLevels() int { return bits.Len(uint(p.hosts - 1)) }

// rankFrom returns the rank i places on in order, going round the circle from the first of a host.
func (p *placement) rankFrom(host, i int) int {
	return int(p.order[(int(p.start[host])+i)%len(p.order)])
}

// ranksFrom returns how many ranks there are on count hosts, going round the circle from a host.
func (p *placement) ranksFrom(host, count int) int {
	end := host + count
	return end/p.hosts*len(p.order) + int(p.start[end%p.hosts]-p.start[host])
}

// A group is some of a team's ranks, which a builder can number from 0 as if they were all.
type group struct {
	ranks []int32
	// The rank standIn, if it is not 0, takes the place of number standInAt.
	standIn, standInAt int
}

func (g *group) rankOf(number int) int {
	switch {
	case g.ranks == nil:
		return number
	case g.standIn > 0 && number == g.standInAt:
		return g.standIn
	}
	return int(g.ranks[number])
}

// among runs build with the size of g, this rank's number in it, and peers that are numbers in it.
func (b *builder) among(g group, number int, build func()) {
	rank, size := b.rank, b.size
	b.group, b.rank, b.size = g, number, len(g.ranks)
	build()
	b.group, b.rank, b.size = group{}, rank, size
}

// ownHost returns this rank's host, and locals its ranks.
func (b *builder) ownHost() int    { return b.placement.hostOf(b.rank) }
func (b *builder) locals() []int32 { return b.placement.ranksOn(b.ownHost()) }

// leader returns the rank that sends and receives for this host: the root if it is here, and otherwise the first.
func (b *builder) leader(root int) int {
	if b.placement.hostOf(root) == b.ownHost() {
		return root
	}
	return int(b.placement.leaders[b.ownHost()])
}

// onHost runs build among the ranks of this host, and gives it the number of their leader.
func (b *builder) onHost(root int, build func(leader int)) {
	leader := b.placement.localIndex(b.leader(root))
	b.among(group{ranks: b.locals()}, b.placement.localIndex(b.rank), func() { build(leader) })
}

// asLeader runs build among the leaders, whose numbers are their hosts'. Other ranks do nothing.
func (b *builder) asLeader(root int, build func()) {
	if b.rank == b.leader(root) {
		b.among(group{b.placement.leaders, root, b.placement.hostOf(root)}, b.ownHost(), build)
	}
}
