package face

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

// The writers of a call's results. A nil object is stored as the null handle.

// PutInt stores an integer result, unless its pointer is null.
func (a Arguments) PutInt(i, width, value int) {
	if address := a.Address(i); address != 0 {
		Ref{address, width}.set(value)
	}
}

// PutBool stores a truth value.
func (a Arguments) PutBool(i int, value bool) { a.PutInt(i, 4, flag(value)) }

// PutDest stores a rank or MPI_PROC_NULL.
func (a Arguments) PutDest(i, rank int) { a.PutInt(i, 4, rankToC(rank)) }

func rankToC(rank int) int {
	switch rank {
	case engine.ProcNull:
		return abi.procNull
	case engine.AnySource:
		return abi.anySource
	}
	return rank
}

func (a Arguments) putHandle(i int, h Handle) { a.PutInt(i, abi.handleWidth, h.word()) }

// PutComm stores a communicator.
func (a Arguments) PutComm(i int, o *Comm) { a.putHandle(i, comms.handleOf(o)) }

// PutDatatype stores a datatype.
func (a Arguments) PutDatatype(i int, o *Datatype) { a.putHandle(i, datatypes.handleOf(o)) }

// PutErrhandler stores an error handler.
func (a Arguments) PutErrhandler(i int, o *Errhandler) { a.putHandle(i, errhandlers.handleOf(o)) }

// PutGroup stores a group.
func (a Arguments) PutGroup(i int, o *Group) { a.putHandle(i, groups.handleOf(o)) }

// PutInfo stores an info object.
func (a Arguments) PutInfo(i int, o *Info) { a.putHandle(i, infos.handleOf(o)) }

// PutOp stores an operation.
func (a Arguments) PutOp(i int, o *Op) { a.putHandle(i, ops.handleOf(o)) }

// PutSession stores a session.
func (a Arguments) PutSession(i int, o *Session) { a.putHandle(i, sessions.handleOf(o)) }
