package bench

import (
	"errors"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
)

// Mix is the fixed work by which "sluice tune" judges a machine: exchanges with both neighbours in a ring, bursts,
// Allreduce and Alltoall. Each size gets about the same time, if a message costs as much as copying messageCost bytes.
func Mix(world *mpi.Comm) error {
	const longest, bytesPerSize, messageCost = 2 * params.MiB, 32 * params.MiB, 8 * params.KiB
	p := newPair(world, longest)
	in, out := Touched(longest / Word)
	ranks, rank := world.Size(), world.Rank()
	for size := 2 * Word; size <= longest; size *= 4 {
		repeats := bytesPerSize / (size + messageCost)
		for i := range repeats {
			step := 1 + i%2*(ranks-2)
			face, ghost := p.take(size, false)
			face[0] = byte(i)
			_, err := mpi.Sendrecv(world, face, (rank+step)%ranks, dataTag, ghost, (rank+ranks-step)%ranks, dataTag)
			if i%inFlight(size) == 0 {
				err = errors.Join(err, p.burst(size, false, false))
			}
			if n := size / Word; i%4 == 0 {
				err = errors.Join(err, mpi.Allreduce(world, in[:n], out[:n], mpi.Sum))
				if n -= n % ranks; n > 0 {
					err = errors.Join(err, mpi.Alltoall(world, in[:n], out[:n]))
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
