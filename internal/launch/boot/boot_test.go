package boot

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// serve plays the launcher of size ranks, and returns the environment of each.
func serve(t *testing.T, size int, keys map[string]string) [][]string {
	t.Setenv("PMI_FD", "") // so that the test undoes what Join sets
	var mu sync.Mutex
	ends, environs := make([]*os.File, size), make([][]string, size)
	server := pmi.NewServer(size, keys, func(rank int, line string) { _, _ = ends[rank].WriteString(line) })
	for rank := range size {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		ends[rank] = os.NewFile(uintptr(pair[0]), "launcher")
		environs[rank] = []string{fmt.Sprint("PMI_FD=", pair[1]), fmt.Sprint("PMI_RANK=", rank), fmt.Sprint("PMI_SIZE=", size)}
		go func() {
			for lines := bufio.NewScanner(ends[rank]); lines.Scan(); {
				mu.Lock()
				if err := server.Handle(rank, lines.Text()); err != nil || len(lines.Text()) > 700 {
					t.Errorf("request %q: %v", lines.Text(), err)
				}
				mu.Unlock()
			}
		}()
	}
	return environs
}

func payload(rank int) string { return strings.Repeat("a =\n\x00\xff", rank*rank*64) }

// exchange has every rank publish awkward bytes, and read all the others'.
func exchange(job *Job) error {
	if err := errors.Join(job.Put(fmt.Sprint("key of ", job.Rank), payload(job.Rank)), job.Fence()); err != nil {
		return err
	}
	for peer := range job.Size {
		if got, err := job.Get(peer, fmt.Sprint("key of ", peer)); err != nil || got != payload(peer) {
			return errors.Join(fmt.Errorf("rank %d's value came as %q", peer, got), err)
		}
	}
	if _, err := job.Get(0, "absent"); !errors.Is(err, fault.Launch) {
		return errors.Join(errors.New("a missing key is not a launch error"), err)
	}
	return job.Finalize()
}

func TestRanksExchangeAnyBytes(t *testing.T) {
	hosts := []int{0, 0, 1, 1}
	keys := map[string]string{pmi.MappingKey: pmi.FormatMapping(hosts), pmi.CoresKey: "0-3", pmi.SpareCoresKey: ""}
	var ranks sync.WaitGroup
	for rank, environ := range serve(t, len(hosts), keys) {
		job, err := Join(environ)
		if err != nil {
			t.Fatal(err)
		}
		if job.Rank != rank || !slices.Equal(job.Hosts, hosts) || len(job.Cores) != 4 || job.SpareCores == nil {
			t.Errorf("rank %d joined as %+v", rank, job)
		}
		if _, err := Join(environ); !errors.Is(err, fault.Launch) {
			t.Errorf("joining twice on one descriptor: %v", err)
		}
		ranks.Go(func() {
			if err := exchange(job); err != nil {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
	if child, err := Join(append(os.Environ(), "PMI_RANK=1", "PMI_SIZE=4")); err != nil || child.Size != 1 {
		t.Errorf("a rank's child joined as %+v, %v", child, err)
	}
}

func TestAloneIsAJobOfOne(t *testing.T) {
	for _, environ := range [][]string{nil, {"SLURM_NTASKS=8"}, {"SLURM_STEP_NUM_TASKS=1", "PMIX_RANK=0"}} {
		job, err := Join(environ)
		if err != nil || job.Size != 1 || job.Cores != nil {
			t.Fatalf("%q: got %+v, %v", environ, job, err)
		}
		if err := exchange(job); err != nil {
			t.Error(err)
		}
	}
}

func TestAJobThatCannotBeJoinedNamesTheFix(t *testing.T) {
	for environ, fix := range map[string]string{
		"SLURM_STEP_NUM_TASKS=4":                                           "--mpi=pmi2",
		"OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0":                               "sluice run",
		"PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.1.0 SLURM_STEP_NUM_TASKS=2": "--mpi=pmi2",
		"PMIX_RANK=0 PMIX_NAMESPACE=prterun-1 SLURM_STEP_NUM_TASKS=1":      "mpi/pmix",
		"PMI_FD=-1 PMI_SIZE=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2":      "--mpi=pmi2", // srun, called by a rank
		"PMI_PORT=host:1":                   "sluice run",
		"PMIX_RANK=0":                       "sluice run",
		"PMI_SIZE=2 PMI_RANK=0":             "keep PMI_FD",
		"PMI_FD=9999 PMI_SIZE=2 PMI_RANK=0": "keep that descriptor open",
		"PMI_FD=3 PMI_SIZE=2 PMI_RANK=2":    "must be a rank",
	} {
		if _, err := Join(strings.Fields(environ)); !errors.Is(err, fault.Launch) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want a mention of %q", environ, err, fix)
		}
	}
}
