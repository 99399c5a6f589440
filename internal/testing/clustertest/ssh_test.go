//go:build cluster && linux

package clustertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

// fromAfar starts two ranks on each of two hosts, neither of which is the launcher's.
func fromAfar(launcher string) []string {
	return []string{launcher, "run", "--host", "host1:2,host2:2", "-n", "4"}
}

var threeHosts = testbed.Config{Hosts: 3}

func TestPathsArgumentsAndVariablesArriveAsTyped(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	const awkward = `it's a "b" $HOME; \ *` + "`id`"
	dir := filepath.Join(t.TempDir(), awkward)
	c.must(os.Mkdir(dir, 0o755))
	c.must(exec.Command("cp", sluice, staticRank, dir).Run())
	launcher := slices.Concat([]string{"env", "--chdir", dir, "TEXT=" + awkward}, fromAfar(dir+"/sluice"))
	c.start(launcher, dir+"/"+filepath.Base(staticRank), "finish").succeeds(placed(1, 1, 2, 2))

	line := dir + "|" + awkward + "|" + awkward + "||"
	c.start(launcher, "sh", "-c", `printf '%s|' "$PWD" "$TEXT" "$@"; echo`, "sh", awkward, "").succeeds([]string{line, line, line, line})
}

func TestTheVariablesOfKubeflowsOperatorAreEnough(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	dir := t.TempDir()
	c.must(os.WriteFile(dir+"/hostfile", []byte("host1 slots=2\nhost2 slots=2\n"), 0o644))
	_, err := c.Hosts[0].Run("mv", ".ssh/id_ed25519", dir+"/key") // so that ssh needs the options
	c.must(err)
	c.start([]string{"env", "OMPI_MCA_orte_default_hostfile=" + dir + "/hostfile",
		"OMPI_MCA_plm_rsh_args=-o ConnectionAttempts=10 -i " + dir + "/key", sluice, "run", cRank, "finish"}).succeeds(placed(1, 1, 2, 2))
}

func TestInputReachesARemoteRank(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	c.start([]string{"sh", "-c", `head -c 1000000 /dev/zero | "$@" wc -c`, "sh"}, fromAfar(sluice)...).succeeds([]string{"1000000", "0", "0", "0"})
}

// Each host has a TMPDIR of its own, where the launcher builds.
func TestAGoPackageIsBuiltAndCopiedOver(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	here, err := os.Getwd()
	c.must(err)
	launcher := []string{"env", "--chdir", here, "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		c.must(err)
		launcher = append(launcher, name+"="+string(value[:len(value)-1]))
	}
	c.start(slices.Concat(launcher, fromAfar(sluice)), "./testdata/rank", "finish").succeeds(placed(1, 1, 2, 2))
	c.expectNoSurvivors()
}

func (c *cluster) signalLauncher(signal syscall.Signal) {
	c.t.Helper()
	processes := c.Hosts[0].Processes()
	launcher := slices.IndexFunc(processes, func(p testbed.Process) bool { return p.Args[0] == sluice && p.Args[1] == "run" })
	c.must(syscall.Kill(processes[launcher].Pid, signal))
}

func TestSignalsReachRemoteRanks(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	const script = `for s in USR1 USR2; do trap "echo $s" $s; done; trap 'echo TERM; exit' TERM
		echo ready; while :; do sleep 0.1; done`
	j := c.start(fromAfar(sluice), "sh", "-c", script).running(4)
	for i, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTERM} {
		c.signalLauncher(signal)
		j.running(4 * (i + 2))
	}
	if want := []string{"ready", "USR1", "USR2", "TERM"}; !slices.Equal(slices.Compact(slices.Clone(j.lines)), want) {
		t.Errorf("got %q, want %q", j.lines, want)
	}
	j.wait()
	c.expectNoSurvivors()
}

func TestNothingSurvivesAKilledLauncher(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	j := c.start(fromAfar(sluice), "sh", "-c", `"$0" wait; true`, cRank).running(4)
	c.signalLauncher(syscall.SIGKILL)
	j.fails()
	c.expectNoSurvivors()
}

func TestAHostThatRefusesIsNamed(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	_, err := c.Hosts[2].Run("nft", "add table inet wall; add chain inet wall in { type filter hook input priority 0; };",
		"add rule inet wall in tcp dport 22 reject")
	c.must(err)
	c.start(fromAfar(sluice), staticRank, "finish").fails("sluice: .*host2")
	c.expectNoSurvivors()
}
