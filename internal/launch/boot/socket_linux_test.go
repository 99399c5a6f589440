package boot

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// Slurm takes all that one read returns for one request, and so would drop a get that follows an unread barrier_in.
func TestRequestsDoNotShareARead(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pair[0])
	rank, err := claimSocket(fmt.Sprint(pair[1]))
	if err != nil {
		t.Fatal(err)
	}
	rank.oneAtATime = true
	const requests, line = 50, "cmd=barrier_in\n"
	go func() {
		defer rank.Close()
		for range requests {
			_, _ = rank.Write([]byte(line))
		}
	}()
	buffer := make([]byte, 1024)
	for i := range requests {
		if n, err := unix.Read(pair[0], buffer); n != len(line) {
			t.Fatalf("read %d has %d bytes, %v", i, n, err)
		}
	}
}
