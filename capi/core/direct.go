//go:build sluicecore

package main

import "C"

import (
	"reflect"
	"unsafe"

	"github.com/sluice-mpi/sluice/capi/internal/face"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A direct is a call that C makes without cgo: see shim/direct.h.
type direct struct {
	function any
	// entered only calls its argument. Its name then shows on the goroutine's stack, where package callers looks for the call's.
	entered func(func())
}

//export sluice_core_allow_direct
func sluice_core_allow_direct(entries *uintptr, g, enter, clockGettime uintptr) {
	goruntime.AllowDirect(goruntime.Host{G: g, Enter: enter, ClockGettime: clockGettime})
	for number := range directs {
		if function := directs[number].function; function != nil {
			unsafe.Slice(entries, len(calls))[number] = reflect.ValueOf(function).Pointer()
		}
	}
}

//export sluice_core_enter
func sluice_core_enter(number int, function uintptr) {
	returned := false
	defer func() {
		if !returned {
			f := face.Frame{Call: &calls[number]}
			f.Crash(recover())
		}
	}()
	directs[number].entered(goruntime.Entered(function))
	returned = true
}

//export sluice_core_crash
func sluice_core_crash(number int, pc, framePointer, address, isNil uintptr) {
	f := face.Frame{Call: &calls[number]}
	f.CrashOnFault(pc, framePointer, address, isNil != 0)
}
