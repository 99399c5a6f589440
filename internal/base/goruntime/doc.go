// Package goruntime holds all that leans on the insides of the Go runtime.
//
// Its main job is the direct call: C runs a Go function on its own stack, and the runtime knows nothing of it.
// Such code must not allocate, store a pointer anywhere but in a local variable, use a map, channel, timer,
// sync.Mutex or defer, or call through an interface or a function value. What needs any of those goes inside Enter.
// The collector does not see its stack, so each object that it uses must stay reachable by other means.
// internal/tools/directcheck proves from the machine code that a function keeps the other rules.
//
// These parts of the C library lean on the runtime too, and need a look when Go's version changes:
//
//   - capi/shim/direct.h: the calling convention, and the place of the stack guard in a goroutine.
//   - capi/core/signals.c: the table of signals, and how handlers are installed.
//   - capi/core/stack.c: the question about a thread's stack, and the thread-local slot of the goroutine.
//   - capi/core/threads.c: the order in which the runtime starts its threads.
//   - capi/core/dump.c: the first words of a fatal error.
//   - capi/capi.mk: the symbols and the GODEBUG settings that those need, and the list of verified versions.
package goruntime
