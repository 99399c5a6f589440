package boot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// JoinPMIx fills in a job's Rank, Size, App and Hosts. Package pmix sets it, if the program imports that.
var JoinPMIx func(*Job) (Launcher, error)

const (
	useSluice = `start it with "sluice run" or Sluice's mpiexec`
	usePMI2   = `use "srun --mpi=pmi2"`
)

// spent replaces the value of PMI_FD once this process has joined, so that its children are jobs of their own.
const spent = "-1"

// spentIn also names the launch, so that a child of a rank can still start a job with a launcher that sets no PMI_FD.
func spentIn(env map[string]string) string {
	return strings.TrimSpace(spent + " " + cmp.Or(env["PMIX_NAMESPACE"], env["SLURM_STEP_ID"]))
}

// connect finds out from env what started this process, and joins through it. It refuses a launch of several
// ranks that it cannot join, which would run as many jobs of one rank.
func connect(job *Job, env map[string]string) (launcher Launcher, err error) {
	if fd := env["PMI_FD"]; fd == spentIn(env) {
		return joinAlone(job), nil
	} else if strings.HasPrefix(fd, spent) {
		env["PMI_FD"], env["PMI_SIZE"] = "", ""
	}
	size, name, fix := describeLaunch(env)
	switch {
	case env["PMI_FD"] != "":
		launcher, err = joinPMI(job, env)
	case size == "1":
		return joinAlone(job), nil
	case env["PMIX_RANK"] != "" && JoinPMIx != nil:
		launcher, err = JoinPMIx(job)
	case env["PMIX_RANK"] != "":
		err = errors.New(`the launcher speaks only PMIx; add the line import _ "github.com/sluice-mpi/sluice/mpi/pmix" ` +
			"to the program, or " + fix)
	case size != "":
		err = fmt.Errorf("this process is one of %s started by %s; %s", size, name, fix)
	case env["PMI_PORT"] != "":
		err = errors.New("the launcher set PMI_PORT but not PMI_FD; " + fix)
	default:
		return joinAlone(job), nil
	}
	if err != nil {
		return nil, err
	}
	return launcher, os.Setenv("PMI_FD", spentIn(env))
}

// describeLaunch returns the count of ranks, if env tells it, the launcher, and a way to start that needs no PMIx.
// Any other launcher may run inside a step of Slurm's, so that comes last.
func describeLaunch(env map[string]string) (size, name, fix string) {
	namespace := env["PMIX_NAMESPACE"]
	switch {
	case strings.HasPrefix(namespace, "slurm."):
		return env["SLURM_STEP_NUM_TASKS"], "srun", usePMI2
	case env["OMPI_COMM_WORLD_SIZE"] != "" || namespace != "":
		return env["OMPI_COMM_WORLD_SIZE"], "Open MPI's launcher, without PMIx", useSluice
	case env["PMI_SIZE"] != "":
		return env["PMI_SIZE"], "a launcher that passed no PMI_FD", useSluice + ", and let any wrapper keep PMI_FD"
	case env["SLURM_STEP_NUM_TASKS"] != "":
		return env["SLURM_STEP_NUM_TASKS"], "srun without PMI-1", usePMI2
	}
	return "", "", useSluice
}
