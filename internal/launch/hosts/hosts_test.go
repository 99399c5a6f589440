package hosts

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// spell writes hosts as a host file that says all about them, with "; " between its lines.
func spell(hosts []Host) string {
	var lines []string
	for _, h := range hosts {
		line := strings.TrimPrefix(h.User+"@"+h.Name, "@")
		if !h.Bare {
			line += fmt.Sprint(" slots=", h.Slots)
		}
		if h.MaxSlots != 0 {
			line += fmt.Sprint(" max_slots=", h.MaxSlots)
		}
		if h.Port != 0 {
			line += fmt.Sprint(" port=", h.Port)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

var goodFiles = map[string]string{
	"a\nb:4\nc slots=4":                                    "a; b slots=4; c slots=4",
	"a\nb\na\nb:2\na slots=3\n":                            "a slots=5; b slots=3",
	"me@a:2\nb user=you\nme@corp@c\n":                      "me@a slots=2; you@b; me@corp@c",
	"[fd00::1]:2\n[fd00::2] slots=3\nfd00::3\n10.0.0.1:2":  "fd00::1 slots=2; fd00::2 slots=3; fd00::3; 10.0.0.1 slots=2",
	"[fd00:0::1]\n[FD00::1]\nme@[fe80::1%eth0]":            "fd00:0::1 slots=2; me@fe80::1%eth0",
	"\uFEFF# caf\xe9\r\n\r\n  a:2  # two\r\n\tb\u00a0\r\n": "a slots=2; b",
	"Node1 SLOTS = 2\nnode1\tcpu=2":                        "Node1 slots=4",
	"n.one.example\nn.two.example\nn":                      "n.one.example; n.two.example; n",
	"a slots=2 max-slots=4 port=2222\nb max_slots=3":       "a slots=2 max_slots=4 port=2222; b slots=3 max_slots=3",
	"head slots=0\nn[08-10] slots=2":                       "head slots=0; n08 slots=2; n09 slots=2; n10 slots=2",
	"a:2:mlx5_0\nb:2 binding=user:0,1 ifhn=b-ib":           "a slots=2; b slots=2",
}

func TestHostFilesAreRead(t *testing.T) {
	for text, want := range goodFiles {
		if got, _, err := ParseFile("hosts", strings.NewReader(text)); spell(got) != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, spell(got), err, want)
		}
	}
}

func TestWhatHasNoEffectIsSaidOnce(t *testing.T) {
	_, warnings, err := ParseFile("mf", strings.NewReader("a\nb ifhn=x\nc ifhn=y\n"))
	if !slices.Equal(warnings, []string{"mf:2: ifhn= has no effect"}) || err != nil {
		t.Errorf("got %q, %v", warnings, err)
	}
}

var badLines = map[string]string{
	"b:four":                   `slots is "four"`,
	"b:":                       `slots is ""`,
	"b:-1":                     `slots is "-1"`,
	"b slots=99999999999":      "up to 1048576",
	"b:2 slots=2":              "given twice",
	"b slots=4 max_slots=2":    "less than its 4 slots",
	"b c":                      "a line holds one host",
	"b 4":                      "node1 slots=4",
	"b,c":                      "not the name of a host",
	"b;reboot":                 "not the name of a host",
	"-oProxyCommand":           "not the name of a host",
	"-l@b":                     "not the name of a user",
	"b user=-x":                "not the name of a user",
	"[fe80::1%$(x)]":           "not an IPv6 address",
	"[fd00::1":                 "not an IPv6 address",
	"[fd00::1]4":               "[ADDRESS]:SLOTS",
	"b:1:2":                    "in brackets",
	"you@a":                    "another user",
	"n[1-99999]":               "up to 16384 hosts",
	"n[1-999]x[1-999]":         "at most 16384 hosts",
	"b\rc\r":                   "carriage return",
	"\xff\xfeb\x00":            "UTF-16",
	strings.Repeat("b", 300):   "too long",
	strings.Repeat("b", 1<<16): "over 65536 bytes",
}

func TestABadLineIsNamed(t *testing.T) {
	for line, want := range badLines {
		_, _, err := ParseFile("my hosts", strings.NewReader("me@a\n\n"+line+"\nz\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "my hosts:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, without %q", line, err, want)
		}
	}
	if _, _, err := ParseFile("empty", strings.NewReader("# none\n")); err == nil || err.Error() != "empty names no host" {
		t.Errorf("got %v", err)
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	var file io.Reader = endless("#" + strings.Repeat(" ", 4000) + "\n")
	if _, _, err := ParseFile("pipe", file); err == nil || !strings.Contains(err.Error(), "over 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzHostFile(f *testing.F) {
	for text := range goodFiles {
		f.Add(text)
	}
	for line := range badLines {
		f.Add(line[:min(len(line), 300)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		fromFile, _, _ := ParseFile("hosts", strings.NewReader(text))
		fromList, _ := ParseList(text)
		for _, hosts := range [][]Host{fromFile, fromList} {
			for _, h := range hosts {
				if strings.HasPrefix(h.Name, "-") || strings.HasPrefix(h.User, "-") || strings.ContainsAny(h.Name+h.User, " \n'\"$`;|&") {
					t.Fatalf("%+v is not safe to give to ssh", h)
				}
			}
			if unmerged := Unmerged(hosts); Slots(unmerged) != Slots(hosts) || slices.ContainsFunc(unmerged, func(h Host) bool { return h.Name == "" || h.Slots < 0 }) {
				t.Fatalf("%+v is unmerged to %+v", hosts, unmerged)
			}
			for i := range hosts {
				hosts[i].Returns = nil
			}
			written := strings.ReplaceAll(spell(hosts), "; ", "\n")
			if again, _, err := ParseFile("again", strings.NewReader(written)); !reflect.DeepEqual(again, hosts) {
				t.Fatalf("%q reads back as %q, %v", written, spell(again), err)
			}
		}
	})
}

func TestRanksAreDealtToHosts(t *testing.T) {
	for _, c := range []struct {
		file   string
		ranks  int
		policy Policy
		want   string
	}{
		{"a:2 b:3", 4, Policy{}, "aabb"},
		{"a a b b", 2, Policy{}, "aa"},
		{"a b c", 2, Policy{}, "ab"},
		{"a b c", 8, Policy{}, "aaabbbcc"},
		{"a:1 b c", 5, Policy{}, "abbcc"},
		{"a:0 b:1", 1, Policy{}, "b"},
		{"a:1 b:3 c:2", 6, Policy{ByNode: true}, "abcbcb"},
		{"a b", 5, Policy{ByNode: true}, "ababa"},
		{"a:1 b:2", 6, Policy{Oversubscribe: true}, "aabbbb"},
		{"a:4 b:4", 10, Policy{Oversubscribe: true}, "aaaaabbbbb"},
		{"a:1,max_slots=2 b:1", 6, Policy{Oversubscribe: true}, "aabbbb"},
		{"a b:2 a a c b", 7, Policy{InOrder: true}, "abbaacb"},
		{"a b a,max_slots=2", 4, Policy{InOrder: true}, "aaab"},
		{"a b:2 a", 7, Policy{InOrder: true, Cyclic: true}, "abbaabb"},
		{"a b", 5, Policy{Cyclic: true}, "ababa"},
		{"a:0", 1, Policy{Cyclic: true}, "the job has 1 ranks, but its hosts have only 0 slots; start fewer, or add --oversubscribe"},
		{"a:2 b:2", 5, Policy{}, "the job has 5 ranks, but its hosts have only 4 slots; start fewer, or add --oversubscribe"},
		{"a:1,max_slots=2", 3, Policy{Oversubscribe: true}, "the job has 3 ranks, but its hosts have at most 2 slots, even when oversubscribed"},
	} {
		hosts, _, err := ParseFile("hosts", strings.NewReader(strings.NewReplacer(" ", "\n", ",", " ").Replace(c.file)))
		if err != nil {
			t.Fatal(err)
		}
		if c.policy.InOrder {
			hosts = Unmerged(hosts)
		}
		got := ""
		hostOf, err := c.policy.Assign(hosts, c.ranks)
		for _, i := range hostOf {
			got += hosts[i].Name
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%d ranks on %q with %+v: got %s, want %s", c.ranks, c.file, c.policy, got, c.want)
		}
	}
}

func TestEveryRankGetsAHostThatHasRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Host {
			slots := rapid.IntRange(0, 4).Draw(t, "slots")
			return Host{Slots: slots, MaxSlots: slots * rapid.IntRange(0, 2).Draw(t, "most")}
		}), 1, 5).Draw(t, "hosts")
		ranks, p := rapid.IntRange(1, 30).Draw(t, "ranks"), Policy{ByNode: rapid.Bool().Draw(t, "by node"), Oversubscribe: rapid.Bool().Draw(t, "over")}
		room, total := make([]int, len(hosts)), 0
		for i, h := range hosts {
			if room[i] = h.Slots; p.Oversubscribe && h.Slots > 0 && ranks > Slots(hosts) {
				if room[i] = h.MaxSlots; h.MaxSlots == 0 {
					room[i] = ranks
				}
			}
			total += room[i]
		}
		hostOf, err := p.Assign(hosts, ranks)
		if (err == nil) != (ranks <= total) || err == nil && len(hostOf) != ranks {
			t.Fatalf("got %v, %v with room for %d", hostOf, err, total)
		}
		for _, i := range hostOf {
			if room[i]--; room[i] < 0 {
				t.Fatalf("%v overfills host %d", hostOf, i)
			}
		}
	})
}

