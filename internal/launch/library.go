package launch

import (
	"errors"
	"os"
	"syscall"

	"github.com/sluice-mpi/sluice/internal/launch/install"
)

// withLibrary returns environ changed so that program, as a rank of a job of size, loads Sluice's C library if it loads any MPI.
// With a command that was installed alone, the error is install.ErrAbsent.
func withLibrary(program string, size int, environ []string) ([]string, error) {
	linkage := install.ReadLinkage(program)
	if library := linkage.OpenMPI(); library != "" && size > 1 {
		return nil, failf(StatusFailed, "%q is linked to Open MPI (%s), whose own ABI Sluice does not offer; "+
			"rebuild it with Sluice's mpicc, or against MPICH", program, library)
	}
	tree, err := install.Find()
	if err != nil {
		return environ, err
	}
	entries, err := tree.Redirect(linkage, environ)
	return override(environ, entries...), err
}

// foreignWarning is for a rank that has joined the job through some other MPI library.
func foreignWarning() string {
	const warning = "has loaded an MPI library other than Sluice's: "
	if _, err := install.Find(); errors.Is(err, install.ErrAbsent) {
		return warning + err.Error()
	}
	return warning + "it is linked statically, preloaded, or named in a way that Sluice does not know; rebuild it with Sluice's mpicc"
}

// Exec replaces this process with an executable, which will load Sluice's C library. It returns only an error, for Report.
func Exec(argv []string) error {
	program, err := locateExecutable(App{Argv: argv})
	if err != nil {
		return err
	}
	environ, err := withLibrary(program, 1, os.Environ())
	if err != nil {
		return err
	}
	return execFailure(argv[0], syscall.Exec(program, argv, environ))
}
