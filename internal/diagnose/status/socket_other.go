//go:build !linux

package status

import (
	"errors"
	"io"
	"time"
)

var errNoSockets = errors.New("only Linux has the sockets on which jobs answer")

// Listen fails on this system.
func Listen(func(Question) []byte) (io.Closer, error) { return nil, errNoSockets }

func find(int) ([]listener, error) { return nil, errNoSockets }

func (listener) ask(Question, time.Duration) ([]byte, error) { return nil, errNoSockets }
