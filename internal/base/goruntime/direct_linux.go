//go:build amd64 || arm64

package goruntime

func currentG() uintptr

// callC calls a C function on the current stack, so only a direct call may use it.
func callC(function, a, b uintptr)
