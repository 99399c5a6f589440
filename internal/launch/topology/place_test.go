package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
)

// machine describes cores of two threads: CPU n+cores is the sibling of n. The functions give each core's parts.
func machine(cores int, socket, node, cache func(core int) int) fstest.MapFS {
	sysfs := fstest.MapFS{}
	write := func(text any, format string, args ...any) {
		sysfs[fmt.Sprintf(format, args...)] = &fstest.MapFile{Data: fmt.Appendln(nil, text)}
	}
	sharing := func(part func(int) int, core int) string {
		return cpuset.Format(slices.DeleteFunc(upTo(2*cores), func(cpu int) bool { return part(cpu%cores) != part(core) }))
	}
	for cpu := range 2 * cores {
		core := cpu % cores
		write(socket(core), "cpu/cpu%d/topology/physical_package_id", cpu)
		write(sharing(func(core int) int { return core }, core), "cpu/cpu%d/topology/thread_siblings_list", cpu)
		if node != nil {
			write(sharing(cache, core), "cpu/cpu%d/cache/index3/shared_cpu_list", cpu)
			write(sharing(node, core), "node/node%d/cpulist", node(core))
			write(fmt.Sprint("0-", node(cores-1)), "node/online")
		}
	}
	return sysfs
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func every(n int) func(int) int { return func(core int) int { return core / n } }

var (
	// interleaved has 8 cores, the even ones on socket 0, and says nothing of caches or memory.
	interleaved = machine(8, func(core int) int { return core % 2 }, nil, nil)
	// chiplets has 16 cores: 8 to a socket, 4 to a NUMA node, 2 to a cache.
	chiplets = machine(16, every(8), every(4), every(2))
)

func TestRanksAreMappedAndBound(t *testing.T) {
	for _, c := range []struct {
		sysfs  fstest.MapFS
		cpus   string
		ranks  int
		policy Policy
		want   string // each rank's CPUs, then the spare ones
	}{
		{interleaved, "0-15", 2, Policy{}, "0,2,4,6,8,10,12,14 1,3,5,7,9,11,13,15 | "},
		{interleaved, "0-15", 3, Policy{}, "0,2,8,10 4,6,12,14 1,3,9,11 | 5,7,13,15"},
		{interleaved, "0-2,8", 2, Policy{BindTo: Core}, "0 2 | 1,8"},
		{interleaved, "0,2,8,10", 3, Policy{}, "0 8 2 | 10"},
		{interleaved, "4-5", 3, Policy{}, "any any any | "},
		{interleaved, "4-5", 4, Policy{BindTo: Core}, "4 4 5 5 | "},
		{interleaved, "0-15", 2, Policy{BindTo: Host}, "any any | "},
		{interleaved, "70-71", 2, Policy{}, "70 71 | "},
		{interleaved, "0-7", 2, Policy{MapBy: NUMA}, "0,2,4,6 1,3,5,7 | "},
		{interleaved, "0-7", 2, Policy{BindTo: Cache}, "0,2,4,6 1,3,5,7 | "},

		{chiplets, "0-31", 3, Policy{MapBy: Core}, "0,16 1,17 2,18 | 3-15,19-31"},
		{chiplets, "0-31", 3, Policy{MapBy: Thread}, "0 16 1 | 2-15,17-31"},
		{chiplets, "0-15", 3, Policy{MapBy: Cache}, "0-1 2-3 4-5 | 6-15"},
		{chiplets, "0-15", 5, Policy{MapBy: NUMA}, "0-1 4-7 8-11 12-15 2-3 | "},
		{chiplets, "0-15", 4, Policy{MapBy: Socket}, "0-3 8-11 4-7 12-15 | "},
		{chiplets, "0-15", 4, Policy{MapBy: Socket, PerPart: 2}, "0-3 4-7 8-11 12-15 | "},
		{chiplets, "0-31", 4, Policy{MapBy: Socket, BindTo: Core}, "0 8 1 9 | 2-7,10-31"},
		{chiplets, "0-15", 3, Policy{MapBy: Socket, BindTo: Socket}, "0-7 8-15 0-7 | "},
		{chiplets, "0-15", 4, Policy{MapBy: Socket, BindTo: NUMA}, "0-3 8-11 4-7 12-15 | "},
		{chiplets, "0-15", 3, Policy{MapBy: Core, BindTo: Cache}, "0-1 0-1 2-3 | 4-15"},
		{chiplets, "0-31", 2, Policy{BindTo: Socket}, "0-7,16-23 8-15,24-31 | "},
		{chiplets, "0-31", 1, Policy{BindTo: NUMA}, "0-3,16-19 | 4-15,20-31"},
		{chiplets, "0-2,8", 4, Policy{MapBy: Socket}, "0 8 1 2 | "}, // a full socket is passed over
		{chiplets, "0,8", 4, Policy{MapBy: Socket}, "0 8 0 8 | "},

		{chiplets, "0-31", 2, Policy{CPUs: 3}, "0-2 3-5 | 6-31"},
		{chiplets, "0-31", 4, Policy{MapBy: Socket, CPUs: 4}, "0-3 8-11 4-7 12-15 | 16-31"},
		{chiplets, "0-1,16-17", 2, Policy{CPUs: 2}, "0,16 1,17 | "},
		{chiplets, "0-31", 2, Policy{Granted: 4}, "0-1,16-17 8-9,24-25 | 2-7,10-15,18-23,26-31"},
		{chiplets, "0-3", 2, Policy{Granted: 2, BindTo: Core}, "0-1 2-3 | "},
		{chiplets, "0-1", 2, Policy{Granted: 4}, "0 1 | "},
		{chiplets, "0-15", 5, Policy{CPUs: 4}, "5 ranks of 4 CPUs each need 20 CPUs, but there are only 16"},
		{chiplets, "0-15", 5, Policy{MapBy: NUMA, CPUs: 3}, "only 4 of 5 ranks get 3 CPUs within one part of the host; map by a larger part, or by slot"},
	} {
		cpus, _ := cpuset.Parse(c.cpus)
		bound, spare, err := Read(c.sysfs, cpus).Place(c.ranks, c.policy)
		var words []string
		for _, own := range bound {
			if words = append(words, cpuset.Format(own)); own == nil {
				words[len(words)-1] = "any"
			}
		}
		got := strings.Join(append(words, "|", cpuset.Format(spare)), " ")
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%d ranks on %s with %+v:\n got %s\nwant %s", c.ranks, c.cpus, c.policy, got, c.want)
		}
	}
}

