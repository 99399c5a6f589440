//go:build !amd64 || race

package cacheline

// Bypass is copy.
func Bypass(dst, src []byte) { copy(dst, src) }
