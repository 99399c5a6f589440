//go:build !amd64

package op

func accelerate(t *table) *table { return t }
