//go:build !amd64

package op

func (Loop) vectors(_, _ []byte) int { return 0 }
