package mpi

import (
	"context"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// handlesOnStack is how many handles go to the engine at a time without an allocation.
const handlesOnStack = 64

// WaitAll waits for every request, even if some fail, and returns the first error in their order.
// For the statuses, call [Request.Wait] on each instead: waiting for one advances them all.
func WaitAll(requests ...Request) error {
	var handles [handlesOnStack]engine.Request
	var first error
	for len(requests) > 0 {
		n, err := 1, error(nil)
		if head := requests[0]; head.handle == 0 {
			err = head.startError()
		} else {
			n = gatherRun(&handles, requests)
			err = head.origin.engine.WaitAll(handles[:n], nil)
		}
		if first == nil {
			first = err
		}
		requests = requests[n:]
	}
	return first
}

// gatherRun copies the handles of the leading requests that one engine holds, and counts them.
func gatherRun(handles *[handlesOnStack]engine.Request, requests []Request) int {
	owner := requests[0].origin.engine
	requests = requests[:min(len(requests), len(handles))]
	for i, r := range requests {
		if r.origin != nil && r.origin.engine != owner {
			return i
		}
		handles[i] = r.handle
	}
	return len(requests)
}

// WaitAllContext is [WaitAll], but gives up with the context's error if the context ends first. It has
// then released no request, so the same call can be made again.
func WaitAllContext(ctx context.Context, requests ...Request) error {
	for _, r := range requests {
		if r.handle == 0 {
			continue
		}
		if err := r.origin.engine.Await(ctx, r.handle); err != nil {
			return err
		}
	}
	return WaitAll(requests...)
}
