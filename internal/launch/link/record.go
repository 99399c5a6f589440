package link

// This file makes the standard input and output of a remote command fit to carry yamux's bytes.
//
// Each end starts with the greeting, which marks the end of whatever a login script has printed. Records follow: four
// bytes of length, the bytes, and a newline, without which srun would hold them back.

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	version     = "3" // raise it when records or messages change
	greetingKey = "sluice-link "
	greeting    = "\n" + greetingKey + version + "\n"

	maxBanner  = 1 << 20 // bytes before the greeting
	lengthSize = 4
	maxRecord  = 32 << 10
)

var errGarbled = errors.New("what it sent is garbled; something else may be writing to its standard output")

// A recordWriter hides errors in writing. They would make yamux stop reading, and lose what the other end sent last.
type recordWriter struct {
	out    io.Writer
	greet  func()
	header []byte // of a data frame whose body is the next write
}

func newRecordWriter(out io.Writer) *recordWriter {
	w := &recordWriter{out: out, greet: sync.OnceFunc(func() { _, _ = io.WriteString(out, greeting) })}
	go w.greet() // even if nothing follows, so that the other end can name our version
	return w
}

// Write joins a data frame's header to its body. Sent apart, the body could wait in ssh's TCP for a delayed ACK.
func (w *recordWriter) Write(p []byte) (int, error) {
	const headerSize, typeAt, dataType = 12, 1, 0 // from yamux's spec.md
	if w.header == nil && len(p) == headerSize && p[typeAt] == dataType {
		w.header = slices.Clone(p)
		return len(p), nil
	}
	w.greet()
	_, _ = w.out.Write(appendRecords(appendRecords(nil, w.header), p))
	w.header = nil
	return len(p), nil
}

func appendRecords(encoded, p []byte) []byte {
	encoded = slices.Grow(encoded, len(p)+(len(p)/maxRecord+1)*(lengthSize+1))
	for piece := range slices.Chunk(p, maxRecord) {
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(len(piece)))
		encoded = append(append(encoded, piece...), '\n')
	}
	return encoded
}

// copyRecords copies the bytes of each whole record, and returns why there are no more.
func copyRecords(to io.Writer, from io.Reader) error {
	in := bufio.NewReaderSize(from, lengthSize+maxRecord+1)
	if err := readGreeting(in); err != nil {
		return err
	}
	for {
		record, err := in.Peek(lengthSize)
		if err != nil {
			return err
		}
		length := binary.BigEndian.Uint32(record)
		if length > maxRecord {
			return errGarbled
		}
		end := lengthSize + int(length)
		if record, err = in.Peek(end + 1); err != nil {
			return err
		}
		if record[end] != '\n' {
			return errGarbled
		}
		if _, err := to.Write(record[lengthSize:end]); err != nil {
			return errGarbled // yamux has refused an earlier record
		}
		_, _ = in.Discard(len(record)) // they are buffered
	}
}

// readGreeting passes over what login scripts print.
func readGreeting(in *bufio.Reader) error {
	for banner := 0; banner < maxBanner; {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		switch theirs, greeted := strings.CutPrefix(string(line), greetingKey); {
		case !greeted:
			banner += len(line)
		case theirs == version+"\n":
			return nil
		case theirs == version+"\r\n":
			return errors.New("it runs on a terminal, which changes the bytes; leave out ssh's -t")
		default:
			return fmt.Errorf("its sluice speaks version %.20q, and this one %q; install the same on every host", strings.TrimSpace(theirs), version)
		}
	}
	return errGarbled
}
