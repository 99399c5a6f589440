package launch

import (
	"debug/elf"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// A runtime that writes to a pipe holds lines back, and a rank that is killed loses them. Each has its own cure:
//
//	C and C++ with MPI     the library (capi/shim/lines.c), under any launcher
//	other C and C++        the loader's auditor (install/lines.c), if standard output is the launcher's pipe
//	static C and C++       a pseudo-terminal, since neither of those is loaded
//	Python and gfortran    a variable

// unbuffered adds those variables to environ, unless it has them. Any value will do for Python; by this one the
// library knows that the user has not asked for it, and may gather each line into one write.
func unbuffered(environ []string) []string {
	return override([]string{"PYTHONUNBUFFERED=sluice", "GFORTRAN_UNBUFFERED_PRECONNECTED=y"}, environ...)
}

// stdoutVariable names a rank's pipe for the auditor, which must not slow the pipelines and files of a script.
func stdoutVariable(fd int) string { return fmt.Sprint("MPI_STDOUT_INODE=", pipeOf(fd)) }

// pipeOf returns the inode of the pipe that fd is an end of, or 0 if it is no pipe.
func pipeOf(fd int) uint64 {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	return stat.Ino
}

// isStaticC reports whether a program runs without the loader, and is not Go, which buffers nothing.
func isStaticC(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Section(".go.buildinfo") == nil && !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