func TestAllocationsAreRead(t *testing.T) {
	for variables, want := range map[string]string{
		"JOB_NODELIST=r[1-2]n[09-10],x TASKS_PER_NODE=2(x4),1":                "r1n09 slots=2; r1n10 slots=2; r2n09 slots=2; r2n10 slots=2; x slots=1",
		"NODELIST=n[1,3] JOB_CPUS_PER_NODE=8,4 CPUS_PER_TASK=4":               "n1 slots=2; n3 slots=1",
		"JOB_NODELIST=a,b JOB_CPUS_PER_NODE=2(x2) TASKS_PER_NODE=1 STEP_ID=0": "a slots=2; b slots=2",
		"JOB_NODELIST=a,b TASKS_PER_NODE=1":                                   "not a count for each of 2 nodes",
		"JOB_NODELIST=a TASKS_PER_NODE=1(x99999999999)":                       "not a count for each of 1 nodes",
		"JOB_NODELIST=n[3-1]":                                                 "SLURM_JOB_NODELIST: ",
	} {
		env := map[string]string{"SLURM_JOB_ID": "1"}
		for entry := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(entry, "=")
			env["SLURM_"+name] = value
		}
		a, err := fromSlurm(func(name string) string { return env[name] })
		if got := spell(a.Hosts); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gives %q, %v; want %q", variables, got, err, want)
		}
	}
}

func FuzzSlurm(f *testing.F) {
	f.Add("rack[1-2]-n[08-10,15],login", "4(x8),2", "2(x9)", "2")
	f.Add("a", "", "", "")
	f.Fuzz(func(t *testing.T, nodes, cpus, tasks, cpusPerTask string) {
		a, err := fromSlurm(func(name string) string {
			return map[string]string{
				"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": nodes, "SLURM_JOB_CPUS_PER_NODE": cpus,
				"SLURM_TASKS_PER_NODE": tasks, "SLURM_CPUS_PER_TASK": cpusPerTask,
			}[name]
		})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "SLURM_") {
				t.Fatalf("%v names no variable", err)
			}
			return
		}
		if len(a.Hosts) > MaxHosts || cpus != "" && len(a.CPUs) != len(a.Hosts) {
			t.Fatalf("%d hosts, of which %d have CPUs", len(a.Hosts), len(a.CPUs))
		}
		ranks := min(Slots(a.Hosts), 1000)
		if hostOf, err := (Policy{}).Assign(a.Hosts, ranks); err != nil || len(hostOf) != ranks {
			t.Fatalf("%d of %d ranks fit %.200s, %v", len(hostOf), ranks, spell(a.Hosts), err)
		}
	})
}
