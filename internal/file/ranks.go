package file

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"golang.org/x/sys/unix"
)

// ranks are those that opened a file, on a communicator of its own. A method that takes this rank's error
// is collective, and returns that error, or else that of the lowest rank that has one.
type ranks struct {
	comm       *comm.Comm
	team       *coll.Team
	engine     *engine.Engine
	context    *engine.Context
	rank, size int
}

func newRanks(c *comm.Comm) (ranks, error) {
	if c.IsInter() {
		return ranks{}, fault.New(fault.Comm, "a file cannot be opened on an intercommunicator; merge it first")
	}
	own, err := c.Split(0, 0) // unlike Dup, it copies no attributes
	if err != nil {
		return ranks{}, err
	}
	team, err := own.Team()
	return ranks{own, team, own.Engine(), own.Context(), own.Rank(), own.Size()}, err
}

func (r *ranks) run(call coll.Call) error { return r.team.Run(&call) }

type minimumOp struct{}

func (minimumOp) Combine(left, right unsafe.Pointer, count int) {
	op.Apply(op.Min, unsafe.Slice((*int)(left), count), unsafe.Slice((*int)(right), count))
}

var minimum = coll.Op{Size: int(unsafe.Sizeof(int(0))), Func: minimumOp{}}

func (r *ranks) addOnRankZero(c engine.Counter, n int) (before int, err error) {
	return r.engine.FetchAdd(int(r.context.Peers[0]), c, n)
}

// agree is a barrier that fails on every rank if any gives an error.
func (r *ranks) agree(own error) error { return r.agreeOn("", 0, own) }

// agreeOn is agree, and also fails unless all ranks give the same value.
func (r *ranks) agreeOn(what string, value int, own error) error {
	if r.size == 1 {
		return own
	}
	lowest := []int{r.size, value, ^value}
	if own != nil {
		lowest[0] = r.rank
	}
	if err := r.team.Allreduce(coll.InPlace(), datatype.Values(lowest), minimum); err != nil {
		return err
	}
	if lowest[0] < r.size {
		return r.broadcastError(lowest[0], own)
	}
	if lowest[1] != ^lowest[2] {
		return fault.New(fault.Mismatch, "every rank must give the same %s", what)
	}
	return nil
}

// broadcast gives all ranks the values or the error of rank 0.
func (r *ranks) broadcast(values []int, own error) error {
	if r.size == 1 {
		return own
	}
	message := append([]int{number(own != nil)}, values...)
	if err := r.run(coll.Bcast(datatype.Values(message), 0)); err != nil {
		return err
	}
	if message[0] != 0 {
		return r.broadcastError(0, own)
	}
	copy(values, message[1:])
	return nil
}

// A remoteError is another rank's error.
type remoteError struct {
	rank  int
	errno unix.Errno
	class [64]byte
	text  [1024]byte
}

func (h *remoteError) Error() string {
	class, text := unix.ByteSliceToString(h.class[:]), unix.ByteSliceToString(h.text[:])
	return fmt.Sprintf("%s: on rank %d: %s", class, h.rank, strings.TrimPrefix(text, class+": "))
}

func (h *remoteError) Unwrap() []error {
	causes := []error{fault.Class(unix.ByteSliceToString(h.class[:]))}
	if h.errno != 0 {
		causes = append(causes, h.errno)
	}
	return causes
}

// broadcastError tells all ranks of the error that one is known to have.
func (r *ranks) broadcastError(from int, own error) error {
	message := make([]remoteError, 1)
	h := &message[0]
	if r.rank == from {
		class, _ := errors.AsType[fault.Class](own)
		h.rank = from
		h.errno, _ = errors.AsType[unix.Errno](own)
		copy(h.class[:], cmp.Or(class, fault.IO))
		copy(h.text[:], own.Error())
	}
	return cmp.Or(r.run(coll.Bcast(datatype.Values(message), from)), own, error(h))
}
