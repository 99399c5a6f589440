package mpi

import (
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
	var r roster
	defer r.release()
	if err := r.await(ctx, requests); err != nil {
		return Undefined, emptyStatus(), err
	}
	index, status, _, err = r.collectOne(requests)
	return index, status, err
}

// TestAny is [WaitAny] if that would not block. Otherwise done is false and the index is [Undefined].
func TestAny(requests []Request) (index int, status Status, done bool, err error) {
	var r roster
	defer r.release()
	if err := r.poll(requests); err != nil {
		return Undefined, emptyStatus(), false, err
	}
	return r.collectOne(requests)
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
	var r roster
	defer r.release()
	if err := r.await(context.Background(), requests); err != nil {
		return done, err
	}
	return r.collectAll(requests, done)
}

// TestSome is [WaitSome], but never blocks: it appends nothing if no request has finished.
func TestSome(requests []Request, done []Completion) ([]Completion, error) {
	var r roster
	defer r.release()
	if err := r.poll(requests); err != nil {
		return done, err
	}
	return r.collectAll(requests, done)
}

// TestAll reports whether every request has finished, and never blocks. If so it is [WaitAll]; if not,
// it releases none.
func TestAll(requests ...Request) (done bool, err error) {
	var r roster
	defer r.release()
	if err := r.poll(requests); err != nil {
		return false, err
	}
	if r.owner != nil && r.owner.Find(r.handles(), engine.Pending) >= 0 {
		return false, nil
	}
	return true, WaitAll(requests...)
}
