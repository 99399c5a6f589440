//go:build endurance && linux

package endurance

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// Under a tight limit a job works, or ends with a line that says why not.
func TestLimits(t *testing.T) {
	stranger := []string{"setpriv", "--reuid=61999", "--regid=61999", "--clear-groups"}
	mounted := func(options string) []string {
		return []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o "$0" tmp "$TMPDIR" && mount -t tmpfs -o "$0" tmp /dev/shm && exec "$@"`, options}
	}
	lastLine := func(words string) string { return `(?m)^sluice: .*` + words + `.*\n\z` }
	for _, c := range []struct {
		name                 string
		wrapper, rankWrapper []string
		refusal              string
	}{
		{name: "another user", wrapper: stranger},
		{name: "read-only folders", wrapper: mounted("ro")},
		{name: "tiny folders", wrapper: mounted("size=4k")},
		{name: "one CPU", wrapper: []string{"taskset", "--cpu-list", "0"}},
		{name: "half a core", wrapper: onHalfACore(t)},
		{name: "128 files", wrapper: []string{"prlimit", "--nofile=128"}},
		{name: "16 files", wrapper: []string{"prlimit", "--nofile=16"}, refusal: lastLine("open files")},
		{name: "small files", wrapper: []string{"prlimit", "--fsize=0"}},
		{name: "no memory for the launcher", wrapper: []string{"prlimit", "--data=40000000"}, refusal: "memory"},
		{name: "no memory for ranks", rankWrapper: []string{"prlimit", "--as=200000000"}, refusal: lastLine("out of memory .*ulimit -v")},
		{name: "14 threads", wrapper: append(slices.Clip(stranger), "prlimit", "--nproc=14"), refusal: lastLine("ulimit -u")},
		{name: "24 threads", wrapper: append(slices.Clip(stranger), "prlimit", "--nproc=24"), refusal: lastLine("ulimit -u")},
	} {
		for _, l := range layouts {
			t.Run(c.name+"/"+l.name, func(t *testing.T) {
				j := newJob(t, *deadline, c.wrapper, slices.Concat(l.flags, c.rankWrapper, []string{program, "exchange"})...)
				j.start()
				if err := j.finish(); err != nil && (c.refusal == "" || !regexp.MustCompile(c.refusal).Match(j.stderr.Bytes())) {
					t.Errorf("%v:\n%s", err, &j.stderr)
				}
			})
		}
	}
}

func TestRanksUnderAQuotaPollBrieflyUnlessTold(t *testing.T) {
	wrapper, file := onHalfACore(t), t.TempDir()+"/job.json"
	for given, want := range map[string]string{"": "50us", "1ms": "1ms"} {
		j := newJob(t, *deadline, wrapper, "--report", file, "SLUICE_SPIN="+given, program, "exchange")
		if j.start(); j.finish() != nil {
			t.Fatal(&j.stderr)
		}
		data, _ := os.ReadFile(file)
		r, err := report.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Settings["SLUICE_SPIN"]; got != want {
			t.Errorf("SLUICE_SPIN=%s: ranks poll for %q, want %s", given, got, want)
		}
	}
}

// onHalfACore returns a wrapper that runs a command in a new control group, whose quota runs out often.
func onHalfACore(t *testing.T) []string {
	parent, limits := cpuGroup(t)
	group, err := os.MkdirTemp(parent, "sluice-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.Remove(group); err != nil {
			t.Error(err)
		}
	})
	for _, limit := range limits {
		if err := os.WriteFile(group+"/"+limit[0], []byte(limit[1]), 0); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group}
}

// cpuGroup returns the nearest control group whose children can have a quota, and the files and values that set it.
func cpuGroup(t *testing.T) (folder string, limits [][2]string) {
	const mount = "/sys/fs/cgroup"
	list, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(list)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		version1 := slices.Contains(strings.Split(fields[1], ","), "cpu")
		for group, more := fields[2], true; more; group, more = path.Dir(group), len(group) > 1 {
			enabled, _ := os.ReadFile(path.Join(mount, group, "cgroup.subtree_control"))
			if _, err := os.Stat(path.Join(mount, "cpu", group)); version1 && err == nil {
				return path.Join(mount, "cpu", group), [][2]string{{"cpu.cfs_period_us", "10000"}, {"cpu.cfs_quota_us", "5000"}}
			} else if fields[1] == "" && slices.Contains(strings.Fields(string(enabled)), "cpu") {
				return path.Join(mount, group), [][2]string{{"cpu.max", "5000 10000"}}
			}
		}
	}
	t.Fatal("no control group of this process gives its children the cpu controller")
	return "", nil
}
