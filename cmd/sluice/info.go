package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/install"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

func infoCommand() *cobra.Command {
	var asRank, fabricOnly bool
	command := &cobra.Command{
		Use:   "info",
		Short: "Show the version, and the transports that work here",
		Long: `Info tries each transport on this host, and says why any is missing. It heeds
SLUICE_INTERFACES and libfabric's own variables, such as FI_PROVIDER.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if asRank {
				return tryAsRank()
			}
			settings, err := params.FromEnviron(os.Environ())
			if err != nil {
				return err
			}
			out, interfaces := command.OutOrStdout(), params.Words(settings.Interfaces)
			if !fabricOnly {
				showBasics(out, interfaces)
			}
			showFabric(out, interfaces)
			return nil
		},
	}
	command.Flags().BoolVar(&asRank, "as-rank", false, "be one of the two ranks that try a transport")
	command.Flags().BoolVar(&fabricOnly, "fabric", false, "show only libfabric")
	command.Flags().Lookup("as-rank").Hidden, command.Flags().Lookup("fabric").Hidden = true, true
	return command
}

func showLine(out io.Writer, topic, format string, args ...any) {
	fmt.Fprintf(out, "%-10s%s\n", topic, fmt.Sprintf(format, args...))
}

func showBasics(out io.Writer, interfaces []string) {
	showLine(out, "version", "%s", fullVersion())
	showLine(out, "C calls", "%s", describeCCalls())

	if attach, err := tryJob("shm"); err != nil {
		showLine(out, "shm", "missing: %v", err)
		showLine(out, "attach", "missing: it needs shm")
	} else {
		showLine(out, "shm", "works")
		showLine(out, "attach", "%s", attach)
	}

	addresses, err := tcp.Addresses(interfaces)
	if err == nil {
		_, err = tryJob("tcp")
	}
	if err != nil {
		showLine(out, "tcp", "missing: %v", err)
	} else {
		showLine(out, "tcp", "works, on %s", strings.Trim(fmt.Sprint(addresses), "[]"))
	}

	if adapters := ofi.Hardware(); len(adapters) > 0 {
		showLine(out, "adapters", "%s, so ofi is the default between hosts for a program that has it", strings.Join(adapters, " "))
	} else {
		showLine(out, "adapters", "missing: no RDMA hardware has a port up in /sys/class/infiniband, so tcp is the default between hosts")
	}
}

// describeCCalls says how the C library of this installation enters its Go code.
func describeCCalls() string {
	tree, err := install.Find()
	switch {
	case err != nil:
		return "missing: no C library is installed with this command"
	case tree.CallsDirectly():
		return "direct"
	}
	return "through cgo, which is slower: the library was built with DIRECT=no, or with a Go or for a processor that is not verified"
}

// tryJob runs two ranks on a transport, and returns what they print.
func tryJob(transport string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	trial := exec.Command(self, "run", "-n", "2", "--host", "localhost:2", "--bind-to", "none", self, "info", "--as-rank")
	trial.Env = append(os.Environ(), "SLUICE_TRANSPORTS="+transport, "SLUICE_COPY=auto")
	return outputOf(trial)
}

// outputOf runs a command. If that fails, the error is the first line that it wrote to standard error.
func outputOf(command *exec.Cmd) (string, error) {
	output, err := command.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && len(exit.Stderr) > 0 {
		line, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New(strings.TrimPrefix(line, "sluice: "))
	}
	return strings.TrimSpace(string(output)), err
}

func tryAsRank() error {
	m, err := job.Join(os.Environ())
	if err != nil {
		return err
	}
	e, other := m.Engine, 1-m.Engine.Rank()
	pair := &engine.Context{ID: engine.FirstContextID, Rank: int32(e.Rank()), Peers: []int32{0, 1}}
	if _, err := e.Sendrecv(pair, datatype.Buffer{}, other, 0, datatype.Buffer{}, other, 0); err != nil {
		return err
	}
	if e.Rank() == 0 && e.Host(0) == e.Host(1) {
		fmt.Println(describeAttach(e))
	}
	return m.Finalize()
}

func describeAttach(e *engine.Engine) string {
	if e.CanAttach(1) {
		return "allowed"
	}
	// The kernel checks the permission before the address.
	cause := e.CopyPeer(false, 1, datatype.Bytes(make([]byte, 1)).Base, 0, 1)
	fix := "a seccomp filter forbids it, as a container's may; allow process_vm_readv and process_vm_writev"
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); errors.Is(cause, syscall.EPERM) && string(scope) >= "2" {
		fix = "set the sysctl kernel.yama.ptrace_scope to 1"
	}
	return fmt.Sprintf("denied, so long messages are copied twice (%v): %s", cause, fix)
}
