package job

// partnerOfEach gives each rank a partner on another host, of which there must be one. The first ranks of the hosts
// form a ring, and further ranks look ever farther along it, so that few connections try many pairs of hosts.
func partnerOfEach(hosts []int) []int {
	var ring [][]int
	position := map[int]int{}
	for rank, host := range hosts {
		if _, seen := position[host]; !seen {
			position[host], ring = len(ring), append(ring, nil)
		}
		ring[position[host]] = append(ring[position[host]], rank)
	}
	partners := make([]int, len(hosts))
	for at, ranks := range ring {
		for place, rank := range ranks {
			others := ring[(at+1+place%(len(ring)-1))%len(ring)]
			partners[rank] = others[place%len(others)]
		}
	}
	return partners
}

// partnersOf returns a rank's partner, and the ranks whose partner it is.
func partnersOf(rank int, hosts []int) (ranks []int) {
	partners := partnerOfEach(hosts)
	for other, partner := range partners {
		if partner == rank || other == partners[rank] {
			ranks = append(ranks, other)
		}
	}
	return ranks
}

// watchOtherHosts connects this rank to its partner over TCP. So a host that is cut off, or whose ranks have all
// died, breaks a connection even if nothing is sent, and every rank on a host that is cut off finds that out.
// Sluice's launcher notices both itself, but srun may notice neither.
func (j *joining) watchOtherHosts() {
	if j.Native || !j.spansHosts() {
		return
	}
	partner := int32(partnerOfEach(j.Hosts)[j.Rank])
	if f, ok := j.member.streams.(*fabric); ok {
		f.pings.Open(partner)
	} else {
		j.member.streams.Open(partner)
	}
}
