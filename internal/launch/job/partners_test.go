package job

import (
	"slices"
	"testing"
)

func TestPartnersAreFewAndTryEveryPairOfSomeHosts(t *testing.T) {
	for _, c := range []struct{ hosts, each int }{{2, 1}, {2, 5}, {3, 1}, {5, 2}, {9, 4}, {16, 8}} {
		hosts := make([]int, c.hosts*c.each)
		for rank := range hosts {
			hosts[rank] = 100 - rank%c.hosts
		}
		pairs := map[[2]int]bool{}
		for rank, host := range hosts {
			partners := partnersOf(rank, hosts)
			if len(partners) < 1 || len(partners) > 2 {
				t.Errorf("%+v: rank %d has the partners %v", c, rank, partners)
			}
			for _, partner := range partners {
				if hosts[partner] == host || !slices.Contains(partnersOf(partner, hosts), rank) {
					t.Errorf("%+v: rank %d has the partner %d", c, rank, partner)
				}
				pairs[[2]int{host, hosts[partner]}] = true
			}
		}
		if len(pairs) != c.hosts*(c.hosts-1) {
			t.Errorf("%+v: %d pairs of hosts are tried", c, len(pairs))
		}
	}
}
