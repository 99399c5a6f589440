package conformance

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Signals let ranks order their steps with no call into the library. Each rank has a named pipe.
type Signals struct {
	folder string
	rank   int
	pipes  map[int]int // they stay open, since the last close would drop a signal not yet read
}

// NewSignals returns one rank's end, in a folder that the job's ranks share.
func NewSignals(folder string, rank int) *Signals {
	return &Signals{folder: folder, rank: rank, pipes: map[int]int{}}
}

func (s *Signals) pipe(owner int) int {
	if _, open := s.pipes[owner]; !open {
		path := filepath.Join(s.folder, strconv.Itoa(owner))
		if err := unix.Mkfifo(path, 0o600); !errors.Is(err, fs.ErrExist) {
			must(err)
		}
		s.pipes[owner] = got(unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)) // with both ends, this never blocks
	}
	return s.pipes[owner]
}

func (s *Signals) signal(rank int) { got(unix.Write(s.pipe(rank), []byte{0})) }

func (s *Signals) awaitSignal() { got(unix.Read(s.pipe(s.rank), []byte{0})) }
