package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// mostTerminals leaves pseudo-terminals for logins: Linux has 4096 by default.
const mostTerminals = 1024

// output merges the ranks' pipes into the launcher's standard output and error, by whole lines.
type output struct {
	stdout, stderr *sink // the same if they lead to one file
	ranks          int
	tagged         bool
	broken         chan error    // errors in writing
	shortages      shortageWatch // in the standard error of this host's ranks

	pipes     []*os.File
	terminals int // how many of those are pseudo-terminals
	readers   sync.WaitGroup
}

// A sink is one of the launcher's own descriptors.
type sink struct {
	terminal *unix.Winsize // nil if it is none
	broken   chan<- error
	written  atomic.Int64

	mu      sync.Mutex // covers the rest, and the sink's sources
	writer  *bufio.Writer
	scratch []byte  // pipes are read under mu, so a slow reader holds up the ranks and takes no memory
	open    *source // whose line has begun but not ended
	queue           // what waits for that line to end
}

func newOutput(ranks int, tagged bool) *output {
	o := &output{ranks: ranks, tagged: tagged, broken: make(chan error, 1)}
	o.stdout = newSink(os.Stdout, terminalSize(unix.Stdout), o.broken)
	o.stderr = o.stdout
	out, _ := os.Stdout.Stat() // SameFile takes nil for another file
	if err, _ := os.Stderr.Stat(); !os.SameFile(out, err) {
		o.stderr = newSink(os.Stderr, terminalSize(stderrFD), o.broken)
	}
	return o
}

// terminalSize returns nil if fd is not a terminal.
func terminalSize(fd int) *unix.Winsize {
	size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	if err != nil {
		return nil
	}
	return size
}

func newSink(w io.Writer, terminal *unix.Winsize, broken chan<- error) *sink {
	const pipeSize = 64 << 10
	k := &sink{terminal: terminal, broken: broken, scratch: make([]byte, pipeSize)}
	k.writer = bufio.NewWriterSize(countingWriter{w, &k.written}, pipeSize)
	return k
}

type countingWriter struct {
	io.Writer
	total *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.total.Add(int64(n))
	return n, err
}

// connect returns the writing end of a new pipe from rank to the sink. It is a pseudo-terminal instead, if one is
// to be had, where the sink is a terminal or the program needs one. Not otherwise: gzip and tar refuse to write
// to a terminal, and other programs would put colours into a log.
func (o *output) connect(rank int, to *sink, needsTerminal bool) (int, error) {
	pair, err := [2]int{}, errors.ErrUnsupported
	if (to.terminal != nil || needsTerminal) && o.terminals < mostTerminals {
		pair, err = openTerminal(to.terminal)
	}
	if err == nil {
		o.terminals++
	} else if err := unix.Pipe(pair[:]); err != nil {
		return 0, err
	}
	pipe, err := keepFirst(pair)
	if err != nil {
		return 0, err
	}
	s := &source{sink: to, direct: o.ranks == 1, delay: progressDelay}
	if rank == 0 && to.terminal != nil {
		s.delay = promptDelay
	}
	if o.tagged {
		s.tag = fmt.Sprintf("[%d] ", rank)
	}
	if to == o.stderr {
		s.watch = &o.shortages
	}
	o.pipes = append(o.pipes, pipe)
	o.readers.Go(func() { s.copyFrom(pipe) })
	return pair[1], nil
}

// gather shows what an agent sends, until that ends. The agent has tagged it, and has let unfinished lines wait.
func (o *output) gather(from io.Reader, to *sink) {
	s := &source{sink: to, direct: o.ranks == 1, delay: promptDelay, hasTags: o.tagged}
	o.readers.Go(func() {
		_, _ = io.Copy(s, from) // the head reports a link that breaks
		s.close()
	})
}

// say adds lines of the launcher's own to standard error, without waiting for the reader.
func (o *output) say(line string) {
	o.readers.Go(func() {
		o.stderr.mu.Lock()
		defer o.stderr.mu.Unlock()
		(&source{sink: o.stderr}).show([]byte(line))
	})
}

// shortage describes the shortage that a rank has died of, if any. It is complete after finish.
func (o *output) shortage() string { return o.shortages.here("a rank") }

// finish has the readers take what the pipes hold now, and no more. The channel closes when that is written.
func (o *output) finish(failed bool) <-chan struct{} {
	for _, pipe := range o.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	drained := make(chan struct{})
	go func() {
		o.readers.Wait()
		if failed {
			o.stderr.endLine()
		}
		close(drained)
	}()
	return drained
}

func (s *source) copyFrom(pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		panic(err) // the pipe is open
	}
	// readAll empties the pipe, and reports whether it has ended.
	readAll := func(fd uintptr) bool {
		for {
			if n, err := s.readOnce(int(fd)); n <= 0 {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	}
	if raw.Read(readAll) != nil {
		_ = raw.Control(func(fd uintptr) { readAll(fd) })
	}
	s.close()
}

func (s *source) readOnce(fd int) (int, error) {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	n, err := unix.Read(fd, s.sink.scratch)
	if n > 0 {
		if s.watch != nil {
			_, _ = s.watch.Write(s.sink.scratch[:n])
		}
		s.write(s.sink.scratch[:n])
	}
	return n, err
}

// Write is write for a caller that does not hold the sink. Errors go to the sink's channel.
func (s *source) Write(p []byte) (int, error) {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.write(p)
	return len(p), nil
}

// progress returns a function that reports whether anything has been written since it was made or last called.
func (o *output) progress() func() bool {
	total := func() int64 { return o.stdout.written.Load() + o.stderr.written.Load() }
	last := total()
	return func() bool {
		before := last
		last = total()
		return last != before
	}
}

// stalled reports whether a write is under way.
func (k *sink) stalled() bool {
	if k.mu.TryLock() {
		k.mu.Unlock()
		return false
	}
	return true
}

func (k *sink) report(err error) {
	if err != nil {
		select {
		case k.broken <- err:
		default:
		}
	}
}
