//go:build cluster && linux

package clustertest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

// gridEngineScript prints what its jobs do. It has no ssh, and a copy of sluice at a path that needs quotes.
const gridEngineScript = `#$ -sync y -pe mpi 4 -S /bin/sh
exec >"$3" 2>&1
for host in host0 host1; do test "$host" = "$(uname -n)" || other=$host; done
"$1" run --host host0,host1 "$2" finish
"$1" run sh -c 'case $SGE_JOB_SPOOL_DIR in */"$(uname -n)"/*) echo own spool; esac'
"$1" run --host "$other" sh -c 'test "$PMI_RANK" = 0 || exit 3' 2>/dev/null || echo "status $?"
cp "$1" "it's \$a copy" && head -c 3000000 /dev/urandom >random
"./it's \$a copy" run --host "$other" -n 1 cat <random | cmp - random && echo same bytes
"$SGE_ROOT/bin/$ARC/qrsh" -inherit -V "$other" "$1" run --dry-run -n 4 true | grep -c "$other"
`

func TestAGridEngineJobUsesItsAllocation(t *testing.T) {
	files := os.Getenv("GRIDENGINE_FILES")
	if files == "" {
		t.Fatal("GRIDENGINE_FILES must name a folder with Debian's gridengine packages, unpacked")
	}
	c, dir := newCluster(t, twoHosts), t.TempDir()
	command, err := c.StartGridEngine(c.ctx, files, 2)
	c.must(err)
	c.shell("mount --bind /bin/false /usr/bin/ssh")
	c.must(os.WriteFile(dir+"/script", []byte(gridEngineScript), 0o600))
	status := c.start(command("qsub"), dir+"/script", sluice, cRank, dir+"/printed").wait()
	printed, err := os.ReadFile(dir + "/printed")
	c.must(err)
	got := slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(string(printed)), "\n")))
	want := slices.Concat(placed(0, 0, 1, 1), slices.Repeat([]string{"own spool"}, 4), []string{"status 3", "same bytes", "4"})
	if slices.Sort(want); status != 0 || !slices.Equal(got, want) {
		t.Errorf("got status %d and %q, want %q", status, got, want)
	}
	c.expectNoSurvivors()
}

// Like pbs_tmrsh, this gives the task the job's cookie, and carries no input or output.
const tmrsh = `#!/bin/sh
host=$1
shift
ssh -n "$host" "PBS_JOBCOOKIE=$PBS_JOBCOOKIE $(printf "'%s' " "$@")" >/dev/null 2>&1
`

func TestAgentsOfPBSFindTheLauncher(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]testbed.Config{"docker0": {Hosts: 2, Docker: true, NoIPv6: true}, "IPv6": {Hosts: 2, NoIPv4: true}} {
		t.Run(name, func(t *testing.T) {
			c, dir := newCluster(t, config), t.TempDir()
			c.must(os.WriteFile(dir+"/pbs_tmrsh", []byte(tmrsh), 0o700))
			c.must(os.WriteFile(dir+"/nodes", []byte("host0\nhost0\nhost1\nhost1\n"), 0o600))
			path := "PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH")
			c.start([]string{"env", path, "PBS_JOBCOOKIE=1F", "PBS_NODEFILE=" + dir + "/nodes", sluice, "run", "-launcher", "pbs"}, cRank, "finish").
				succeeds(placed(0, 0, 1, 1))
			c.expectNoSurvivors()
		})
	}
}
