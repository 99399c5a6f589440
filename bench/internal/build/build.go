// Package build prepares the contestants of a benchmark.
package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var condaPackages = map[string]string{"openmpi": "openmpi=5", "mpich": "mpich=5", "mvapich": "mvapich=4", "intel": "impi_rt"}

// A Builder runs the steps that prepare one contestant, up to the first that fails.
type Builder struct {
	ctx context.Context
	Err error
}

// New returns a Builder whose steps end with ctx.
func New(ctx context.Context) *Builder { return &Builder{ctx: ctx} }

// Step runs a command, unless an earlier one failed.
func (b *Builder) Step(command ...string) {
	if b.Err != nil {
		return
	}
	if output, err := exec.CommandContext(b.ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		b.Err = fmt.Errorf("%q: %w\n%s", command, err, output)
	}
}

// Installed returns the peer's prefix in the user's cache, and installs it there on first use.
func (b *Builder) Installed(peer string) string {
	return b.Conda(peer, "bin/mpiexec", condaPackages[peer])
}

// Conda returns the prefix of a named environment in the user's cache. If that lacks the file, it installs the packages
// there from conda-forge.
func (b *Builder) Conda(name, file string, packages ...string) string {
	cache, err := os.UserCacheDir()
	b.Err = errors.Join(b.Err, err)
	prefix := filepath.Join(cache, "sluice-peers", name)
	if _, err := os.Stat(filepath.Join(prefix, file)); err != nil {
		b.Step(append([]string{"micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"}, packages...)...)
	}
	return prefix
}

// Version returns the version of an installed peer.
func (b *Builder) Version(peer string) string {
	name, _, _ := strings.Cut(condaPackages[peer], "=")
	records, _ := fs.Glob(os.DirFS(b.Installed(peer)), "conda-meta/"+name+"-[0-9]*-*.json") // the pattern is well formed
	if len(records) != 1 {
		b.Err = errors.Join(b.Err, fmt.Errorf("cannot tell the version of %s from the records %q", peer, records))
		return ""
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(records[0], "conda-meta/"+name+"-"), "-")
	return version
}

// Link makes a symbolic link, unless something has that name or an earlier step failed.
func (b *Builder) Link(target, name string) {
	if b.Err != nil {
		return
	}
	if err := os.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		b.Err = err
	}
}

// OnFabric returns the start of a command under which a contestant uses one provider and interface of MPICH's own
// libfabric, even within a host.
func (b *Builder) OnFabric(who, provider, device string) []string {
	command := []string{"env", "LD_LIBRARY_PATH=" + b.Installed("mpich") + "/lib", "FI_PROVIDER=" + provider, "FI_TCP_IFACE=" + device}
	if who == "mpich" {
		return append(command, "MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1")
	}
	return append(command, "SLUICE_TRANSPORTS=ofi", "SLUICE_INTERFACES="+device)
}
