package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
)

// Lines of different ranks must not mix, and yet a prompt or a progress bar must show before its line ends. So:
//
//  1. An unfinished line is held, first in memory and then in an unlinked file. Making the other ranks wait for it
//     instead would hang a job whose writer waits for them.
//  2. After a delay it is shown, if no other is showing. The sink is then open, and more of that line passes as it comes.
//  3. Other ranks' lines queue behind an open line. If it does not end in time, a newline cuts it, and it goes on further
//     down. That harms no progress bar, but it spoils a line of results, which therefore gets much longer.
const (
	heldInMemory = 4 << 10
	longestLine  = 64 << 20
	longestQueue = 1 << 20

	promptDelay   = 100 * time.Millisecond
	progressDelay = 250 * time.Millisecond
	barPatience   = 500 * time.Millisecond // for an open line that is a bar, or on a terminal
	textPatience  = 10 * time.Second       // for any other
	stallTime     = 2 * time.Second        // an open line that has not grown for so long must make way for one that does

	bufferSize = 4096 // output that comes in multiples of this was cut by a full buffer, and not flushed to be seen
)

// A source is what one rank, or one agent, writes to one sink.
type source struct {
	sink    *sink
	tag     string
	hasTags bool           // its lines come with tags, and tag is that of the one that is unfinished
	watch   *shortageWatch // nil unless it is a rank's standard error
	direct  bool           // nothing else writes to the sink, so nothing need wait
	delay   time.Duration  // before an unfinished line is shown; 0 for never
	timer   *time.Timer
	closed  bool

	// The unfinished line is what spill has, and then held.
	spill   *os.File
	spilled int64
	held    []byte

	began, grew time.Time // when the first and the last of that came
	flushed     bool      // the writer meant it to be seen
	redraws     bool      // the line has a carriage return, so it starts afresh wherever it is cut
	marks       bool      // the last of it was only dots or the like
	wasCut      bool
}

// A queue holds the lines that wait for a sink's open line to end.
type queue struct {
	waiting []queued
	size    int
	since   time.Time
	timer   *time.Timer
}

type queued struct {
	from *source
	text []byte
}

// write shows the lines that p finishes, and holds the rest. The sink is locked.
func (s *source) write(p []byte) {
	whole := bytes.LastIndexByte(p, '\n') + 1
	if s.direct {
		whole = len(p)
	}
	if whole > 0 {
		s.show(p[:whole])
		s.redraws = false
	}
	rest := p[whole:]
	if len(rest) == 0 {
		return
	}
	s.redraws = s.redraws || bytes.IndexByte(rest, '\r') >= 0
	s.flushed, s.marks = len(p)%bufferSize != 0, len(bytes.Trim(rest, ".#*")) == 0
	if s.grew = time.Now(); !s.holds() {
		s.began = s.grew
		s.remind()
	}
	if s.sink.open == s || !s.hold(rest) {
		s.show(rest)
	}
}

func (s *source) holds() bool { return len(s.held) > 0 || s.spill != nil }

