package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Each end starts with the greeting. Frames follow: a kind, a stream, four bytes of length, the body, and a
// newline, without which srun would hold the frame back. Raise the version when frames or messages change.
const (
	version     = "2"
	greetingKey = "sluice-link "
	greeting    = "\n" + greetingKey + version + "\n"

	headerSize = 6
	maxBody    = 256 << 20
	maxChatter = 1 << 20
)

type kind byte

const (
	beatFrame kind = iota
	messageFrame
	dataFrame // a piece of a stream
	takenFrame
	endFrame
)

var errGarbled = errors.New("what it sent is garbled; something else may be writing to its standard output")

func frame(k kind, stream int, body []byte) []byte {
	encoded := append(make([]byte, 0, headerSize+len(body)+1), byte(k), byte(stream))
	encoded = binary.BigEndian.AppendUint32(encoded, uint32(len(body)))
	return append(append(encoded, body...), '\n')
}

// readGreeting passes over what login scripts print.
func readGreeting(in *bufio.Reader) error {
	for chatter := 0; chatter < maxChatter; {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		switch theirs, greeted := strings.CutPrefix(string(line), greetingKey); {
		case !greeted:
			chatter += len(line)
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

// readFrame takes memory only as the body arrives.
func readFrame(in *bufio.Reader, body *bytes.Buffer) (k kind, stream int, err error) {
	header, err := in.Peek(headerSize)
	if err != nil {
		return 0, 0, err
	}
	k, stream = kind(header[0]), int(header[1])
	length := binary.BigEndian.Uint32(header[2:])
	if k > endFrame || stream >= Streams || length > maxBody {
		return 0, 0, errGarbled
	}
	_, _ = in.Discard(headerSize) // they are buffered
	if _, err := io.CopyN(body, in, int64(length)); err != nil {
		return 0, 0, err
	}
	last, err := in.ReadByte()
	if err == nil && last != '\n' {
		err = errGarbled
	}
	return k, stream, err
}
