//go:build amd64 || arm64

package shm

// prefetchForWrite starts to fetch a slot's line for writing, and does not wait for it.
//
//go:noescape
func prefetchForWrite(s *slot)

// prefetch does the same for reading.
//
//go:noescape
func prefetch(s *slot)

// prefetchLines is prefetchForWrite for n bytes.
//
//go:noescape
func prefetchLines(first *byte, n int)

// prefetchToRead is prefetch for n bytes.
//
//go:noescape
func prefetchToRead(first *byte, n int)
