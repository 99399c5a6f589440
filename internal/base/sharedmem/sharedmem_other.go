//go:build !linux

package sharedmem

import "errors"

// Create is not supported here.
func Create(string, int) ([]byte, Name, func(), error) {
	return nil, Name{}, nil, errors.ErrUnsupported
}

// Open is not supported here.
func Open(Name, int) ([]byte, error) { return nil, errors.ErrUnsupported }
