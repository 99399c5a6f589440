//go:build installed

package docs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestInstalled follows the pages that have blocks marked ci, in a copy of the checkout with nothing built.
func TestInstalled(t *testing.T) {
	pages, clone, tools := readPages(t), t.TempDir(), t.TempDir()
	u := newUser(t, clone, tools)
	for name := range strings.Lines(u.run(t, "..", "git", "-c", "safe.directory=*", "ls-files", "--cached", "--others", "--exclude-standard")) {
		name = strings.TrimSpace(name)
		if text, err := os.ReadFile(filepath.Join("..", name)); !os.IsNotExist(err) {
			check(t, err)
			save(t, filepath.Join(clone, name), string(text))
		}
	}

	// What the reader is taken to have: a program and an mpi4py that were built against MPICH.
	u.run(t, clone, "mpicc.mpich", "install/proof/testdata/hello.c", "-o", "solver")
	cache, err := os.UserCacheDir()
	check(t, err)
	check(t, os.Symlink(cmp.Or(os.Getenv("PREBUILT"), cache+"/sluice-ci")+"/mpi4py/bin/python", filepath.Join(tools, "python")))

	// The README comes first, and installs the tree that later pages take for granted.
	for _, p := range pages {
		if !slices.ContainsFunc(p.blocks, func(b block) bool { return b.ci }) {
			continue
		}
		if !t.Run(p.name(), func(t *testing.T) { u.follow(t, p, clone, true) }) {
			return
		}
		u.environ = append(u.environ, "PATH="+u.home+"/sluice/bin:"+tools+":"+os.Getenv("PATH"))
	}
}
