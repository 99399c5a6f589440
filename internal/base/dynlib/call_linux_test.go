package dynlib

import (
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

func symbol(t testing.TB, name string) uintptr {
	address, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
	if err != nil {
		t.Skip("no C library: ", err)
	}
	return address
}

var printed, format = [64]byte{}, []byte("%ld %ld %ld %ld %ld %ld\x00")

func TestCallPassesNineArguments(t *testing.T) {
	n := Call(symbol(t, "snprintf"), uintptr(unsafe.Pointer(&printed)), uintptr(len(printed)), uintptr(unsafe.Pointer(&format[0])), 4, 5, 6, 7, 8, 1<<40)
	if got, want := unix.ByteSliceToString(printed[:]), "4 5 6 7 8 1099511627776"; got != want || int32(n) != int32(len(want)) {
		t.Errorf("got %q and %d", got, int32(n))
	}
}

func BenchmarkCrossing(b *testing.B) {
	labs := symbol(b, "labs")
	var reflected func(int) int
	purego.RegisterFunc(&reflected, labs)
	for name, call := range map[string]func(){
		"Call":         func() { Call(labs, 1) },
		"SyscallN":     func() { purego.SyscallN(labs, 1) },
		"RegisterFunc": func() { reflected(1) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
