package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// environment reads "NAME=value;NAME<text", in which the second names a file that holds the text.
func environment(t *testing.T, variables string) func(string) string {
	t.Helper()
	env := map[string]string{}
	for entry := range strings.SplitSeq(variables, ";") {
		name, value, _ := strings.Cut(entry, "=")
		if variable, text, isFile := strings.Cut(entry, "<"); isFile {
			name, value = variable, filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(value, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		env[name] = value
	}
	return func(name string) string { return env[name] }
}

var batchAllocations = map[string]string{
	"PBS_NODEFILE<a\na\nb\nb\na\n": "pbs: a slots=3; b slots=2",
	"PBS_NODEFILE<a.x\r\nb.x\r\n":  "pbs: a.x; b.x",
	"PBS_NODEFILE<":                "file names no host",
	"PBS_NODEFILE=/no/such":        "hosts from PBS_NODEFILE: open /no/such",

	"SLURM_JOB_ID=1;SLURM_JOB_NODELIST=s;PBS_NODEFILE<a": "slurm: s",

	"LSB_MCPU_HOSTS=a 2 b 1 a 1 ;LSB_HOSTS=c":           "lsf: a slots=3; b slots=1",
	"LSB_DJOB_HOSTFILE<a\na\nb\n;LSB_HOSTS=c":           "lsf: a slots=2; b slots=1",
	"LSB_HOSTS=a a b":                                   "lsf: a slots=2; b slots=1",
	"LSB_DJOB_RANKFILE<a\nb\na":                         "lsf: a slots=1; b slots=1; a slots=1",
	"LSB_MCPU_HOSTS=a 2 b 2;LSB_DJOB_RANKFILE<b\na\nb":  "lsf: b slots=1; a slots=1; b slots=1",
	"LSB_MCPU_HOSTS=b 2;LSB_DJOB_RANKFILE<a\nb\nb":      "lsf: b slots=2",
	"LSB_MCPU_HOSTS=b 2;LSB_DJOB_RANKFILE=/no/such":     "lsf: b slots=2",
	"LSB_MCPU_HOSTS=b 2;LSB_DJOB_RANKFILE<b\nb and b\n": "file:2: ",
	"LSB_MCPU_HOSTS=a 2 b":                              "LSB_MCPU_HOSTS: no number of slots follows b",
	"LSB_MCPU_HOSTS=a b":                                `LSB_MCPU_HOSTS: the number of slots is "b"`,
	"LSB_MCPU_HOSTS=-n 1":                               "not the name of a host",

	"PE_HOSTFILE<a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\nA 1 x.q@a <NULL>\n": "sge: a slots=3; b slots=1",
	"PE_HOSTFILE<\uFEFF\r\n a\t2 \r\n\r\n":                                       "sge: a slots=2",
	"PE_HOSTFILE<a 2\nb\n":                                                       "file:2: no number of slots follows b",

	"PBS_JOBID=1;LSF_BINDIR=/lsf;SGE_ROOT=/sge": ": ",
}

func TestBatchAllocationsAreRead(t *testing.T) {
	for variables, want := range batchAllocations {
		a, err := FindAllocation(environment(t, variables))
		if a.InOrder {
			a.Hosts = Unmerged(a.Hosts)
		}
		if got := string(a.Scheduler) + ": " + spell(a.Hosts); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %q", variables, got, err, want)
		}
	}
}

func TestATaskIsToldFromAScript(t *testing.T) {
	for variables, want := range map[string]bool{
		"PBS_NODENUM=0;PBS_TASKNUM=00000001":         false,
		"PBS_NODENUM=0;PBS_TASKNUM=1;PBS_VNODENUM=0": false,
		"PBS_NODENUM=0;PBS_TASKNUM=2;PBS_VNODENUM=0": true,
		"PBS_NODENUM=10":  true,
		"LSF_PM_TASKID=1": true,
		"SGE_JOB_SPOOL_DIR=/spool/a/active_jobs/7.1":     false,
		"SGE_JOB_SPOOL_DIR=/spool/a/active_jobs/7.1/1.a": true,
		"SLURM_STEP_ID=0;SLURM_PTY_PORT=1":               false,
		"SLURM_STEP_ID=0":                                true,
	} {
		if IsTask(environment(t, variables)) != want {
			t.Errorf("%s: want %v", variables, want)
		}
	}
}

func TestANameMayLackItsDomain(t *testing.T) {
	list, err := ParseList("a.x,b,c.x,c.y,d,d.x,10.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	a := Allocation{Hosts: list}
	for name, want := range map[string]string{
		"A": "a.x", "a.x": "a.x", "a.y": "", "b.x": "b", "c": "", "c.y": "c.y", "d": "d", "d.x": "d.x", "10": "", "10.0.0.2": "", "": "",
	} {
		got := ""
		if h := a.Find(name); h != nil {
			got = h.Name
		}
		if got != want {
			t.Errorf("%q is %q, want %q", name, got, want)
		}
	}
}

func FuzzBatchHosts(f *testing.F) {
	for variables := range batchAllocations {
		f.Add(variables[strings.IndexAny(variables, "=<")+1:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		counted, _ := parseCounted(text)
		queues, _, _ := parseLines("file", strings.NewReader(text), parseQueueLine)
		for _, list := range [][]Host{counted, queues} {
			a := Allocation{Hosts: list}
			for i, h := range list {
				if strings.HasPrefix(h.Name, "-") || strings.ContainsAny(h.Name, " \n'\"$`;|&") || a.Find(h.Name) != &list[i] {
					t.Fatalf("%+v is not safe to give to a scheduler, or is not found", h)
				}
			}
			if Slots(Unmerged(list)) != Slots(list) {
				t.Fatalf("%+v is unmerged to %+v", list, Unmerged(list))
			}
		}
	})
}
