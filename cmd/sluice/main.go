// Sluice runs MPI jobs. See "sluice help".
// Under the names mpiexec, mpirun, mpicc, mpicxx and mpifort it is those commands.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/launch/install"
)

// buildCommands serve the Makefile, and are there only under their build tags.
var buildCommands []*cobra.Command

func main() {
	os.Exit(launch.Report(dispatch()))
}

func dispatch() error {
	if launch.IsSupervisor() {
		return launch.Supervise()
	}
	if launch.IsAgent() {
		return launch.Agent()
	}
	if launch.IsCallingAgent() {
		return launch.CallingAgent()
	}
	switch name := filepath.Base(os.Args[0]); name {
	case "mpiexec", "mpirun", "mpiexec.hydra", rshName:
		return mpiexec(name, os.Args[1:])
	case "mpicc":
		return compile(install.C, os.Args[1:])
	case "mpicxx", "mpic++":
		return compile(install.CXX, os.Args[1:])
	case "mpifort", "mpif90", "mpif77":
		return compile(install.Fortran, os.Args[1:])
	}
	root := &cobra.Command{
		Use:                "sluice",
		Short:              "Sluice runs MPI programs",
		DisableSuggestions: true,
		SilenceErrors:      true,
		SilenceUsage:       true,
		Version:            version,
	}
	root.SetVersionTemplate(fullVersion() + "\n")
	root.AddCommand(runCommand(), execCommand(), paramsCommand(), benchCommand(), tuneCommand(), reportCommand(), statusCommand(), infoCommand(), versionCommand())
	root.AddCommand(buildCommands...)
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }
	command, err := root.ExecuteC()
	if err != nil && !accepted {
		return &launch.Failure{Status: launch.StatusUsage, Err: fmt.Errorf("%w; see \"%s --help\"", err, command.CommandPath())}
	}
	return err
}
