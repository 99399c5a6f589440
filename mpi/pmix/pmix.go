// Package pmix lets a program start under launchers that speak only PMIx, such as Open MPI's mpirun
// and "srun --mpi=pmix". Import it for that effect:
//
//	import _ "github.com/sluice-mpi/sluice/mpi/pmix"
//
// It needs no cgo, but the program becomes dynamically linked with the system's C library. It loads
// libpmix.so.2 only when such a launcher has started it, so it still runs where that is not installed.
package pmix

import _ "github.com/sluice-mpi/sluice/internal/launch/boot/pmix" // registers itself
