package launch

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
)

// A route is how the launcher starts a host's agent.
type route int

const (
	direct route = iota // it is this host
	overSSH
	overSrun
	overRemoteShell // that of PBS, LSF or Grid Engine
)

// A router chooses the route to each host.
type router struct {
	allocation *hosts.Allocation
	own        *hosts.Host  // this host in the allocation, if its name tells
	launcher   string       // as in Spec
	shell      *remoteShell // nil if none is to be used
	mayLookUp  bool
	chosen     map[*hosts.Host]route
}

func newRouter(where *site, launcher string, ssh sshCommand, mayLookUp bool) *router {
	r := &router{
		allocation: &where.allocation, own: where.allocation.Find(where.self[0].Name), launcher: launcher,
		shell: findRemoteShell(where.allocation.Scheduler, launcher, ssh), mayLookUp: mayLookUp,
		chosen: map[*hosts.Host]route{&where.self[0]: direct},
	}
	if r.own == nil && r.allocation.Scheduler == hosts.GridEngine {
		r.own = r.allocation.Find(os.Getenv("HOSTNAME")) // its name for this host, which may be an alias
	}
	return r
}

// node returns the node of a host, with no ranks yet.
func (r *router) node(h *hosts.Host) (node, error) {
	n := node{Host: *h, Route: r.to(h), Shell: r.shell}
	n.Returns = nil
	if allocated := r.allocation.Find(h.Name); allocated != nil {
		n.Scheduler, n.Granted = r.allocation.Scheduler, r.allocation.CPUs[allocated.Key()]
		if n.Route != overSSH {
			n.Name = allocated.Name // the scheduler may know no other
		}
	}
	switch {
	case n.Route != overSSH || r.launcher == "" || r.launcher == "ssh" || r.launcher == "rsh" || n.User != "" || n.Port != 0:
		return n, nil
	case string(n.Scheduler) == r.launcher:
		return n, Usagef("-launcher %s needs %s, which is not in PATH", r.launcher, remoteShells[n.Scheduler][0].Command)
	}
	return n, Usagef("-launcher %s cannot reach %s, which is not in an allocation of that scheduler", r.launcher, h.Name)
}

func (r *router) to(h *hosts.Host) route {
	way, known := r.chosen[h]
	if !known {
		way = r.choose(h)
		r.chosen[h] = way
	}
	return way
}

func (r *router) choose(h *hosts.Host) route {
	allocated := r.allocation.Find(h.Name)
	switch {
	case r.launcher == "fork":
		return direct
	case h.User != "" || h.Port != 0:
		return overSSH
	case allocated != nil && r.allocation.Scheduler == hosts.Slurm && (r.launcher == "" || r.launcher == string(hosts.Slurm)):
		return overSrun
	case allocated != nil && allocated == r.own || r.isThisHost(h.Key()):
		return direct
	case allocated != nil && r.shell != nil:
		return overRemoteShell
	}
	return overSSH
}

// isBatchNode reports whether this process has all that Slurm has given the job on a node, as a batch script does.
func isBatchNode(name string) bool {
	return name == os.Getenv("SLURMD_NODENAME") && os.Getenv("SLURM_STEP_ID") == ""
}

// isThisHost looks up only a name that starts like this host's. Others may be aliases that only ssh knows.
func (r *router) isThisHost(name string) bool {
	self, _ := os.Hostname() // without one, the other tests remain
	if self = strings.ToLower(self); name == "localhost" || name == self {
		return true
	}
	if !r.mayLookUp {
		return false
	}
	if address, err := netip.ParseAddr(name); err == nil {
		return isOwnAddress(address)
	}
	first, _, _ := strings.Cut(name, ".")
	if own, _, _ := strings.Cut(self, "."); first != own {
		return false
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // ssh may do better, or will say why not
	return slices.ContainsFunc(addresses, isOwnAddress)
}

var ownAddresses = sync.OnceValues(net.InterfaceAddrs)

func isOwnAddress(address netip.Addr) bool {
	own, _ := ownAddresses() // then ssh is used, which also reaches this host
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, isIP := a.(*net.IPNet)
		return isIP && network.IP.Equal(address.AsSlice())
	})
}

