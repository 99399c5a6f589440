package launch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// An unfinished line waits for its end, first in memory and then in an unlinked file. Making the
// other ranks wait for it instead would hang a job whose writer waits for them.
const (
	heldInMemory = 4 << 10
	longestLine  = 64 << 20
	promptDelay  = 100 * time.Millisecond
)

// output merges the ranks' pipes into the launcher's standard output and error, by whole lines.
type output struct {
	stdout, stderr *sink // the same if they lead to one file
	ranks          int
	tagged         bool
	broken         chan error    // errors in writing
	shortages      shortageWatch // in the standard error of this host's ranks

	pipes   []*os.File
	readers sync.WaitGroup
}

// A sink is one of the launcher's own descriptors.
type sink struct {
	terminal bool
	broken   chan<- error

	mu      sync.Mutex // covers the rest, and the sink's streams
	writer  *bufio.Writer
	scratch []byte  // pipes are read under mu, so a slow reader holds up the ranks and takes no memory
	open    *stream // whose line has begun but not ended
}

// A stream is what one rank, or one agent, writes to one sink.
type stream struct {
	sink   *sink
	tag    string
	watch  *shortageWatch // nil unless it is a rank's standard error
	direct bool           // nothing else writes to the sink, so nothing need wait
	prompt *time.Timer    // if not nil, shows an unfinished line after a pause

	// The unfinished line is what spill has, and then held.
	spill   *os.File
	spilled int64
	held    []byte
}

func newOutput(ranks int, tagged bool) *output {
	o := &output{ranks: ranks, tagged: tagged, broken: make(chan error, 1)}
	o.stdout = newSink(os.Stdout, isTerminal(unix.Stdout), o.broken)
	o.stderr = o.stdout
	out, _ := os.Stdout.Stat() // SameFile takes nil for another file
	if err, _ := os.Stderr.Stat(); !os.SameFile(out, err) {
		o.stderr = newSink(os.Stderr, isTerminal(stderrFD), o.broken)
	}
	return o
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	return err == nil
}

func newSink(w io.Writer, terminal bool, broken chan<- error) *sink {
	const pipeSize = 64 << 10
	return &sink{terminal: terminal, broken: broken, writer: bufio.NewWriterSize(w, pipeSize), scratch: make([]byte, pipeSize)}
}

// connect returns the writing end of a new pipe from rank to the sink.
func (o *output) connect(rank int, to *sink) (int, error) {
	var pair [2]int
	if err := unix.Pipe(pair[:]); err != nil {
		return 0, err
	}
	pipe, err := keepFirst(pair)
	if err != nil {
		return 0, err
	}
	s := o.newStream(rank, to)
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

func (o *output) newStream(rank int, to *sink) *stream {
	s := &stream{sink: to, direct: o.ranks == 1}
	if rank == 0 && to.terminal {
		s.prompt = time.AfterFunc(promptDelay, s.showPrompt)
	}
	return s
}

// gather shows what an agent sends, which it has tagged already, until that ends. First is the lowest of its ranks.
func (o *output) gather(first int, from io.Reader, to *sink) {
	s := o.newStream(first, to)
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
		(&stream{sink: o.stderr}).show([]byte(line))
	})
}

// shortage says what a rank's runtime has died without, if one has. It is complete after finish.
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

func (s *stream) copyFrom(pipe *os.File) {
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

func (s *stream) readOnce(fd int) (int, error) {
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
func (s *stream) Write(p []byte) (int, error) {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.write(p)
	return len(p), nil
}

// write shows the lines that p finishes, and holds the rest. The sink is locked.
func (s *stream) write(p []byte) {
	whole := bytes.LastIndexByte(p, '\n') + 1
	if s.direct {
		whole = len(p)
	}
	if whole > 0 {
		s.show(p[:whole])
	}
	if rest := p[whole:]; len(rest) > 0 && !s.hold(rest) {
		s.show(rest)
	}
}

// hold adds p to the unfinished line, and reports whether there was room.
func (s *stream) hold(p []byte) bool {
	if s.prompt != nil && len(s.held) == 0 {
		s.prompt.Reset(promptDelay)
	}
	if len(s.held)+len(p) <= heldInMemory {
		s.held = append(s.held, p...)
		return true
	}
	if s.spill == nil {
		var err error
		if s.spill, err = os.CreateTemp("", "sluice-line-"); err != nil {
			return false
		}
		_ = os.Remove(s.spill.Name())
	}
	size := s.spilled + int64(len(s.held)+len(p))
	if size > longestLine {
		return false
	}
	_, errHeld := s.spill.Write(s.held)
	if _, err := s.spill.Write(p); errHeld != nil || err != nil {
		return false
	}
	s.spilled, s.held = size, s.held[:0]
	return true
}

// show writes the unfinished line, and then p.
func (s *stream) show(p []byte) {
	if s.spill != nil {
		_, err := io.Copy(shownWriter{s}, io.NewSectionReader(s.spill, 0, s.spilled))
		s.sink.report(errors.Join(err, s.spill.Close()))
		s.spill, s.spilled = nil, 0
	}
	s.sink.put(s, s.held)
	s.held = s.held[:0]
	s.sink.put(s, p)
	s.sink.report(s.sink.writer.Flush())
}

type shownWriter struct{ *stream }

func (w shownWriter) Write(p []byte) (int, error) {
	w.sink.put(w.stream, p)
	return len(p), nil
}

func (s *stream) showPrompt() {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.show(nil)
}

func (s *stream) close() {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.show(nil)
	if s.tag != "" && s.sink.open == s {
		s.show([]byte{'\n'})
	}
}

// put buffers p, tagging each line. The writer keeps its first error for Flush.
func (k *sink) put(from *stream, p []byte) {
	for line := range bytes.Lines(p) {
		if k.open != from {
			if k.open != nil {
				_ = k.writer.WriteByte('\n')
			}
			_, _ = k.writer.WriteString(from.tag)
		}
		_, _ = k.writer.Write(line)
		if k.open = from; line[len(line)-1] == '\n' {
			k.open = nil
		}
	}
}

// endLine ends an unfinished line, so that the launcher's own starts in the first column.
func (k *sink) endLine() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open != nil {
		k.open.show([]byte{'\n'})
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
