//go:build !linux || !(amd64 || arm64)

package goruntime

// Nothing calls AllowDirect here.

func currentG() uintptr { return 0 }

func callC(_, _, _ uintptr) { panic("no direct calls on this system") }
