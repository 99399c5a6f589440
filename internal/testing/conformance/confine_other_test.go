//go:build !linux

package conformance_test

import "errors"

var confinements []string

func confine(string, []string) error { return errors.ErrUnsupported }
