//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/bench/internal/build"
	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

// A starter readies a bed, and returns the command that runs the probe on it.
type starter func(*testbed.Bed) ([]string, error)

// prepare builds the probe for one contestant.
func (t *trial) prepare(ctx context.Context, who, work string) (starter, error) {
	if t.each > 1 && who == "mpich" {
		return nil, fmt.Errorf("%s runs with one rank on each host", who)
	}
	b := build.New(ctx)
	program := filepath.Join(work, "alltoall-"+who)
	hosts := func(bed *testbed.Bed) string {
		var list []string
		for _, h := range bed.Hosts {
			list = append(list, fmt.Sprint(h.Name, ":", t.each))
		}
		return strings.Join(list, ",")
	}
	switch who {
	case "go", "ofi":
		tags, start := "", []string{"env", "SLUICE_TRANSPORTS=tcp"}
		if who == "ofi" {
			tags, start = "ofi", b.OnFabric(who, "tcp", "eth0")
		}
		b.Step("go", "build", "-o", work+"/sluice", "./cmd/sluice")
		b.Step("go", "build", "-tags", tags, "-o", program, "./bench/alltoall")
		return func(bed *testbed.Bed) ([]string, error) {
			if t.each > 1 {
				transports := "SLUICE_TRANSPORTS=shm," + cmp.Or(tags, "tcp")
				return append(slices.Clip(start), transports, work+"/sluice", "run", "--bind-to", "none", "--host", hosts(bed), program), bed.StartSSH()
			}
			// With one launcher the ranks know that they share this machine's cores.
			return append(slices.Clip(start), work+"/sluice", "run", "--bind-to", "none", "-n", strconv.Itoa(t.hosts), bed.Wrapper, program), nil
		}, b.Err
	case "mpich":
		prefix := b.Installed(who)
		b.Step("env", "MPICH_CC=gcc", prefix+"/bin/mpicc", "-O3", "bench/c/alltoall.c", "-o", program)
		start := append(b.OnFabric(who, "tcp", "eth0"), prefix+"/bin/mpiexec", "-hosts", "127.0.0.1", "-n", strconv.Itoa(t.hosts))
		return func(bed *testbed.Bed) ([]string, error) { return append(slices.Clip(start), bed.Wrapper, program), nil }, b.Err
	case "openmpi":
		prefix := b.Installed(who)
		b.Step("env", "OMPI_CC=gcc", prefix+"/bin/mpicc", "-O3", "bench/c/alltoall.c", "-o", program)
		return func(bed *testbed.Bed) ([]string, error) {
			// Each rank takes the cores for its own, and must be told to yield them.
			return []string{prefix + "/bin/mpiexec", "--allow-run-as-root", "--prefix", prefix, "--bind-to", "none",
				"--mca", "pml", "ob1", "--mca", "btl", "self,sm,tcp", "--mca", "btl_tcp_if_include", "eth0",
				"--mca", "mpi_yield_when_idle", "1", "--host", hosts(bed), program}, bed.StartSSH()
		}, b.Err
	}
	return nil, fmt.Errorf("no contestant is named %q; choose from go, openmpi, ofi, mpich", who)
}