// hold adds p to the unfinished line, and reports whether there was room.
func (s *source) hold(p []byte) bool {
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

// remind has the unfinished line looked at after the source's delay.
func (s *source) remind() {
	switch {
	case s.timer != nil:
		s.timer.Reset(s.delay)
	case s.delay > 0:
		s.timer = time.AfterFunc(time.Hour, s.onDelay) // not the delay, since onDelay reads timer without the lock
		s.timer.Reset(s.delay)
	}
}

func (s *source) onDelay() {
	// While the sink is busy, perhaps with a slow reader, the end of the line may be waiting in the pipe.
	if !s.sink.mu.TryLock() {
		s.timer.Reset(promptDelay)
		return
	}
	defer s.sink.mu.Unlock()
	if time.Since(s.began) >= s.delay {
		s.showUnfinished()
	}
	if s.holds() {
		s.remind()
	}
}

// showUnfinished shows a line that has waited for its delay, unless it is no progress bar or should wait for another's.
func (s *source) showUnfinished() {
	if !s.holds() || !s.flushed || s.spill != nil && !s.redraws {
		return
	}
	k := s.sink
	if !k.awaitsAnother(s) || s.redraws || s.grew.Sub(s.began) >= stallTime && s.grew.Sub(k.open.grew) >= stallTime {
		s.show(nil)
	}
}

// awaitsAnother reports whether the line of a source other than s is open, and may yet end in one piece.
func (k *sink) awaitsAnother(s *source) bool {
	return k.open != nil && k.open != s && !k.open.closed && !k.open.redraws
}

// show writes or queues the unfinished line, and then p.
func (s *source) show(p []byte) {
	k := s.sink
	if size := int(s.spilled) + len(s.held) + len(p); k.awaitsAnother(s) && k.size+size <= longestQueue {
		var spilled bytes.Buffer
		s.emptySpill(&spilled)
		k.enqueue(s, slices.Concat(spilled.Bytes(), s.held, p))
		s.held = s.held[:0]
		return
	}
	if k.open != s {
		k.putQueue()
	}
	s.emptySpill(shownWriter{s})
	k.put(s, s.held)
	s.held = s.held[:0]
	k.put(s, p)
	if !k.awaitsAnother(nil) {
		k.putQueue()
	}
	k.report(k.writer.Flush())
}

func (s *source) emptySpill(to io.Writer) {
	if s.spill != nil {
		_, err := io.Copy(to, io.NewSectionReader(s.spill, 0, s.spilled))
		s.sink.report(errors.Join(err, s.spill.Close()))
		s.spill, s.spilled = nil, 0
	}
}

type shownWriter struct{ *source }

func (w shownWriter) Write(p []byte) (int, error) {
	w.sink.put(w.source, p)
	return len(p), nil
}

func (s *source) close() {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.closed = true
	if s.tag != "" && (s.holds() || s.sink.open == s) {
		s.show([]byte{'\n'})
	} else if s.holds() || s.sink.open == s {
		s.show(nil)
	}
}

func (k *sink) enqueue(from *source, text []byte) {
	if k.waiting == nil {
		k.since, k.timer = time.Now(), time.AfterFunc(barPatience, k.cutIfDue)
	}
	k.waiting, k.size = append(k.waiting, queued{from, text}), k.size+len(text)
}

func (k *sink) cutIfDue() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.waiting == nil {
		return
	}
	if isText := k.awaitsAnother(nil) && !k.open.marks && k.terminal == nil; isText && time.Since(k.since) < textPatience {
		k.timer.Reset(barPatience)
		return
	}
	k.putQueue()
	k.report(k.writer.Flush())
}

func (k *sink) putQueue() {
	if k.waiting == nil {
		return
	}
	k.timer.Stop()
	for _, q := range k.waiting {
		k.put(q.from, q.text)
	}
	k.queue = queue{}
}

var leadingTag = regexp.MustCompile(`^\[\d+\] `)

// put buffers p, tagging each line. The writer keeps its first error for Flush.
func (k *sink) put(from *source, p []byte) {
	for line := range bytes.Lines(p) {
		// A line that was cut just before its end has its newline already.
		if !from.wasCut || line[0] != '\n' {
			k.begin(from)
			_, _ = k.writer.Write(line)
		}
		from.wasCut = false
		ended := line[len(line)-1] == '\n'
		if ended && k.open == from {
			k.open = nil
		}
		if from.hasTags && ended {
			from.tag = ""
		} else if from.hasTags && from.tag == "" {
			from.tag = string(leadingTag.Find(line))
		}
	}
}

// begin makes the sink's open line that of from, and cuts any other.
func (k *sink) begin(from *source) {
	if k.open == from {
		return
	}
	if k.open != nil {
		_ = k.writer.WriteByte('\n')
		k.open.wasCut = true
	}
	_, _ = k.writer.WriteString(from.tag)
	k.open = from
}

// endLine ends an unfinished line, so that the launcher's own starts in the first column.
func (k *sink) endLine() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open != nil {
		k.open.show([]byte{'\n'})
	}
}
