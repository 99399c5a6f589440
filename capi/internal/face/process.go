package face

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// process is this rank. It joins its job for MPI_Init or the first session, and again if that follows MPI_Finalize.
var process struct {
	// Set on joining. Calls that are not "anytime" may read them.
	member      atomic.Pointer[job.Member] // nil again after leaving
	app         int
	engine      *engine.Engine
	world, self *Comm // their handles are valid only from MPI_Init to MPI_Finalize

	buffer      attachment
	threadLevel atomic.Int64

	mu           sync.Mutex // covers joining, leaving and what follows
	boot         boot.Process
	sessions     int
	usedSessions bool
}

func notRunning() error {
	if shared.finalized.Load() != 0 {
		return fault.New(fault.Finalized, "no call but a few enquiries may follow MPI_Finalize")
	}
	return fail("MPI_ERR_OTHER", "MPI has not started; call MPI_Init or MPI_Session_init first")
}

// join needs the lock.
func join() error {
	if process.member.Load() != nil {
		return nil
	}
	defer noteHelperThreads()()
	member, err := job.JoinThrough(process.boot.Join, tunedEnviron())
	if err != nil {
		return err
	}
	process.member.Store(member)
	shared.records.Store(int32(flag(member.Records())))
	member.Monitor().CountThreads(callingThreads)
	world, self, err := comm.Predefined(member.Engine)
	if err != nil {
		abort(1, err.Error())
	}
	process.engine, process.app = member.Engine, member.App
	process.world, process.self = wrapComm(world, errorsAreFatal, nil), wrapComm(self, errorsAreFatal, nil)
	worldOrigin.comm, process.world.plain = process.world, &worldOrigin
	process.threadLevel.Store(int64(constant("MPI_THREAD_MULTIPLE")))
	callC(shared.started)
	return nil
}

// settle follows each start and end of MPI_Init or a session, and needs the lock. A program that has used
// sessions may start another, so it stays in the job until it exits.
func settle() error {
	running := process.sessions > 0 || shared.initialized.Load() > shared.finalized.Load()
	shared.threadLevel.Store(int32(process.threadLevel.Load()))
	shared.running.Store(int32(flag(running)))
	shared.finalizeAtExit.Store(int32(flag(!running && process.usedSessions)))
	if running || process.usedSessions {
		return nil
	}
	return leave()
}

func leave() error {
	_, _, err := process.buffer.detach()
	err = cmp.Or(err, process.member.Load().Finalize())
	process.member.Store(nil)
	return err
}

// LeaveAtExit is for a process that ends with all of its sessions finalized.
func LeaveAtExit() {
	process.mu.Lock()
	defer process.mu.Unlock()
	if err := leave(); err != nil {
		abort(1, "leaving the job: "+err.Error())
	}
}

var threadLevels = enum[string]{
	"MPI_THREAD_SINGLE": "MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED": "MPI_THREAD_FUNNELED",
	"MPI_THREAD_SERIALIZED": "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE": "MPI_THREAD_MULTIPLE",
}

func Init(argc, argv Address) error {
	_, err := InitThread(argc, argv, constant("MPI_THREAD_SINGLE"))
	return err
}

// InitThread grants what was asked for. Every call is safe from any thread at every level.
func InitThread(_, _ Address, required int) (int, error) {
	if _, ok := threadLevels.fromC(required); !ok {
		return 0, blame("required", fault.New(fault.Argument, "%d is none of the MPI_THREAD_ levels", required))
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	if shared.initialized.Load() != 0 {
		return 0, fail("MPI_ERR_OTHER", "MPI_Init may be called only once")
	}
	if err := join(); err != nil {
		return 0, err
	}
	callC(shared.started)
	process.threadLevel.Store(int64(required))
	for name, c := range map[string]*Comm{"MPI_COMM_WORLD": process.world, "MPI_COMM_SELF": process.self} {
		comms.define(name, c)
		c.publish()
	}
	worldWord = process.world.handle.word()
	describeEnvironment(environmentInfo, nil)
	shared.initialized.Store(1)
	return required, settle()
}

func Finalize() error {
	if shared.initialized.Load() == shared.finalized.Load() {
		return fail("MPI_ERR_OTHER", "it must follow MPI_Init, and only once")
	}
	predefined := []*Comm{process.self, process.world}
	for _, c := range predefined {
		if err := c.Attributes().Clear(c.Comm); err != nil {
			return &routed{err, c}
		}
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	var err error
	worldWord = noWorld
	for _, c := range predefined {
		err = cmp.Or(err, c.retire())
	}
	shared.finalized.Store(1)
	return cmp.Or(err, settle())
}

// Abort is reached only where the shim cannot do it all: see shim/ending.c.
func Abort(_ *Comm, code int) error {
	abort(code, fmt.Sprintf("MPI_Abort was called with code %d", code))
	return nil
}

func QueryThread() (int, error) { return int(process.threadLevel.Load()), nil }