// An sshCommand is a command for sh, and words to put after it.
type sshCommand struct {
	Command string
	Options []string
}

// chooseSSH takes the setting, or else what other launchers would use. Kubeflow's MPI Operator sets the options.
func chooseSSH(setting, launcher string, getenv func(string) string) sshCommand {
	first := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, strings.TrimSpace(getenv(name)))
		}
		return value
	}
	// Open MPI takes several commands, with colons between them.
	theirs, _, _ := strings.Cut(first("OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"), " :")
	usual := "ssh"
	if launcher == "rsh" {
		usual = launcher
	}
	ssh := sshCommand{
		Command: cmp.Or(setting, theirs, first("HYDRA_LAUNCHER_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"), usual),
		Options: strings.Fields(first("OMPI_MCA_plm_rsh_args", "PRTE_MCA_plm_ssh_args",
			"HYDRA_LAUNCHER_EXTRA_ARGS", "HYDRA_LAUNCH_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")),
	}
	// Newer Slurm puts this option of srun into Hydra's variables.
	ssh.Options = slices.DeleteFunc(ssh.Options, func(word string) bool { return word == "--external-launcher" })
	// Nobody could answer a prompt, and a master connection would end with the job, and take other sessions along.
	if filepath.Base(ssh.name()) == "ssh" {
		ssh.Options = append(ssh.Options, "-T", "-o", "BatchMode=yes", "-o", "ControlMaster=no")
	}
	return ssh
}

func (s sshCommand) name() string {
	name, _, _ := strings.Cut(s.Command, " ")
	return name
}

// findAgent runs the launcher's own path if the host has it, and otherwise the sluice in its PATH.
const findAgent = `test -x "$0" && exec "$0" "$@"; command -v sluice >/dev/null && exec sluice "$@"; ` +
	`echo "sluice is neither at $0 nor in PATH, which is $PATH" >&2; exit 127`

// command returns what starts the node's agent, and its name for messages. Self is this executable.
func (n *node) command(self string, ssh sshCommand, timeout time.Duration) (command *exec.Cmd, name string) {
	agent := []string{self, agentFlag, timeout.String()}
	elsewhere := append([]string{"/bin/sh", "-c", findAgent}, agent...)
	switch n.Route {
	case direct:
		return exec.Command(self, agent[1:]...), "its agent"
	case overRemoteShell:
		return n.Shell.command(n.Name, agent)
	case overSrun:
		// One step for each node, because srun can send its input to all tasks or to one, but not to each its own.
		command = exec.Command("srun", append([]string{
			"--nodelist=" + n.Name, "--nodes=1", "--ntasks=1", "--overlap", "--cpu-bind=none", "--mpi=none", "--quiet", "--job-name=sluice",
		}, elsewhere...)...)
		command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			return matches(entry, []string{"SLURM_*", "SRUN_*"}) && !matches(entry, namesOfJob)
		})
		return command, "srun"
	}
	// A batch system may send SIGTERM to every process. If ssh died of it, the agent would give its ranks no grace.
	args := append([]string{"-c", "trap '' TERM; exec " + ssh.Command + ` "$@"`, "sh"}, ssh.Options...)
	if n.Port != 0 {
		args = append(args, "-p", strconv.Itoa(n.Port))
	}
	for i, word := range elsewhere {
		elsewhere[i] = quote(word)
	}
	destination := strings.TrimPrefix(n.User+"@"+n.Name, "@")
	return exec.Command("/bin/sh", append(args, destination, "exec "+strings.Join(elsewhere, " "))...), ssh.name()
}

// namesOfJob are the variables of Slurm that srun is left with. It takes most others for options, which would
// divide the node among tasks, or label the link's bytes.
var namesOfJob = []string{"SLURM_JOB_ID", "SLURM_JOBID", "SLURM_CONF*", "SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_JWT"}

// quote makes one word for the remote user's shell, be it sh, csh or fish.
func quote(word string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`).Replace(word) + "'"
}