func TestRanksThatFitShareNoCPU(t *testing.T) {
	whole := Read(chiplets, upTo(32))
	rapid.Check(t, func(t *rapid.T) {
		cpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 31), 1, 32, rapid.ID).Draw(t, "cpus")
		host := slices.DeleteFunc(slices.Clone(whole), func(c cpu) bool { return !slices.Contains(cpus, c[Thread]) })
		ranks := rapid.IntRange(1, 40).Draw(t, "ranks")
		p := Policy{
			MapBy: Level(rapid.IntRange(0, int(Socket)).Draw(t, "map")), BindTo: Level(rapid.IntRange(0, int(Socket)).Draw(t, "bind")),
			PerPart: rapid.IntRange(0, 2).Draw(t, "per part"), CPUs: rapid.IntRange(0, 3).Draw(t, "each"), Granted: rapid.IntRange(0, 3).Draw(t, "granted"),
		}
		bound, spare, err := host.Place(ranks, p)
		if err != nil {
			if p.CPUs == 0 {
				t.Fatal(err)
			}
			return
		}
		all := slices.Concat(append(bound, spare)...)
		if slices.ContainsFunc(all, func(cpu int) bool { return !slices.Contains(cpus, cpu) }) {
			t.Fatalf("%v goes beyond the inherited CPUs", bound)
		}
		if ranks > len(cpus) || p.BindTo > Core || p.PerPart > 0 {
			return
		}
		if !slices.Equal(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(cpus))) {
			t.Fatalf("%v and spare %v do not divide the CPUs", bound, spare)
		}
		if slices.ContainsFunc(bound, func(own []int) bool { return len(own) == 0 || p.CPUs > 0 && len(own) != p.CPUs }) {
			t.Fatalf("a rank of %v has the wrong number of CPUs", bound)
		}
	})
}

func TestABindingIsDescribed(t *testing.T) {
	host := Read(chiplets, upTo(16))
	if got := host.Describe([]int{3, 4}); got != "is bound to CPUs 3-4 (socket 0, NUMA nodes 0-1)" {
		t.Error(got)
	}
	if got := host.Describe(nil); got != "is not bound, and may use CPUs 0-15" {
		t.Error(got)
	}
}
