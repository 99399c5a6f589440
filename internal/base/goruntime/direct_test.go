package goruntime_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

// The tests in capi/ctest make direct calls. These cover goroutines.

//go:noinline
func useHelpers(u *goruntime.Unowned[int], p *goruntime.Parker) (entered bool, err error) {
	u.Set(nil)
	goruntime.YieldCore()
	p.Unpark()
	p.Park()
	goruntime.Enter(func() { entered = !goruntime.Direct() })
	return entered, goruntime.NewError(func() error { return errors.ErrUnsupported })
}

func TestHelpersAreDirectSafe(t *testing.T) {
	if entered, err := useHelpers(new(goruntime.Unowned[int]), new(goruntime.Parker)); !entered || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %t and %v", entered, err)
	}
	directsafe.Check(t, `goruntime_test\.useHelpers$`)
}

func TestEnterAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() {
		calls := 0
		goruntime.Enter(func() { calls++ })
		_ = goruntime.NewError(func() error { calls++; return nil })
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestNowKeepsStepWithPackageTime(t *testing.T) {
	outer := goruntime.Now()
	start := time.Now()
	time.Sleep(time.Millisecond)
	inner := time.Since(start)
	if got := goruntime.Now() - outer; got < inner {
		t.Errorf("%v passed around %v", got, inner)
	}
}

// A lost token would hang the exchange, and a spare one would let a side run out of turn.
func TestParkersTakeTurns(t *testing.T) {
	const rounds = 20000
	var parkers [2]goruntime.Parker
	var turn atomic.Int64
	play := func(side int) {
		for round := range rounds {
			parkers[side].Park()
			if got := turn.Add(1) - 1; got != int64(2*round+side) {
				t.Errorf("side %d took turn %d in round %d", side, got, round)
			}
			parkers[1-side].Unpark()
		}
	}
	parkers[0].Unpark()
	parkers[0].Unpark()
	go play(0)
	play(1)
}
