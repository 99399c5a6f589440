//go:build cluster && linux

package clustertest

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

var twoHosts = testbed.Config{Hosts: 2}

func overSSH(flags ...string) []string {
	return slices.Concat([]string{sluice, "run", "--host", "host0:2,host1:2", "-n", "4"}, flags)
}

func srun(flags ...string) []string { return append([]string{"srun", "-N", "2", "-n", "4"}, flags...) }

// mpirun is Open MPI 5's launcher. Its ranks load Debian's libpmix 4.2, unless flags say otherwise.
func mpirun(t *testing.T, flags ...string) []string {
	prefix := os.Getenv("OPENMPI_PREFIX")
	if prefix == "" {
		t.Fatal("OPENMPI_PREFIX must name an installation of Open MPI 5")
	}
	return slices.Concat([]string{prefix + "/bin/mpirun", "--allow-run-as-root", "--bind-to", "none", "--host", "host0:2,host1:2"}, flags)
}

// launchers returns the commands that put ranks 0 and 1 on host0, and ranks 2 and 3 on host1.
func launchers(t *testing.T) map[string][]string {
	return map[string][]string{
		"ssh": overSSH(),
		// With no ssh to be had, the agents can only start through srun.
		"allocation": {"salloc", "--quiet", "-N", "2", "-n", "4", "unshare", "--mount", "sh", "-ec",
			`mount --bind /bin/false /usr/bin/ssh; exec "$@"`, "sh", sluice, "run"},
		"srun-pmi2": srun("--mpi=pmi2"),
		"srun-pmix": srun("--mpi=pmix"),
		"hydra":     {"/usr/bin/mpiexec.hydra", "-hosts", "host0:2,host1:2", "-n", "4"},
		"mpirun":    mpirun(t),
	}
}

// forEach runs test on a new cluster for each of the named launchers, or for all, with the Go and the C program.
func forEach(t *testing.T, names string, config testbed.Config, test func(c *cluster, command []string)) {
	t.Parallel()
	for name, launcher := range launchers(t) {
		if names != "all" && !slices.Contains(strings.Fields(names), name) {
			continue
		}
		for face, program := range map[string]string{"go": goRank, "c": cRank} {
			t.Run(name+"/"+face, func(t *testing.T) { test(newCluster(t, config), slices.Concat(launcher, []string{program})) })
		}
	}
}

func with(setting string, command []string) []string {
	return slices.Concat([]string{"env", setting}, command)
}

const block = 1 << 20 // bytes from each rank to each other

// expectTCPOnlyBetweenHosts looks at what two hosts with two ranks each have sent.
func (c *cluster) expectTCPOnlyBetweenHosts() {
	c.t.Helper()
	for host := range c.Hosts {
		if across, within := c.sent(host, "eth0"), c.sent(host, "lo"); across < 4*block || within >= block {
			c.t.Errorf("host%d sent %d bytes to the other host and %d to itself; want 4 blocks and none", host, across, within)
		}
	}
}

func TestRanksUseTCPBetweenHostsAndMemoryWithin(t *testing.T) {
	forEach(t, "all", twoHosts, func(c *cluster, command []string) {
		c.start(command, "finish").succeeds(placed(0, 0, 1, 1))
		c.expectTCPOnlyBetweenHosts()
		c.expectNoSurvivors()
	})
}

func TestEveryLauncherCarriesAnyBytes(t *testing.T) {
	c := newCluster(t, twoHosts)
	told := func(apps ...int) (lines []string) {
		for rank, app := range apps {
			lines = append(lines, fmt.Sprintf("rank %d of app %d, hosts [0 0 1 1], child of 1", rank, app))
		}
		return lines
	}
	for name, launcher := range launchers(t) {
		t.Run(name, func(t *testing.T) { (&cluster{c.Bed, t, c.ctx}).start(launcher, store).succeeds(told(0, 0, 0, 0)) })
	}
	c.start(mpirun(t), "-n", "3", store, ":", "-n", "1", store).succeeds(told(0, 0, 0, 1))
}

func TestABatchScriptNeedsNoFlags(t *testing.T) {
	c := newCluster(t, twoHosts)
	// sbatch --wait would look only every few seconds.
	const script = `mkfifo ended
		sbatch --quiet -N 2 -n 4 --output out --error err --wrap "'$0' run '$1' finish; echo \$? >ended"
		read status <ended; cat out; cat err >&2; exit $status`
	c.start([]string{"sh", "-ec", script, sluice, cRank}).succeeds(placed(0, 0, 1, 1))
	c.expectTCPOnlyBetweenHosts()
}

