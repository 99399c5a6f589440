package engine

import "github.com/sluice-mpi/sluice/internal/base/fault"

const (
	// MaxRequests is how many requests and unexpected messages a rank may have before the program is refused another request.
	MaxRequests = 1 << 25
	// maxRecords leaves room for the calls by which a program at the limit gets its requests to finish: blocking ones,
	// and the steps of operations that are under way. An index is below 1<<26.
	maxRecords = MaxRequests + 1<<20
)

var errLimit = fault.New(fault.Limit, "a rank may have %d requests at once; wait for some before starting more", MaxRequests)

// admit takes the lock for a call that makes a record, unless it returns an error. The limit is one of the two.
func (e *Engine) admit(limit int) error {
	if e.core.Lock(); e.refuses(limit) {
		return e.refusal()
	}
	return nil
}

// refuses and refusal are the halves of admit, for the calls that cannot afford to call it.
func (e *Engine) refuses(limit int) bool {
	return e.core.Err != nil || e.core.Requests.Pool.Live() >= limit
}

func (e *Engine) refusal() error {
	err := e.core.Err
	if e.core.Unlock(); err != nil {
		return err
	}
	return errLimit
}

// limit is the one for a nonblocking send or receive.
func (c *Context) limit() int {
	if c.Internal {
		return maxRecords
	}
	return MaxRequests
}
