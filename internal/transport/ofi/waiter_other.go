//go:build !linux

package ofi

import (
	"errors"
	"time"
)

type waiter struct{}

func newWaiter(int) (*waiter, error) { return nil, errors.ErrUnsupported }

func (*waiter) watch(bool)                            {}
func (*waiter) wake()                                 {}
func (*waiter) wait(time.Duration) (woken, open bool) { return false, false }
func (*waiter) close()                                {}
