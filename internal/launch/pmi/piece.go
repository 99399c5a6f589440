package pmi

import (
	"encoding/base64"
	"strings"
)

// RecordingKey is defined only by Server. It is "1" if the launcher writes the job's report or trace, and so takes pieces.
const RecordingKey = "sluice_recording"

// A piece goes as lines of which only the last is answered.
const (
	morePiece, lastPiece = "sluice_piece_part data=", "sluice_piece data="
	// PieceReply is the launcher's answer once it has dealt with a piece.
	PieceReply = "cmd=sluice_piece_result rc=0\n"
	// longestPiece is several times what a rank sends.
	longestPiece = 256 << 20
)

// SendPiece returns when the launcher has taken some bytes. Calls must not overlap.
func (c *Client) SendPiece(piece []byte) error {
	const part = MaxLine / 2
	for ; len(piece) > part; piece = piece[part:] {
		if err := c.send(morePiece + base64.RawURLEncoding.EncodeToString(piece[:part])); err != nil {
			return err
		}
	}
	_, err := c.call(lastPiece+base64.RawURLEncoding.EncodeToString(piece), "sluice_piece_result")
	return err
}

// A PieceReader puts together the pieces among one rank's lines.
type PieceReader struct{ piece []byte }

// Read reports whether a line is a good part of a piece. After the last part it returns the piece.
func (r *PieceReader) Read(line string) (piece []byte, isPart bool) {
	data, last := strings.CutPrefix(line, "cmd="+lastPiece)
	data, more := strings.CutPrefix(data, "cmd="+morePiece)
	if last == more || len(r.piece) > longestPiece {
		return nil, false
	}
	var err error
	if r.piece, err = base64.RawURLEncoding.AppendDecode(r.piece, []byte(data)); last {
		piece, r.piece = r.piece, nil
	}
	return piece, err == nil
}
