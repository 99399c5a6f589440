//go:build cluster && linux

package clustertest

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A batch system may signal every process on the launcher's host, and so its ssh too.
func TestACheckpointSurvivesASignalToSSH(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	const script = `trap 'sleep 1; echo saved; exit' TERM; echo ready; while :; do sleep 0.1; done`
	j := c.start(fromAfar(sluice), "sh", "-c", script).running(4)
	signalled := 0
	for _, p := range c.Hosts[0].Processes() {
		if p.Args[0] == "ssh" {
			c.must(syscall.Kill(p.Pid, syscall.SIGTERM))
			signalled++
		}
	}
	c.signalLauncher(syscall.SIGTERM)
	if j.running(8); signalled != 2 || !slices.Equal(j.lines[4:], slices.Repeat([]string{"saved"}, 4)) {
		t.Errorf("got %q after a signal to %d of ssh", j.lines, signalled)
	}
	j.wait()
	c.expectNoSurvivors()
}

// Only the first rank is slow. It must outlast one on its own host, and the connections to the other host.
func TestACheckpointUnderSrunOutlastsTheOtherRanks(t *testing.T) {
	c := newCluster(t, twoHosts)
	j := c.start(srun("--mpi=pmi2"), cRank, "checkpoint").running(4)
	// Slurm would find the sentries by the step's cgroup, which this cluster lacks.
	var ranks []int
	for host := range c.Hosts {
		for _, p := range c.Hosts[host].Processes() {
			if p.Args[0] == cRank {
				ranks = append(ranks, p.Pid)
			} else if p.Args[0] == "sh" && strings.Contains(strings.Join(p.Args, " "), "cmd=abort") {
				c.must(syscall.Kill(p.Pid, syscall.SIGTERM))
			}
		}
	}
	for _, pid := range ranks {
		c.must(syscall.Kill(pid, syscall.SIGTERM))
	}
	if j.wait(); !slices.Contains(j.lines, "saved") {
		t.Errorf("got %q", j.lines)
	}
	c.expectNoSurvivors()
}
