package engine

import "github.com/sluice-mpi/sluice/internal/base/fault"

const (
	// MaxRequests is how many requests and held messages a rank may have before the program is refused another request.
	MaxRequests = 1 << 25
	// maxRecords leaves room for the calls by which a program at the limit gets its requests to finish: blocking ones,
	// and the steps of operations that are under way. An index is below 1<<26.
	maxRecords = MaxRequests + 1<<20
)

// admit is enter for a call that makes a record. The limit is MaxRequests or maxRecords.
func (e *Engine) admit(limit int) error {
	e.lock()
	if e.unusual() {
		return e.admitSlowly(limit)
	}
	return nil
}

// unusual is one test for three things: the rank has failed, is at its limit of requests, or is observed.
func (e *Engine) unusual() bool { return e.records.Live() >= e.mostRecords }

// admitSlowly follows a true e.unusual(). It gives up the lock if it returns an error.
func (e *Engine) admitSlowly(limit int) error {
	if e.err == nil && e.records.Live() < limit {
		return nil
	}
	defer e.unlock()
	if e.err != nil {
		return e.err
	}
	return fault.New(fault.Limit, "a rank may have %d requests at once; wait for some before starting more", MaxRequests)
}

// limit is the one for a nonblocking send or receive.
func (c *Context) limit() int {
	if c.Internal {
		return maxRecords
	}
	return MaxRequests
}
