// Package topology describes a host's CPUs, and gives each of its ranks some of them.
package topology

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
)

// A Level is a kind of part of a host, from the smallest up.
type Level int

// The levels.
const (
	Unset Level = iota
	Thread
	Core
	L2    // the cores that share a level-2 cache
	Cache // those that share a level-3 cache
	NUMA
	Socket
	Host
)

// A cpu holds the number of its part at each level. That at Thread is the kernel's number for it.
type cpu [Host + 1]int

// A Topology lists CPUs with neighbours together.
type Topology []cpu

// Read groups cpus by what sysfs, the kernel's folder /sys/devices/system, says.
// A CPU that it does not describe is a core, and a socket that it does not divide is one cache and one NUMA node.
func Read(sysfs fs.FS, cpus []int) Topology {
	list := func(format string, number int) []int {
		text, _ := fs.ReadFile(sysfs, fmt.Sprintf(format, number))
		parsed, _ := cpuset.Parse(string(text))
		return parsed
	}
	nodeOf := map[int]int{}
	online, _ := fs.ReadFile(sysfs, "node/online")
	nodes, _ := cpuset.Parse(string(online))
	for _, node := range nodes {
		for _, number := range list("node/node%d/cpulist", node) {
			nodeOf[number] = node
		}
	}
	t := make(Topology, len(cpus))
	for i, number := range cpus {
		first := func(file string, otherwise int) int { return append(list("cpu/cpu%d/"+file, number), otherwise)[0] }
		c := &t[i]
		c[Thread] = number
		c[Core] = first("topology/thread_siblings_list", number)
		c[L2] = first("cache/index2/shared_cpu_list", c[Core])
		c[Socket] = first("topology/physical_package_id", 0)
		c[Cache] = first("cache/index3/shared_cpu_list", -1-c[Socket])
		if c[NUMA] = nodeOf[number]; len(nodeOf) == 0 {
			c[NUMA] = c[Socket]
		}
	}
	slices.SortFunc(t, func(a, b cpu) int {
		return cmp.Or(a[Socket]-b[Socket], a[NUMA]-b[NUMA], a[Cache]-b[Cache], a[L2]-b[L2], a[Core]-b[Core], a[Thread]-b[Thread])
	})
	return t
}

// Count returns how many parts the host has at a level.
func (t Topology) Count(level Level) int { return len(t.split(level)) }

func (t Topology) split(level Level) (parts []Topology) {
	index := map[int]int{}
	for _, c := range t {
		i, seen := index[c[level]]
		if !seen {
			i, parts = len(parts), append(parts, nil)
			index[c[level]] = i
		}
		parts[i] = append(parts[i], c)
	}
	return parts
}

// around returns the parts at a level that hold any of some.
func (t Topology) around(some Topology, level Level) Topology {
	touched := some.numbers(level)
	return slices.DeleteFunc(slices.Clone(t), func(c cpu) bool {
		_, found := slices.BinarySearch(touched, c[level])
		return !found
	})
}

func (t Topology) numbers(level Level) (numbers []int) {
	for _, c := range t {
		numbers = append(numbers, c[level])
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Describe says where a rank is that is bound to cpus, which is nil if it is not bound.
func (t Topology) Describe(cpus []int) string {
	if cpus == nil {
		return "is not bound, and may use " + plural("CPU", t.numbers(Thread))
	}
	own := slices.DeleteFunc(slices.Clone(t), func(c cpu) bool { return !slices.Contains(cpus, c[Thread]) })
	return fmt.Sprintf("is bound to %s (%s, %s)",
		plural("CPU", cpus), plural("socket", own.numbers(Socket)), plural("NUMA node", own.numbers(NUMA)))
}

func plural(noun string, numbers []int) string {
	if len(numbers) > 1 {
		noun += "s"
	}
	return noun + " " + cpuset.Format(numbers)
}
