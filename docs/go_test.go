package docs

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/sluice-mpi/sluice"

// source makes a whole file of a Go block.
func (b block) source() string {
	code := b.body
	switch {
	case strings.HasPrefix(code, "package "):
		return code
	case strings.HasPrefix(code, "import "):
		return "package main\n" + code + `import "` + module + `/mpi"` + "\nfunc main() { mpi.Run((*mpi.Comm).Barrier) }\n"
	case !b.isTest():
		code = "func main() { mpi.Run(func(world *mpi.Comm) error {\n" + code + "}) }\n"
	}
	for _, path := range []string{"errors", "fmt", "testing", module + "/mpi", module + "/mpi/mpitest"} {
		if strings.Contains(code, filepath.Base(path)+".") {
			code = fmt.Sprintf("import %q\n%s", path, code)
		}
	}
	return "package main\n" + code
}

func (b block) isTest() bool { return strings.HasPrefix(b.body, "func Test") }

// name is that of the block's package, so the compiler's messages tell where it stands.
func (b block) name() string { return strings.Replace(b.place, ".md:", "-line", 1) }

// runGo builds every Go block in one module outside the clone, and runs each.
func (u user) runGo(t *testing.T, pages []page) {
	folder := t.TempDir()
	var programs, tests []block
	shown := map[string]block{}
	for _, p := range pages {
		for i, b := range p.blocks {
			switch {
			case b.language == "output" && (i == 0 || p.blocks[i-1].language != "go" || p.blocks[i-1].isTest()):
				t.Errorf("%s follows no Go program", b.place)
			case b.language == "output":
				shown[p.blocks[i-1].place] = b
			case b.language == "go" && b.isTest():
				save(t, filepath.Join(folder, "tests", b.name(), "block_test.go"), b.source())
				tests = append(tests, b)
			case b.language == "go":
				save(t, filepath.Join(folder, "programs", b.name(), "main.go"), b.source())
				programs = append(programs, b)
			}
		}
	}
	u.run(t, folder, "go", "mod", "init", "example.com/manual")
	u.run(t, folder, "go", "mod", "edit", "-replace", module+"="+u.clone)
	u.run(t, folder, "go", "mod", "tidy")
	u.run(t, folder, "go", "build", "-ldflags=-w", "-o", "bin/", "./programs/...")
	for _, b := range programs {
		got := u.run(t, folder, "sluice", "run", "-n", "4", "bin/"+b.name())
		if output, isShown := shown[b.place]; isShown {
			compare(t, output.place, got, output.body)
		}
	}
	for _, b := range tests {
		u.run(t, folder, "go", "test", "-vet=off", "-count=1", "./tests/"+b.name())
	}
}
