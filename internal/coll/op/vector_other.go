//go:build !amd64 && !arm64

package op

func (Loop) vectors(_, _, _ []byte) int { return 0 }
