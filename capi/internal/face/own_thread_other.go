//go:build !linux

package face

// The C library is built only for Linux.
func onOwnThread() bool { return false }
