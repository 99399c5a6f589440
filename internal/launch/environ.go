package launch

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
)

// ofEnclosingJob are the variables of a job that the launcher itself may be in.
var ofEnclosingJob = []string{"PMI_*", "PMIX_*", "OMPI_COMM_WORLD_*", "MV2_COMM_WORLD_*", "MPI_LOCAL*"}

// ofHost are the variables that describe a host or a login, so that a rank elsewhere must not get the launcher's.
var ofHost = []string{
	"HOST", "HOSTNAME", "DISPLAY", "XAUTHORITY", "SSH_*", "XDG_RUNTIME_DIR", "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME",
	"NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES", // Kubeflow's operator blanks them for the launcher
}

// ofUser are left behind when a host has another user.
var ofUser = []string{"HOME", "USER", "LOGNAME", "SHELL", "MAIL"}

// ofNode are those that a scheduler sets for each host of an allocation, or for each task.
var ofNode = map[hosts.Scheduler][]string{
	hosts.Slurm: {"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_TOPOLOGY_ADDR*", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS"},
	hosts.PBS:   {"PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM", "PBS_MOMPORT", "PBS_NODEFILE", "PBS_JOBDIR", "NCPUS", "OFFLOAD_DEVICES"},
	hosts.LSF: {
		"LSF_PM_*", "LSB_TASK*", "LSB_BIND_*", "LSB_JOBRES_*", "LS_JOBPID", "RM_CPUTASK*", "RM_MEM*", "CUDA_VISIBLE_DEVICES*",
		"HOSTTYPE", "LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR", "EGO_*DIR",
	},
	hosts.GridEngine: {
		"SGE_BINDING", "SGE_HGR_*", "SGE_JOB_SPOOL_DIR", "SGE_STD*_PATH", "SGE_ARCH", "SGE_BINARY_PATH", "ARC",
		"QUEUE", "PE_HOSTFILE", "JOB_SCRIPT", "QRSH_*", "TMP",
	},
}

// ofDevices say which GPUs of a host any scheduler has given the job.
var ofDevices = []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}

// loginEnviron is what this process was started with. An agent later takes on the launcher's environment.
var loginEnviron = os.Environ()

// peersLaunching are variables of other MPI libraries that the launcher honours, and so must not call ignored.
var peersLaunching = []string{"OMPI_MCA_plm_rsh_a*", "OMPI_MCA_orte_*default_*", "*HYDRA_HOST_FILE", "*HYDRA_*EXEC*", "HYDRA_LAUNCH*_EXTRA_ARGS"}

// without returns a copy of environ that lacks the variables whose names match.
func without(environ []string, patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return matches(entry, patterns) })
}

func matches(entry string, patterns []string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // only a bad pattern is an error
		return matched
	})
}

// override returns a copy of environ in which entries replace the variables of their names.
func override(environ []string, entries ...string) []string {
	seen := make(map[string]bool, len(environ)+len(entries))
	var kept []string
	for _, entry := range slices.Backward(slices.Concat(environ, entries)) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

// environ returns the environment of the app's ranks.
func (a *App) environ() []string {
	inherited := os.Environ()
	if a.NoForwarding {
		inherited = loginEnviron
	}
	if a.Dir != "" || a.NoForwarding {
		if dir, err := absolute(cmp.Or(a.Dir, ".") + "/."); err == nil { // checkDir reports a bad one
			inherited = override(inherited, "PWD="+dir)
		}
	}
	return override(without(inherited, ofEnclosingJob), a.Env...)
}

// getenv returns a variable as the command line sets it for the app, or else as this process has it.
func (a *App) getenv(name string) string {
	for _, entry := range slices.Backward(a.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

// variables returns what tells a rank its place, under the names that scripts for other launchers read.
// OMPI_COMM_WORLD_SIZE is not among them: it is how programs know that Open MPI has started them.
func (r *rank) variables(size, localSize int) []string {
	var entries []string
	set := func(value int, names ...string) {
		for _, name := range names {
			entries = append(entries, name+"="+strconv.Itoa(value))
		}
	}
	set(rankPMIFD, "PMI_FD")
	set(r.number, "PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK")
	set(size, "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
	set(r.local, "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MV2_COMM_WORLD_LOCAL_RANK")
	set(localSize, "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE")
	if os.Getenv("SLURM_LOCALID") != "" { // it would be the agent's, or the batch script's
		set(r.local, "SLURM_LOCALID")
		set(r.number, "SLURM_PROCID")
	}
	return entries
}

// forwardedEnviron returns the part of the launcher's environment that the node's ranks get.
func (n *node) forwardedEnviron(environ []string) []string {
	if n.Route == direct {
		return environ
	}
	environ = without(environ, ofHost)
	if n.User != "" {
		environ = without(environ, ofUser)
	}
	if n.Scheduler != "" {
		environ = without(environ, slices.Concat(ofNode[n.Scheduler], ofDevices))
	}
	return environ
}
