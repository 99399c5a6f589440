//go:build !linux

package dynlib

// Shielded runs start. Only on Linux does it protect the program's signals.
func Shielded(start func()) { start() }
