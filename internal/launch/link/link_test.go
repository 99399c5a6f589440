package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type note struct {
	Text   string
	Values map[string]string
}

const timeout = 20 * time.Second

// window is yamux's, for each stream.
const window = 256 << 10

// simulate runs a test on simulated time. yamux keeps timers in a sync.Pool, and a timer must not pass into or out of
// a simulation, so two collections empty the pool on either side.
func simulate(t *testing.T, test func(*testing.T)) {
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

// pair joins two links. Cut stops the bytes both ways without closing anything.
func pair(t *testing.T) (a, b *Link[note], heard chan note, cut chan struct{}) {
	heard, cut = make(chan note, 16), make(chan struct{})
	wire := func() (io.Reader, io.WriteCloser) {
		reader, writer := io.Pipe()
		t.Cleanup(func() { _ = reader.Close() })
		return cuttable{reader, cut}, writer
	}
	toA, fromB := wire()
	toB, fromA := wire()
	a, b = Open(Launcher, toA, fromA, timeout, func(note) {}), Open(Agent, toB, fromB, timeout, func(n note) { heard <- n })
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return a, b, heard, cut
}

type cuttable struct {
	io.Reader
	cut chan struct{}
}

func (c cuttable) Read(p []byte) (int, error) {
	for {
		n, err := c.Reader.Read(p)
		select {
		case <-c.cut:
			if err == nil {
				continue
			}
		default:
		}
		return n, err
	}
}

func TestAnIdleLinkLivesAndACutOneEndsInTime(t *testing.T) {
	for offset := range 10 {
		simulate(t, func(t *testing.T) {
			a, b, _, cut := pair(t)
			select {
			case <-a.Ended():
				t.Fatal(a.Err())
			case <-time.After(time.Hour + time.Duration(offset)*timeout/(beats*10) + 1):
			}
			close(cut)
			since := time.Now()
			for _, end := range []*Link[note]{a, b} {
				if err := end.Err(); !errors.Is(err, ErrSilent) || time.Since(since) > 5*timeout/2 || time.Since(since) < 2*timeout {
					t.Errorf("after %v: %v", time.Since(since), err)
				}
			}
		})
	}
}

func TestALinkInAHurryWaitsOneTimeout(t *testing.T) {
	simulate(t, func(t *testing.T) {
		a, b, _, cut := pair(t)
		time.Sleep(time.Hour + 1)
		close(cut)
		since := time.Now()
		a.Hurry()
		if err := a.Err(); !errors.Is(err, ErrSilent) || time.Since(since) < timeout*7/8 || time.Since(since) > timeout*9/8 {
			t.Errorf("after %v: %v", time.Since(since), err)
		}
		<-b.Ended()
	})
}

// retransmitted delivers bytes as TCP does across an outage: at the first of its doubling pauses that ends after that.
type retransmitted struct {
	io.Reader
	from, until time.Time
	firstPause  time.Duration
}

func (r retransmitted) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for pause := r.firstPause; !time.Now().Before(r.from) && time.Now().Before(r.until); pause *= 2 {
		time.Sleep(pause)
	}
	return n, err
}

func TestALinkOutlastsTheBackOffAfterAnOutage(t *testing.T) {
	simulate(t, func(t *testing.T) {
		for firstPause := 200 * time.Millisecond; firstPause <= time.Second; firstPause += 7 * time.Millisecond {
			toA, fromB := io.Pipe()
			toB, fromA := io.Pipe()
			from := time.Now().Add(timeout)
			const arp = time.Second
			a := Open(Launcher, retransmitted{toA, from, from.Add(timeout + arp), firstPause}, fromA, timeout, func(note) {})
			b := Open(Agent, toB, fromB, timeout, func(note) {})
			select {
			case <-a.Ended():
				t.Errorf("with a first pause of %v: %v", firstPause, a.Err())
			case <-time.After(5 * timeout):
			}
			_, _ = a.Close(), b.Close()
			_, _ = a.Err(), b.Err()
		}
	})
}

func TestAStreamThatNobodyReadsHoldsUpOnlyItsWriter(t *testing.T) {
	simulate(t, func(t *testing.T) {
		a, b, heard, _ := pair(t)
		data := make([]byte, 3*window+1)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		written := make(chan error, 1)
		go func() {
			_, err := a.Stream(1).Write(data)
			written <- errors.Join(err, a.Stream(1).Close())
		}()
		time.Sleep(time.Hour)
		if len(written) > 0 {
			t.Fatal("the writer ran past the window")
		}
		a.Send(note{Text: "not UTF-8: \xff"})
		if got := <-heard; got.Text != "not UTF-8: \xff" {
			t.Errorf("got %q", got.Text)
		}
		if got, err := io.ReadAll(b.Stream(1)); !bytes.Equal(got, data) || errors.Join(err, <-written) != nil {
			t.Errorf("got %d bytes that differ from those written, %v", len(got), err)
		}
	})
}

func TestWhatWasSentOutlastsTheLink(t *testing.T) {
	simulate(t, func(t *testing.T) {
		a, b, heard, _ := pair(t)
		data := bytes.Repeat([]byte("last words"), window/10)
		_, _ = a.Stream(0).Write(data)
		for range cap(heard) {
			a.Send(note{Text: string(data)})
		}
		<-a.Close()
		if err := b.Err(); !errors.Is(err, io.EOF) || len(heard) != cap(heard) {
			t.Errorf("%d messages, and then %v", len(heard), err)
		}
		if got, err := io.ReadAll(b.Stream(0)); !bytes.Equal(got, data) || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		if _, err := b.Stream(1).Write(data); err == nil {
			t.Error("a link that has ended took bytes")
		}
	})
}

