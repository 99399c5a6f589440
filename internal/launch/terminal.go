package launch

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// shieldTerminal puts a pipe between the head and a terminal, because the head runs on after Ctrl-Z,
// and would take what is typed to the shell. The pipe lasts as long as the process.
func (s *streams) shieldTerminal() error {
	if s.in != os.Stdin || terminalSize(unix.Stdin) == nil {
		return nil
	}
	typed, keyboard, err := os.Pipe()
	if err == nil {
		s.in = typed
		go copyTyped(keyboard)
	}
	return err
}

// copyTyped reads the terminal while the job is in its foreground.
func copyTyped(to *os.File) {
	const pause = 100 * time.Millisecond // nothing says when a running job comes to the foreground
	defer to.Close()
	for line := make([]byte, 4096); ; {
		var readable unix.FdSet
		readable.Set(unix.Stdin)
		if _, err := unix.Select(unix.Stdin+1, &readable, nil, nil, nil); errors.Is(err, unix.EINTR) {
			continue
		}
		if inBackground() {
			time.Sleep(pause)
			continue
		}
		n, errRead := os.Stdin.Read(line)
		if _, err := to.Write(line[:n]); err != nil || errRead != nil {
			return
		}
	}
}