func TestRanksMayAlternateBetweenHosts(t *testing.T) {
	c := newCluster(t, twoHosts)
	for _, launcher := range [][]string{
		overSSH("--map-by", "node"), srun("--mpi=pmi2", "-m", "cyclic"), srun("--mpi=pmix", "-m", "cyclic"), mpirun(t, "--map-by", "node"),
	} {
		c.start(launcher, goRank, "finish").succeeds(placed(0, 1, 0, 1))
	}
}

func TestGoAndCRanksMakeOneJob(t *testing.T) {
	c := newCluster(t, twoHosts)
	for _, launcher := range [][]string{{sluice, "run", "--host", "host0:2,host1:2"}, mpirun(t)} {
		c.start(launcher, "-n", "3", goRank, "finish", ":", "-n", "1", cRank, "finish").succeeds(placed(0, 0, 1, 1))
	}
}

func TestOpenMPIsOwnLibpmixServesToo(t *testing.T) {
	c := newCluster(t, twoHosts)
	launcher := mpirun(t, "-x", "LD_LIBRARY_PATH="+os.Getenv("OPENMPI_PREFIX")+"/lib")
	c.shell("mount --bind /dev/null /usr/lib/*/libpmix.so.2")
	c.start(launcher, goRank, "finish").succeeds(placed(0, 0, 1, 1))
	c.start(mpirun(t), "env", "-u", "LD_LIBRARY_PATH", goRank, "finish").fails("libpmix.so.2.*LD_LIBRARY_PATH")
}

func TestALaunchThatCannotBeJoinedNamesTheFix(t *testing.T) {
	c := newCluster(t, twoHosts)
	const addImport = `import _ "github.com/sluice-mpi/sluice/mpi/pmix"`
	c.start(srun("--mpi=pmix"), staticRank, "finish").fails(addImport, "--mpi=pmi2")
	c.start(mpirun(t), staticRank, "finish").fails(addImport, "sluice run")
	c.start(srun(), goRank, "finish").fails("one of 4.*--mpi=pmi2")
	c.start(srun(), cRank, "finish").fails("one of 4.*--mpi=pmi2")
	c.start([]string{"srun", "--mpi=pmix", "-n", "1"}, staticRank, "finish").succeeds(placed(0))
}

func TestWithoutTheImportAProgramIsStatic(t *testing.T) {
	for _, path := range []string{staticRank, sluice} {
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if needed, err := file.ImportedLibraries(); len(needed) > 0 || err != nil {
			t.Errorf("%s needs %q, %v", path, needed, err)
		}
		_ = file.Close()
	}
}

func TestAbortEndsTheJob(t *testing.T) {
	forEach(t, "all", twoHosts, func(c *cluster, command []string) {
		status := c.start(command, "abort").fails("rank 3.*7")
		// Slurm reports the largest status, which is that of the ranks that it killed.
		if status != 7 && command[0] != "srun" {
			c.t.Errorf("the status is %d, want 7", status)
		}
		c.expectNoSurvivors()
	})
}

// A rank that outlasts its output is what makes Open MPI's daemon lose count after PMIx_Abort.
func TestAbortEndsAJobWhoseOutputHasClosed(t *testing.T) {
	c := newSSHCluster(t, twoHosts)
	const wrapper = `exec >/dev/null 2>&1; "$@"; status=$?; sleep 0.5; exit $status`
	for _, program := range []string{goRank, cRank} {
		if status := c.start(mpirun(t), "sh", "-c", wrapper, "sh", program, "abort").fails(); status != 7 {
			t.Errorf("the status is %d, want 7", status)
		}
	}
}

func TestAKilledRankEndsTheJob(t *testing.T) {
	forEach(t, "all", twoHosts, func(c *cluster, command []string) {
		j := c.start(with("SLUICE_HOST_TIMEOUT=1h", command), "wait").running(4)
		c.must(syscall.Kill(c.ranks(1)[0].Pid, syscall.SIGKILL))
		if slices.Contains(command, sluice) {
			j.fails("host1: rank [23] was killed")
		} else {
			j.fails()
		}
		c.expectNoSurvivors()
	})
}

// By itself Slurm overlooks any task under pmi2, and the last of a node under pmix.
func TestARankThatExitsBeforeItHasSentAnythingEndsTheJob(t *testing.T) {
	c := newCluster(t, twoHosts)
	for _, launcher := range [][]string{
		{"srun", "--mpi=pmi2", "-N", "1", "-n", "2"}, srun("--mpi=pmi2"), srun("--mpi=pmix"), {"srun", "--mpi=pmix", "-N", "2", "-n", "3"},
	} {
		for _, program := range []string{goRank, cRank} {
			c.start(launcher, program, "vanish").fails()
			c.expectNoSurvivors()
		}
	}
}
