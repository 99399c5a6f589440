package docs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A user is a reader of the manual, with an empty home, a clone, and some folders first in PATH.
type user struct {
	home, clone string
	environ     []string
}

func newUser(t *testing.T, clone string, path ...string) user {
	u := user{home: t.TempDir(), clone: clone}
	// With no scheduler's variables and no ssh, a block cannot reach another host.
	u.environ = []string{"HOME=" + u.home, "TMPDIR=" + t.TempDir(), "SLUICE_SSH=false", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOWORK=off",
		"PATH=" + strings.Join(slices.Concat([]string{u.home + "/go/bin"}, path, []string{os.Getenv("PATH")}), ":")}
	names := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS", "CGO_ENABLED"}
	values, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	check(t, err)
	for i, value := range strings.Split(string(values), "\n")[:len(names)] {
		u.environ = append(u.environ, names[i]+"="+value)
	}
	u.run(t, u.home, "go", "telemetry", "off") // or a child of go may write in the home while it is removed
	return u
}

// try runs a command that the user's PATH finds, and returns all that it prints.
func (u user) try(t *testing.T, folder string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "env", argv...)
	command.Dir, command.Env, command.WaitDelay = folder, u.environ, time.Minute
	output, err := command.CombinedOutput()
	return string(output), err
}

func (u user) run(t *testing.T, folder string, argv ...string) string {
	t.Helper()
	output, err := u.try(t, folder, argv...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, output)
	}
	return output
}

func save(t *testing.T, path, text string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o666))
}

// compare allows any order of lines, since ranks print at once.
func compare(t *testing.T, place, got, shown string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(shown))) {
		t.Errorf("%s shows\n%sbut the output is\n%s", place, shown, got)
	}
}

// TestBlocks runs all that needs only Go and the command.
func TestBlocks(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the command")
	}
	pages, bin := readPages(t), t.TempDir()
	clone, err := filepath.Abs("..")
	check(t, err)
	u := newUser(t, clone, bin)
	u.run(t, clone, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", bin, "./cmd/sluice", "./examples/hello")
	for _, name := range launchers {
		check(t, os.Symlink("sluice", filepath.Join(bin, name)))
	}
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		u.runGo(t, pages)
	})
	for _, p := range pages {
		t.Run(p.name(), func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			for _, name := range []string{"solver", "manager", "worker"} {
				check(t, os.Symlink(filepath.Join(bin, "hello"), filepath.Join(folder, name)))
			}
			save(t, filepath.Join(folder, "hosts"), "node[1-4] slots=16\n")
			save(t, filepath.Join(folder, "halo.conf"), "")
			u.follow(t, p, folder, false)
			u.checkCommands(t, p, folder)
		})
	}
}