// The heartbeats of the end that has closed fail to be written, which must not stop it from reading.
func TestAnEndThatHasClosedStillReads(t *testing.T) {
	simulate(t, func(t *testing.T) {
		toA, fromB := io.Pipe()
		toB, fromA := io.Pipe()
		heard := make(chan note, 1)
		a := Open(Launcher, toA, fromA, timeout, func(n note) { heard <- n })
		endless, _ := io.Pipe()
		defer endless.Close()
		b := Open(Agent, io.MultiReader(toB, endless), fromB, 0, func(note) {})
		synctest.Wait()
		<-a.Close()
		time.Sleep(timeout)
		b.Send(note{Text: "late"})
		<-b.Close()
		if err := a.Err(); !errors.Is(err, io.EOF) || len(heard) != 1 {
			t.Errorf("%d messages, and then %v", len(heard), err)
		}
	})
}

// paused passes no bytes for a day, from the given time on.
type paused struct {
	io.Reader
	from time.Time
}

func (r paused) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !time.Now().Before(r.from) {
		time.Sleep(time.Until(r.from.Add(24 * time.Hour)))
	}
	return n, err
}

func TestWithoutATimeoutNothingGivesUp(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second} { // while the streams are opened, and later
		simulate(t, func(t *testing.T) {
			toA, fromB := io.Pipe()
			toB, fromA := io.Pipe()
			a := Open(Launcher, toA, fromA, 0, func(note) {})
			b := Open(Agent, paused{toB, time.Now().Add(after)}, fromB, 0, func(note) {})
			time.Sleep(after)
			_, first := a.Stream(0).Write([]byte("first "))
			_, second := a.Stream(0).Write([]byte("second"))
			closed := a.Stream(0).Close()
			time.Sleep(time.Hour)
			if got, err := io.ReadAll(b.Stream(0)); string(got) != "first second" || errors.Join(first, second, closed, err) != nil {
				t.Errorf("got %q, %v", got, errors.Join(first, second, closed, err))
			}
			_, _ = a.Close(), b.Close()
		})
	}
}

// A recorder keeps each write.
type recorder struct{ writes []string }

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, string(p))
	return len(p), nil
}

func (*recorder) Close() error { return nil }

// conversation returns the writes of a launcher that sends a stream and a message.
func conversation() []string {
	silent, speaker := io.Pipe()
	defer speaker.Close()
	var sent recorder
	l := Open(Launcher, silent, &sent, 0, func(note) {})
	_, _ = l.Stream(2).Write([]byte("bytes"))
	_ = l.Stream(2).Close()
	l.Send(note{"text", map[string]string{"key": "value"}})
	<-l.Close()
	return sent.writes
}

func TestEachFrameIsOneWriteThatEndsALine(t *testing.T) {
	writes := conversation()
	const greetings, openings, data, closings, messages = 1, Streams + 1, 1, 1, 1
	if len(writes) != greetings+openings+data+closings+messages {
		t.Errorf("the writes were %q", writes)
	}
	for _, written := range writes {
		if !strings.HasSuffix(written, "\n") {
			t.Errorf("srun would hold back %q", written)
		}
	}
}

// receive gives an agent the input, and an end of file only after a message.
func receive(input string) (messages int, l *Link[note]) {
	rest, end := io.Pipe()
	defer end.Close()
	l = Open(Agent, io.MultiReader(strings.NewReader(input), rest), &recorder{}, 0, func(note) {
		messages++
		_ = end.Close()
	})
	<-l.Ended()
	<-l.Close()
	return messages, l
}

func TestWhatIsNotALauncherIsRefused(t *testing.T) {
	writes := conversation()
	opening := strings.Join(writes[:Streams+2], "")
	// Yamux's header is a version, a type, flags, a stream and a length. The messages are stream 1.
	data := func(stream byte, length int) string {
		return string(appendRecords(nil, append(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 0, 0, 0, 0, stream}, uint32(length)), make([]byte, length)...)))
	}
	for input, want := range map[string]string{
		strings.Repeat("motd ", 20000) + strings.Join(writes, ""): "EOF",
		"sluice-link 0\n":                                                  `version "0"`,
		greetingKey + version + "\r\n":                                     "terminal",
		strings.Repeat("y\n", maxBanner):                                   "garbled",
		greeting + "hello, world\n":                                        "garbled",
		greeting + "\x00\x00\x00\x01xx":                                    "garbled",
		greeting + string(appendRecords(nil, []byte("no frame of yamux"))): "garbled",
		opening + data(1, 8):                                               "garbled",
		opening + data(3, window) + data(3, 1):                             "garbled",
	} {
		if messages, l := receive(input); !strings.Contains(l.Err().Error(), want) || (messages == 1) != (want == "EOF") {
			t.Errorf("%.40q gives %d messages and %v; want %s", input, messages, l.Err(), want)
		}
	}
}

func FuzzLink(f *testing.F) {
	f.Add(strings.Join(conversation()[1:], ""))
	f.Fuzz(func(t *testing.T, input string) {
		for _, side := range []Side{Launcher, Agent} {
			l := Open(side, strings.NewReader(greeting+input), &recorder{}, 0, func(note) {})
			for i := range Streams {
				if got, _ := io.ReadAll(l.Stream(i)); len(got) > len(input) || l.Err() == nil {
					t.Fatalf("stream %d has %d bytes, and the link ended with %v", i, len(got), l.Err())
				}
			}
			<-l.Close()
		}
	})
}
