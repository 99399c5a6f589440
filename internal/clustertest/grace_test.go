//go:build cluster && linux

package clustertest

import (
	"slices"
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
