package sharedmem

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestSharingUnderALimitOnFiles(t *testing.T) {
	const size = 1 << 20
	var usual unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	for limit, systemV := range map[uint64]bool{0: true, size - 1: true, size: false} {
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: usual.Max})
		own, name, withdraw, err := Create("test", size)
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &usual)
		if err != nil || name.SystemV != systemV {
			t.Fatalf("limit %d: %+v, %v", limit, name, err)
		}
		stranger := name
		stranger.Node++
		if _, err := Open(stranger, size); err == nil {
			t.Errorf("limit %d: opened memory of another identity", limit)
		}
		other, err := Open(name, size)
		if err != nil {
			t.Fatal(err)
		}
		withdraw()
		if own[size-1] = 7; len(other) != size || other[size-1] != 7 {
			t.Errorf("limit %d: the two mappings differ", limit)
		}
		Unmap(own)
		Unmap(other)
		if _, err := Open(name, size); err == nil {
			t.Errorf("limit %d: the memory outlived its mappings", limit)
		}
	}
}
