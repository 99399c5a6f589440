package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// The lowest rank of each host creates its segment. A rank that cannot open that, as in a container of its own,
// counts as another host.

func segmentKey(leader int) string { return fmt.Sprint("shm", leader) }
func apartKey(leader int) string   { return fmt.Sprint("apart", leader) }

func (j *joining) sharing() bool { return j.settings.Uses("shm") && shm.Shareable }

// share returns when every rank has tried to map its host's segment.
func (j *joining) share() (err error) {
	leader, rings := j.neighbours[0], ringsOf(len(j.neighbours), j.settings)
	shares := j.sharing() && len(j.neighbours) > 1
	if shares && j.Rank == leader {
		var (
			address  string
			withdraw func()
		)
		if j.segment, address, withdraw, err = shm.Create(rings); err != nil {
			return fault.New(fault.Launch, "%w", err)
		}
		defer withdraw()
		if err := j.Put(segmentKey(leader), address); err != nil {
			return err
		}
	}
	if err := j.Fence(); err != nil {
		return err
	}
	if err := j.checkSettings(); err != nil || !j.sharing() {
		return err
	}
	if shares && j.Rank != leader {
		address, err := j.Get(leader, segmentKey(leader))
		if err != nil {
			return err
		}
		j.segment, j.unshared = shm.Attach(rings, address)
	}
	if j.segment != nil {
		own, _ := cpuset.Allowed() // none, if the kernel will not say
		j.segment.AddCores(own)
		j.segment.Enrol(slices.Index(j.neighbours, j.Rank))
	}
	return j.Fence()
}

// apart returns the neighbours that have not mapped the segment.
func (j *joining) apart() (ranks []string) {
	for place, rank := range j.neighbours {
		if !j.segment.Enrolled(place) {
			ranks = append(ranks, strconv.Itoa(rank))
		}
	}
	return ranks
}

// findHosts ends with a fence, and tells every rank which ones share memory after all.
func (j *joining) findHosts() error {
	if j.segment != nil && j.Rank == j.neighbours[0] {
		if err := j.Put(apartKey(j.Rank), strings.Join(j.apart(), " ")); err != nil {
			return err
		}
	}
	if err := j.Fence(); err != nil {
		return err
	}
	j.hosts = eachAlone(j.Size)
	if !j.sharing() {
		return nil
	}
	leaders, apart := map[int]int{}, map[int][]string{}
	for rank, host := range j.Hosts {
		leader, seen := leaders[host]
		if !seen {
			leaders[host] = rank
			continue
		}
		if _, asked := apart[leader]; !asked {
			list, err := j.Get(leader, apartKey(leader))
			if err != nil {
				return err
			}
			apart[leader] = strings.Fields(list)
		}
		switch place := slices.Index(apart[leader], strconv.Itoa(rank)); {
		case place < 0:
			j.hosts[rank] = leader
		case place == 0 && rank == j.Rank:
			warn(fmt.Sprintf("%d of the ranks on the host of rank %d cannot share its memory, and use the network, which is slower. Rank %d failed in %v",
				len(apart[leader]), leader, rank, j.unshared))
		}
	}
	return nil
}

// eachAlone returns the hosts of a job in which no two ranks share one.
func eachAlone(size int) []int {
	hosts := make([]int, size)
	for rank := range hosts {
		hosts[rank] = rank
	}
	return hosts
}
