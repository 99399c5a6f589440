package mpi

import (
	"cmp"
	"context"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// WaitAny waits until one of the requests has finished, and returns its index and its result. It sets
// that element to the null request, unless it is persistent, so a loop can call it on the same slice.
// The index is [Undefined] if every request is null or inactive.
func WaitAny(requests []Request) (index int, status Status, err error) {
	return WaitAnyContext(context.Background(), requests)
}

// WaitAnyContext is [WaitAny], but gives up with index [Undefined] and the context's error if the
// context ends first.
func WaitAnyContext(ctx context.Context, requests []Request) (index int, status Status, err error) {
	owner := ownerOf(requests)
	if owner == nil {
		index = nextFailed(requests, -1)
	} else {
		list := listOf(requests, owner)
		index, err = owner.AwaitAny(ctx, &list)
	}
	return collectOne(requests, index, owner, err)
}

// TestAny is [WaitAny] if that would not block. Otherwise done is false and the index is [Undefined].
func TestAny(requests []Request) (index int, status Status, done bool, err error) {
	owner := ownerOf(requests)
	index, state, err := findFinished(requests, owner, 0)
	done = state != engine.Pending && err == nil
	index, status, err = collectOne(requests, index, owner, err)
	return index, status, done && (index != Undefined || err == nil), err
}

// A Completion is the result of one request of a slice.
type Completion struct {
	Index  int
	Status Status
	Err    error
}

// WaitSome waits until at least one of the requests has finished, and appends the result of each that
// has to done, which may be nil. It sets those elements to the null request, unless they are
// persistent. It appends nothing if every request is null or inactive. The error is the first among
// the results.
func WaitSome(requests []Request, done []Completion) ([]Completion, error) {
	return collectSome(requests, done, engine.Blocking)
}

// TestSome is [WaitSome], but never blocks: it appends nothing if no request has finished.
func TestSome(requests []Request, done []Completion) ([]Completion, error) {
	return collectSome(requests, done, 0)
}

// TestAll reports whether every request has finished, and never blocks. If so it is [WaitAll]; if not,
// it releases none.
func TestAll(requests ...Request) (done bool, err error) {
	if owner := ownerOf(requests); owner != nil {
		list := listOf(requests, owner)
		if all, err := owner.AllFinished(&list); !all {
			return false, err
		}
		for i := range requests {
			if err := checkOwner(requests, i, owner); err != nil {
				return false, err
			}
		}
	}
	return true, WaitAll(requests...)
}

// findFinished is the engine's, and also serves a slice that has none.
func findFinished(requests []Request, owner *engine.Engine, how engine.Search) (int, engine.State, error) {
	if owner == nil {
		return nextFailed(requests, -1), engine.Inactive, nil
	}
	list := listOf(requests, owner)
	return owner.FindFinished(&list, how)
}

func nextFinished(requests []Request, owner *engine.Engine, after int) int {
	if owner == nil {
		return nextFailed(requests, after)
	}
	list := listOf(requests, owner)
	return owner.NextFinished(&list, after)
}

// nextFailed returns the index of the next request that never started, and so has finished, or -1.
func nextFailed(requests []Request, after int) int {
	for i := after + 1; i < len(requests); i++ {
		if requests[i].startError() != nil {
			return i
		}
	}
	return -1
}

// collectOne takes the outcome of a search, and releases the request if one was found.
func collectOne(requests []Request, index int, owner *engine.Engine, err error) (int, Status, error) {
	if err == nil && index >= 0 {
		err = checkOwner(requests, index, owner)
	}
	if err != nil || index < 0 {
		return Undefined, emptyStatus(), err
	}
	finished := requests[index]
	if finished.handle == 0 || !owner.IsPersistent(finished.handle) {
		requests[index] = Request{}
	}
	status, err := finished.Wait()
	return index, status, err
}

func collectSome(requests []Request, done []Completion, how engine.Search) ([]Completion, error) {
	owner := ownerOf(requests)
	i, _, first := findFinished(requests, owner, how|engine.Fair)
	if first != nil {
		return done, first
	}
	for ; i >= 0; i = nextFinished(requests, owner, i) {
		index, status, err := collectOne(requests, i, owner, nil)
		if first = cmp.Or(first, err); index == Undefined {
			break
		}
		done = append(done, Completion{i, status, err})
	}
	return done, first
}
