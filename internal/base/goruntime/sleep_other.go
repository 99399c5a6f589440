//go:build !linux

package goruntime

import (
	"runtime"
	"sync/atomic"
	"time"
)

// YieldCore lets another goroutine run.
func YieldCore() { runtime.Gosched() }

// Only a direct call sleeps on a futex, and there are none here.

func futexWait(*atomic.Uint32, uint32, time.Duration) {}

func futexWake(*atomic.Uint32) {}
