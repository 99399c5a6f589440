// Package goruntime holds all that leans on the insides of the Go runtime.
//
// Its main job is the direct call: C runs a Go function on its own stack, and the runtime knows nothing of it.
// Such code must not allocate, store a pointer anywhere but in a local variable, use a map, channel, timer,
// sync.Mutex or defer, or call through an interface or a function value. What needs any of those goes inside Enter.
// The collector does not see its stack, so each object that it uses must stay reachable by other means.
package goruntime
