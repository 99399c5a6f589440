//go:build !amd64 || race

package cacheline

import "sync/atomic"

// Copy is copy, which the race detector can see.
func Copy(dst, src []byte) { copy(dst, src) }

// Pause does nothing here.
func Pause() {}

// Take is copy.
func Take(dst, src []byte) { copy(dst, src) }

// Relay is copy.
func Relay(dst, src []byte) { copy(dst, src) }

// Own does nothing here.
func Own([]byte) {}

// CanStream reports whether Stream differs from Take.
func CanStream() bool { return false }

// Stream is copy.
func Stream(dst, src []byte) { copy(dst, src) }

// Release is an atomic store.
func Release(word *atomic.Uint32, value uint32) { word.Store(value) }
