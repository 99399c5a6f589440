package callers

// A Doubt grades how a rank whose calls are all blocked could yet make a new one.
type Doubt uint8

// The grades, in rising order.
const (
	// None says that it cannot, so its part of a deadlock is proved.
	None Doubt = iota
	// Formal says that there are other threads, but MPI forbids them to call, or nothing is left to wake them.
	Formal
	// Unseen says that nothing that runs or waits now could. But the Go runtime does not tell of pending time.AfterFuncs,
	// and a handler of the signal that ends a job may wake a thread.
	Unseen
	// Real says that a thread or goroutine may call at any moment, as in any correct threaded program.
	Real
)

// Free says who could make a new call.
type Free struct {
	Doubt Doubt
	Who   string // as a phrase; empty for None
}
