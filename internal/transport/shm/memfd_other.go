//go:build !linux

package shm

import "errors"

// Shareable says whether processes can share a segment on this system.
const Shareable = false

var errNoSharedMemory = errors.New("shared memory between processes needs Linux")

// Create is not supported here.
func Create(Config) (*Segment, string, func(), error) { return nil, "", nil, errNoSharedMemory }

// Attach is not supported here.
func Attach(Config, string) (*Segment, error) { return nil, errNoSharedMemory }
