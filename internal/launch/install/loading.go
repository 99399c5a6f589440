package install

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// With an auditor, glibc sizes static thread-local storage before it has seen the program's libraries,
// and by default leaves too little for such as jemalloc. Much more would not fit the smallest stacks, so the
// auditor raises it only for a program that needs it: see install/static_tls.c.
const (
	tlsTunable = "glibc.rtld.optional_static_tls"
	tlsReserve = "8192"
)

// A Linkage is what an executable itself asks of the loader. It is empty for a script or a static program.
type Linkage struct {
	needed []string
	rpath  bool // it has a search path that comes before LD_LIBRARY_PATH
}

// ReadLinkage reads the linkage of the program at path.
func ReadLinkage(path string) Linkage {
	file, err := elf.Open(path)
	if err != nil {
		return Linkage{}
	}
	defer file.Close()
	needed, _ := file.DynString(elf.DT_NEEDED)
	rpath, _ := file.DynString(elf.DT_RPATH)
	runpath, _ := file.DynString(elf.DT_RUNPATH)
	return Linkage{needed: needed, rpath: len(rpath) > 0 && len(runpath) == 0}
}

// OpenMPI returns the name of Open MPI's library if the program needs it, or else "".
func (l Linkage) OpenMPI() string {
	for _, name := range l.needed {
		if name == "libmpi.so.20" || name == "libmpi.so.40" || name == "libmpi.so.80" {
			return name
		}
	}
	return ""
}

// Redirect returns the variables to set, over environ, so that a program and its descendants load Sluice.
//
// The search path is enough for a program that names an MPI library itself and has no RPATH. Any other gets
// the loader's auditor (install/audit.c) too, which is not free: see tlsTunable, and before glibc 2.35 it
// slows every call between libraries. Preloading is no choice, since both ABIs use the same symbols.
func (t Tree) Redirect(program Linkage, environ []string) ([]string, error) {
	if strings.ContainsAny(string(t), ":;") {
		return nil, fmt.Errorf("the loader cannot search %q; move the installation to a path with no colon or semicolon", t)
	}
	entries := []string{prepend(environ, "LD_LIBRARY_PATH", t.standIns())}
	if !program.rpath && slices.ContainsFunc(program.needed, t.standsIn) {
		return entries, nil
	}
	entries = append(entries, prepend(environ, "LD_AUDIT", t.auditor()))
	if !strings.Contains(lookup(environ, "GLIBC_TUNABLES"), tlsTunable) {
		entries = append(entries, prepend(environ, "GLIBC_TUNABLES", tlsTunable+"="+tlsReserve))
	}
	return entries, nil
}

func (t Tree) standsIn(library string) bool {
	_, err := os.Stat(filepath.Join(t.standIns(), library))
	return err == nil
}

func lookup(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// prepend returns the entry for the list variable name with item first, and there only.
func prepend(environ []string, name, item string) string {
	items := []string{item}
	if old := lookup(environ, name); old != "" {
		items = append(items, slices.DeleteFunc(strings.Split(old, ":"), func(other string) bool { return other == item })...)
	}
	return name + "=" + strings.Join(items, ":")
}
