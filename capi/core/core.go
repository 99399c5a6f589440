//go:build sluicecore

// Command core is the Go half of the C library, built by capi/capi.mk, which
// also adds the generated function serve. Both shims load it. It holds all of the face's cgo.
package main

/*
#include "runtime.h"

enum { MOST_WORDS = 8 };
struct words { intptr_t at[MOST_WORDS]; };
struct outcome { struct words words; int result; };

static struct outcome invoke(uintptr_t function, unsigned by_reference, struct words words) {
	intptr_t a[MOST_WORDS];
	for (int i = 0; i < MOST_WORDS; i++) a[i] = by_reference >> i & 1 ? (intptr_t)&words.at[i] : words.at[i];
	int result = sluice_host->call_back(function, a);
	return (struct outcome){words, result};
}
*/
import "C"

import (
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"unsafe"

	"github.com/sluice-mpi/sluice/capi/internal/face"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// The two declarations of each shared struct must agree.
var (
	_ [C.sizeof_struct_sluice_shared]byte = [unsafe.Sizeof(face.Shared{})]byte{}
	_ [C.sizeof_struct_sluice_reply]byte  = [unsafe.Sizeof(face.Reply{})]byte{}
)

func invoke(function face.Address, byReference uint, words face.Words) (face.Words, int) {
	outcome := C.invoke(C.uintptr_t(function), C.uint(byReference), *(*C.struct_words)(unsafe.Pointer(&words)))
	return *(*face.Words)(unsafe.Pointer(&outcome.words)), int(outcome.result)
}

//export sluice_core_load
func sluice_core_load(shared uintptr) {
	signal.Ignore(syscall.SIGPIPE) // or Go would end the process when standard error is broken; the disposition stays as it is
	goruntime.InCProgram = true
	face.Load(face.Address(shared), invoke)
}

var mostThreads int

// sluice_core_attach runs once on each thread that calls MPI, one at a time, with the number of such threads that may
// hold a P: see shim/enter.c. The engine's helper needs one more, and so do timers.
//
//export sluice_core_attach
func sluice_core_attach(threads int) {
	reserveForHandlers()
	// From now on the runtime has one of its own threads create any other. That calls malloc, whose lock
	// this thread holds if it finalizes in a signal handler that interrupted it.
	runtime.LockOSThread()
	debug.SetPanicOnFault(true)
	face.ThreadAttached(threads)
	if threads > mostThreads {
		mostThreads = threads
		runtime.GOMAXPROCS(threads + 2)
	}
}

// sluice_core_reclaim takes the Ps back from all threads that are in C. Stopping the world does that, and this is the
// cheapest call that stops it.
//
//export sluice_core_reclaim
func sluice_core_reclaim() {
	var unused runtime.MemStats
	runtime.ReadMemStats(&unused)
}

// reserveForHandlers gives the program's signal handlers, which run on the goroutine's stack, as much room as the
// thread's own stack would, up to 8 MiB. Go rounds the reservations up to 512 KiB, 4 MiB and 8 MiB.
func reserveForHandlers() {
	switch size := C.sluice_stack_size(); {
	case size <= 256<<10:
		goruntime.ReserveStack[[192 << 10]byte]()
	case size <= 2<<20:
		goruntime.ReserveStack[[1536 << 10]byte]()
	default:
		goruntime.ReserveStack[[3 << 20]byte]()
	}
}

//export sluice_core_call
func sluice_core_call(number int, arguments, reply, outcome uintptr) int {
	return serve(number, face.Arguments(arguments), face.Address(reply), face.Address(outcome))
}

//export sluice_core_leave
func sluice_core_leave() { face.LeaveAtExit() }

func main() {}
