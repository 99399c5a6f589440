package face

import (
	"slices"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// ownThread is SLUICE_THREAD_NAME of core/bridge.h.
const ownThread = "sluice-core"

// threading is what is known of the program's threads, beyond the level that it asked for.
var threading struct {
	several  atomic.Bool // have called MPI
	sessions atomic.Bool // were used, and have MPI_THREAD_MULTIPLE whatever the level is
	helpers  atomic.Pointer[[]int]
}

// ThreadAttached follows a thread's first call, with the number of those alive that have made one.
func ThreadAttached(threads int) {
	if threads > 1 {
		threading.several.Store(true)
	}
}

// noteHelperThreads comes before joining, and its result after. PMIx and libfabric start threads meanwhile, which
// never call MPI. They can be told from the program's only if it had no other thread that could start one.
func noteHelperThreads() (joined func()) {
	threads := callers.Threads{OwnName: ownThread}
	before := threads.Program()
	return func() {
		if len(before) == 1 {
			helpers := slices.DeleteFunc(threads.Program(), func(id int) bool { return id == before[0] })
			threading.helpers.Store(&helpers)
		}
	}
}

// callingThreads says which threads of the program may call MPI.
func callingThreads() callers.Threads {
	threads := callers.Threads{OwnName: ownThread}
	if helpers := threading.helpers.Load(); helpers != nil {
		threads.Own = *helpers
	}
	switch level := int(process.threadLevel.Load()); {
	case threading.sessions.Load():
	case level == constant("MPI_THREAD_FUNNELED"), level == constant("MPI_THREAD_SERIALIZED"):
		threads.Level = callers.Serialized
	case level == constant("MPI_THREAD_SINGLE") && !threading.several.Load():
		threads.Level = callers.Single
	}
	return threads
}
