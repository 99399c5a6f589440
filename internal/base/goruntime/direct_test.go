package goruntime_test

import (
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

//go:noinline
func useHelpers(u *goruntime.Unowned[int], p *int) {
	u.Set(p)
	goruntime.YieldCore()
}

func TestHelpersAreDirectSafe(t *testing.T) {
	useHelpers(new(goruntime.Unowned[int]), nil)
	directsafe.Check(t, `goruntime_test\.useHelpers$`)
}
