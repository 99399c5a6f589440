package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/sluice-mpi/sluice/bench/internal/build"
)

const (
	limit    = "limit"
	everyday = "everyday"
)

var (
	ours     = []string{"go", "c"}
	mpichABI = []string{"mpich", "mvapich", "intel"}
	peers    = slices.Concat([]string{"openmpi"}, mpichABI)
)

// entrants returns those who can run a program.
func entrants(program string) []string {
	switch {
	case applications[program] != nil:
		return slices.Concat([]string{"c"}, mpichABI)
	case program == everyday:
		return slices.Concat([]string{"c"}, peers)
	}
	return slices.Concat(ours, []string{limit}, peers)
}

func cSource(probe string) string {
	if probe == everyday {
		return filepath.Join("bench", everyday, "everyday.c")
	}
	return filepath.Join("bench", "c", probe+".c")
}

// prepare builds the program for one contestant, and returns the command that runs it.
func (r *race) prepare(ctx context.Context, who, work string) ([]string, error) {
	if r.tcp && slices.Contains(mpichABI, who) {
		return nil, errors.New("of the peers, only openmpi is raced over TCP")
	}
	b := build.New(ctx)
	if who == "c" && r.prefix == "" {
		if b.Step("make", "install", "PREFIX="+work+"/prefix"); b.Err != nil {
			return nil, b.Err
		}
		r.prefix = work + "/prefix"
	}
	var command []string
	if app := applications[r.program]; app != nil {
		command = r.prepareApplication(b, app, who, work)
	} else {
		command = r.prepareProbe(b, who, work)
	}
	return command, b.Err
}

func (r *race) prepareProbe(b *build.Builder, who, work string) []string {
	program, source := filepath.Join(work, r.program+"-"+who), cSource(r.program)
	switch who {
	case limit:
		b.Step("go", "build", "-o", program, "./bench/limit")
		return []string{program, r.program}
	case "go":
		var tags string
		if r.provider != "" {
			tags = "ofi"
		}
		b.Step("go", "build", "-o", work+"/sluice", "./cmd/sluice")
		b.Step("go", "build", "-tags", tags, "-o", program, "./bench/"+r.program)
	case "c":
		b.Step(r.prefix+"/bin/mpicc", "-O3", source, "-o", program)
	case "openmpi":
		b.Step("env", "OMPI_CC=gcc", b.Installed(who)+"/bin/mpicc", "-O3", source, "-o", program)
	default: // These share one ABI: build against MPICH, and choose the library at run time.
		b.Step("env", "MPICH_CC=gcc", b.Installed("mpich")+"/bin/mpicc", "-O3", source, "-o", program)
	}
	return slices.Concat(r.launcher(b, who, work), []string{program}, r.args)
}

// launcher returns a contestant's command, up to the name of the program. Sluice and Intel MPI bind ranks by themselves.
func (r *race) launcher(b *build.Builder, who, work string) []string {
	binding := []string{"--bind-to", "core"}
	if r.ranks > runtime.NumCPU() {
		binding[1] = "none"
	}
	ourTransport, theirs := "SLUICE_TRANSPORTS=shm", "self,sm"
	if r.tcp {
		ourTransport, theirs = "SLUICE_TRANSPORTS=tcp", "self,tcp"
	}
	var fabric, launcher []string
	if r.provider != "" {
		ourTransport, fabric = "SLUICE_TRANSPORTS=ofi", b.OnFabric(who, r.provider, "lo")
	}
	switch who {
	case "go":
		launcher = []string{"env", ourTransport, work + "/sluice", "run"}
	case "c":
		launcher = []string{"env", ourTransport, r.prefix + "/bin/mpiexec"}
	case "openmpi":
		launcher = append([]string{b.Installed(who) + "/bin/mpiexec", "--allow-run-as-root", "--oversubscribe",
			"--mca", "pml", "ob1", "--mca", "btl", theirs, "--mca", "btl_tcp_if_include", "lo"}, binding...)
	case "intel":
		launcher = hydra(b, who)
	default:
		launcher = slices.Concat(hydra(b, who), []string{"-hosts", "127.0.0.1"}, binding)
	}
	return slices.Concat(fabric, launcher, []string{"-n", strconv.Itoa(r.ranks)})
}

// hydra returns the start of a command for the launcher of MPICH and its descendants.
func hydra(b *build.Builder, who string) []string {
	prefix := b.Installed(who)
	if who == "mvapich" {
		b.Link("libmpi.so.0", prefix+"/lib/libmpi.so.12")
	}
	return []string{"env", "UCX_TLS=sm,self", "I_MPI_FABRICS=shm", "I_MPI_ROOT=" + prefix,
		"PATH=" + prefix + "/bin:" + os.Getenv("PATH"),
		prefix + "/bin/mpiexec", "-genv", "LD_LIBRARY_PATH", prefix + "/lib"}
}
