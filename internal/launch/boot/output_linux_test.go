package boot

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOutputIsAwaitedUntilItIsRead(t *testing.T) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	if _, err := unix.Write(pipe[1], []byte("why")); err != nil {
		t.Fatal(err)
	}
	awaitOutput(time.Millisecond, pipe[1]) // nobody reads, and it gives up
	if !holdsOutput(pipe[1]) {
		t.Fatal("unread output was overlooked")
	}
	go func() { _, _ = unix.Read(pipe[0], make([]byte, 8)) }()
	if awaitOutput(time.Hour, pipe[1]); holdsOutput(pipe[1]) {
		t.Error("the wait ended before the output was read")
	}
}
