//go:build !linux

package goruntime

import "runtime"

// YieldCore lets another goroutine run.
func YieldCore() { runtime.Gosched() }
