package callgraph

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestOffences(t *testing.T) {
	cases := []struct {
		root, targets string // targets are declared for the root's indirect calls
		want          string // in the report; empty if there must be no offence
	}{
		{"good", "", ""},
		{"badAllocation", "", `allocation: runtime\.\w+\n.*main.go:\d+: main.badAllocation\n.*main.middle\n.*main.go:\d+: main.allocate`},
		{"badBarrier", "", "write barrier"},
		{"badAtomic", "", "write barrier"},
		{"badMap", "", "map: "},
		{"badChannel", "", "channel: "},
		{"badDefer", "", "defer: "},
		{"badMutex", "", "call into the runtime"},
		{"badClock", "", "call into the runtime"},
		{"badSyscall", "", "call into the runtime: runtime.entersyscall"},
		{"badRecursion", "", "recursion: main.badRecursion"},
		{"badStack", "", `8\d\d\d bytes of stack.*\n.*badStack\n.*wider\n.*wide\b`},
		{"badFunction", "", "indirect call"},
		{"badInterface", "", "indirect call"},
		{"badInterface", `renamed\)\.send$`, "indirect call"},
		{"badInterface", `^main\..*\.send$`, `allocation: runtime.growslice\w*\n.*badInterface\n.*growing`},
		{"badInterface", `plain\)\.send$`, ""},
	}
	for _, processor := range []string{"amd64", "arm64"} {
		t.Run(processor, func(t *testing.T) {
			binary := filepath.Join(t.TempDir(), "offenders")
			build := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "./testdata/offenders")
			build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+processor, "CGO_ENABLED=0")
			if output, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			for _, c := range cases {
				rules := Project(`^main\.` + c.root)
				if c.targets != "" {
					rules.Indirect = []Indirect{{From: `offenders/main\.go$`, To: c.targets}}
				}
				report, err := Check(binary, rules)
				if err != nil {
					t.Fatal(err)
				}
				got := fmt.Sprint(report.Offences)
				if (len(report.Offences) == 0) != (c.want == "") || !regexp.MustCompile(c.want).MatchString(got) {
					t.Errorf("%s: got %s, want %q", c.root, got, c.want)
				}
			}
			if _, err := Check(binary, Project(`^main\.absent`)); err == nil {
				t.Error("a walk from no root passed")
			}
		})
	}
}
