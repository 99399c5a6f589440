package file

import (
	"cmp"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A caching client remembers for up to a minute where a name led, or that it led nowhere. It would miss a file
// that another host has just made, or open the old one that the other host has renamed.

// A search is how many entries of a folder are read for a name that seems to be missing.
type search int

const (
	noSearch    search = 0           // the caller will create the file, which asks the server in any case
	briefSearch search = 1 << 10     // many ranks may each try a name that is indeed missing
	fullSearch  search = math.MaxInt // another rank has the file open
)

// mostLinks is as many as Linux follows.
const mostLinks = 40

// revalidate makes each step of a name lead where it does on the server. It reports nothing: the call that
// uses the name meets any error again.
func revalidate(name string, s search) { new(walk).visit(name, s) }

type walk struct {
	links  int
	device uint64 // of the last step
	caches bool   // whether that device's client does
}

// visit reports whether the name ends on a file system that caches. It cleans no path, since ".." may follow a link.
func (w *walk) visit(name string, s search) bool {
	if len(name) >= unix.PathMax {
		return false
	}
	folder, base := filepath.Split(strings.TrimRight(name, "/"))
	path := folder + base
	if base == "" {
		path = cmp.Or(name, ".")
	} else if w.visit(folder, max(s, briefSearch)) && base != "." && base != ".." {
		revalidateEntry(folder, base, s)
	}
	status, err := os.Lstat(path)
	if err != nil {
		return false
	}
	if status.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		if !filepath.IsAbs(target) {
			target = folder + target
		}
		w.links++
		return err == nil && w.links <= mostLinks && w.visit(target, s)
	}
	//nolint:unconvert // it is narrower on macOS
	if device := uint64(status.Sys().(*syscall.Stat_t).Dev); device != w.device {
		w.device = device
		w.caches = fileSystemOf(func(status *unix.Statfs_t) error { return unix.Statfs(path, status) }).caches()
	}
	return w.caches
}

func revalidateEntry(folder, base string, s search) {
	path, folder := folder+base, cmp.Or(folder, ".")
	missing := func() bool {
		_, err := os.Lstat(path)
		return os.IsNotExist(err)
	}
	// Linking a directory always fails, but first the kernel asks the server about the new name.
	_ = unix.Link("/", path)
	if s == noSearch || !missing() {
		return
	}
	// NFS does not ask about a name that it knows as missing, until it sees that the folder has changed.
	if refreshAttributes(folder); !missing() || !listed(folder, base, s) {
		return
	}
	// NFSv3 cannot see a change within one tick of the server's clock. A creation that fails makes it forget.
	if made, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil { // it was deleted just now
		_, _ = made.Close(), unix.Unlink(path)
	}
}

// listed reports whether the server lists a name in a folder.
func listed(folder, base string, s search) bool {
	listing, err := os.Open(folder)
	if err != nil {
		return false
	}
	defer listing.Close()
	dropPages(int(listing.Fd()))
	for read := search(0); read < s && err == nil; read += briefSearch {
		var names []string
		if names, err = listing.Readdirnames(int(briefSearch)); slices.Contains(names, base) {
			return true
		}
	}
	return false
}
