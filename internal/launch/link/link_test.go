package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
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
	a, b = Open(toA, fromA, timeout, func(note) {}), Open(toB, fromB, timeout, func(n note) { heard <- n })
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
		synctest.Test(t, func(t *testing.T) {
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
	synctest.Test(t, func(t *testing.T) {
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
	for firstPause := 200 * time.Millisecond; firstPause <= time.Second; firstPause += 7 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			toA, fromB := io.Pipe()
			toB, fromA := io.Pipe()
			from := time.Now().Add(timeout)
			const arp = time.Second
			a := Open(retransmitted{toA, from, from.Add(timeout + arp), firstPause}, fromA, timeout, func(note) {})
			b := Open(toB, fromB, timeout, func(note) {})
			select {
			case <-a.Ended():
				t.Errorf("with a first pause of %v: %v", firstPause, a.Err())
			case <-time.After(5 * timeout):
			}
			_, _ = a.Close(), b.Close()
			_, _ = a.Err(), b.Err()
		})
	}
}

func TestAStreamThatNobodyReadsHoldsUpOnlyItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, heard, _ := pair(t)
		data := make([]byte, 3*window*maxPiece+1)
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
	synctest.Test(t, func(t *testing.T) {
		a, b, _, _ := pair(t)
		_, _ = a.Stream(0).Write([]byte("last words"))
		<-a.Close()
		if err := b.Err(); !errors.Is(err, io.EOF) {
			t.Error(err)
		}
		if got, err := io.ReadAll(b.Stream(0)); string(got) != "last words" || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

type recorder struct{ bytes.Buffer }

func (*recorder) Close() error { return nil }

// conversation returns the bytes of an end that sends a message and a stream.
func conversation() string {
	silent, speaker := io.Pipe()
	defer speaker.Close()
	var sent recorder
	l := Open(silent, &sent, 0, func(note) {})
	l.Send(note{"text", map[string]string{"key": "value"}})
	_, _ = l.Stream(2).Write([]byte("bytes"))
	_ = l.Stream(2).Close()
	<-l.Close()
	return sent.String()
}

func receive(input string) (messages int, l *Link[note]) {
	l = Open(strings.NewReader(input), &recorder{}, 0, func(note) { messages++ })
	<-l.Ended()
	<-l.Close()
	return messages, l
}

func TestWhatIsNotAnAgentIsRefused(t *testing.T) {
	piece := string(frame(dataFrame, 0, []byte("x")))
	for input, want := range map[string]string{
		strings.Repeat("motd ", 2000) + conversation(): "EOF",
		"sluice-link 0\n":                                 `version "0"`,
		greetingKey + version + "\r\n":                    "terminal",
		strings.Repeat("y\n", maxChatter):                 "garbled",
		greeting + "hello, world\n":                       "garbled",
		greeting + "\x01\x00\xff\xff\xff\xff":             "garbled",
		greeting + string(frame(messageFrame, 0, nil)):    "garbled",
		greeting + string(frame(takenFrame, 0, nil)):      "garbled",
		greeting + string(frame(dataFrame, Streams, nil)): "garbled",
		greeting + strings.Repeat(piece, window+2):        "garbled",
	} {
		if messages, l := receive(input); !strings.Contains(l.Err().Error(), want) || (messages == 1) != (want == "EOF") {
			t.Errorf("%.40q gives %d messages and %v; want %s", input, messages, l.Err(), want)
		}
	}
}

func FuzzLink(f *testing.F) {
	f.Add(strings.TrimPrefix(conversation(), greeting))
	f.Fuzz(func(t *testing.T, input string) {
		_, l := receive(greeting + input)
		for i := range Streams {
			if got, _ := io.ReadAll(l.Stream(i)); len(got) > len(input) || l.Err() == nil {
				t.Fatalf("stream %d has %d bytes, and the link ended with %v", i, len(got), l.Err())
			}
		}
	})
}
