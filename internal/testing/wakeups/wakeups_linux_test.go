package wakeups

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const modelPath = `"github.com/sluice-mpi/sluice/internal/testing/wakeups/testdata/model"`

// An edit replaces some text in "package.function", or anywhere in "package". With no old text it replaces a function's body.
type edit struct{ in, old, new string }

// standIns put the code into the model.
var standIns = []edit{
	{"spinlock.Lock", "", "model.Lock(&l.held)"},
	{"spinlock", "cacheline.Release(&l.held, 0)", "model.Unlock(&l.held)"},
	{"spinlock.LetOthersIn", "", "l.Unlock(); l.Lock()"},
	{"cacheline.Release", "", "model.Release(word, value)"},
	{"goruntime.Now", "", "return model.Now()"},
	{"goruntime.YieldCore", "", ""},
	{"network.hostClock", "", "return func() time.Duration { return time.Second }"},
	{"progress", "time.AfterFunc", "model.AfterFunc"},
	{"progress", "time.Timer", "model.Timer"},
	{"progress", "go c.help()", `model.Go(fmt.Sprint("helper ", c.Config.Rank), c.help)`},
	{"network", "go t.watch()", `model.Go("a watcher", t.watch)`},
	{"engine", "e.working.Go(", `model.Go("a worker", `},

	// Sleepers use futexes, as they do in processes and in direct calls from C.
	{"shm.wake", "s.heap == nil", "true"},
	{"shm.Sleep", "t.heap != nil", "false"},
	{"shm.futexWait", "", "model.FutexWait(word, level)"},
	{"shm.clearAndWake", "", "model.FutexWake(word, true)"},
	{"goruntime.Park", "Direct()", "true"},
	{"goruntime.futexWait", "", "model.FutexWait(word, while)"},
	{"goruntime.futexWake", "", "model.FutexWake(word, false)"},

	// Smaller numbers keep the schedules short.
	{"progress", "spinsBetweenClocks = ", "spinsBetweenClocks = 2 + 0*"},
	{"shm", "looksInSpin = ", "looksInSpin = 0*"},
	{"shm", "framesForLane = ", "framesForLane = 1 + 0*"},
	{"shm", "cellsOfRank = ", "cellsOfRank = 2 + 0*"},
	{"request", "const Large = ", "const Large = 512 + 0*"},
	{"slab", "chunkBits = ", "chunkBits = 5 + 0*"},
}

// apply makes the edit in a file of a package, and reports whether it found the place. Lines keep their numbers.
func (e edit) apply(pkg string, source *string) bool {
	in, function, _ := strings.Cut(e.in, ".")
	if in != pkg {
		return false
	}
	from, to := 0, len(*source)
	if function != "" {
		at := regexp.MustCompile(`(?m)^func (?:\([^)]*\) )?` + function + `\(.*? \{( .*\}$|\n(?s:.*?)^\})`).FindStringSubmatchIndex(*source)
		if at == nil {
			return false
		}
		from, to = at[2], at[3]
	}
	text := (*source)[from:to]
	if !strings.Contains(text, e.old) {
		return false
	}
	edited := " if true { " + e.new + "; return };" + text
	if strings.HasPrefix(e.new, "return ") && e.old == "" {
		edited = " " + e.new + ";" + text
	} else if e.old != "" {
		edited = strings.ReplaceAll(text, e.old, e.new)
	}
	*source = (*source)[:from] + edited + (*source)[to:]
	return true
}

// build returns the explorer, made from sources with the stand-ins and further edits.
func build(t *testing.T, edits ...edit) string {
	dir, overlay, applied := t.TempDir(), map[string]string{}, map[edit]bool{}
	edits = append(edits, standIns...)
	const files = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	for file := range strings.Lines(run(t, "go", "list", "-deps", "-f", files, "./testdata/explore")) {
		file = strings.TrimSpace(file)
		content, err := os.ReadFile(file) // which also tells go test's cache that the result depends on it
		check(t, err)
		pkg, source := path.Base(path.Dir(file)), string(content)
		// The words of package pace are shared only within a host, and here each host has one rank.
		if strings.Contains(file, "/wakeups/testdata/") || pkg == "pace" {
			continue
		}
		source = strings.Replace(source, `"sync/atomic"`, "atomic "+modelPath, 1)
		for _, e := range edits {
			applied[e] = e.apply(pkg, &source) || applied[e]
		}
		if source != string(content) {
			source = regexp.MustCompile(`(?m)^package \w+`).ReplaceAllString(source, "$0; import "+modelPath) + "var _ = model.Without\n"
			overlay[file] = filepath.Join(dir, fmt.Sprint(len(overlay), ".go"))
			check(t, os.WriteFile(overlay[file], []byte(source), 0o600))
		}
	}
	for _, e := range edits {
		if !applied[e] {
			t.Errorf("%s is gone, or no longer has %q; bring this test's edit up to date", e.in, e.old)
		}
	}
	list, err := json.Marshal(map[string]any{"Replace": overlay})
	check(t, err)
	check(t, os.WriteFile(dir+"/overlay.json", list, 0o600))
	run(t, "go", "build", "-buildvcs=false", "-overlay", dir+"/overlay.json", "-o", dir+"/explore", "./testdata/explore")
	return dir + "/explore"
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns what a command prints. The explorer prints nothing if it is given no scenario, which is an error too.
func run(t *testing.T, command string, arguments ...string) string {
	t.Helper()
	var complaints strings.Builder
	c := exec.CommandContext(t.Context(), command, arguments...)
	c.Stderr = &complaints
	out, err := c.Output()
	if err != nil || len(out) == 0 && command != "go" {
		t.Fatalf("%s %q: %v\n%s%s", command, arguments, err, out, &complaints)
	}
	return string(out)
}

func TestNoWakeUpIsLostWithOneDeviation(t *testing.T) {
	t.Log(run(t, build(t), "-deviations", "1"))
}
