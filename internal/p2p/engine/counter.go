package engine

import "github.com/sluice-mpi/sluice/internal/base/fault"

// A Counter names a number that one rank holds and any rank can add to, also while the holder computes.
// Unlike a receive that is always posted, it costs the holder's messages nothing.
type Counter uint32

type counters struct {
	counterValues map[Counter]int64
	lastCounter   Counter
}

const noSuchCounter = 1

// NewCounter returns a counter that this rank holds, at zero.
func (e *Engine) NewCounter() Counter {
	e.lock()
	defer e.unlock()
	if e.counterValues == nil {
		e.counterValues = map[Counter]int64{}
	}
	e.lastCounter++
	e.counterValues[e.lastCounter] = 0
	return e.lastCounter
}

// FreeCounter ends a counter that this rank holds.
func (e *Engine) FreeCounter(c Counter) {
	e.lock()
	defer e.unlock()
	delete(e.counterValues, c)
}

// FetchAdd adds to a counter of any rank, and returns its value before that.
func (e *Engine) FetchAdd(jobRank int, c Counter, amount int) (int, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	q, _, _ := e.newOperation(kindManual, stageOver)
	n := note{kind: frameAdd, id: uint32(c), urgent: true, body: body{size: int64(amount), address: uint64(q)}}
	if jobRank == e.config.Rank {
		e.onSum(e.added(&n))
	} else {
		e.tellPeer(int32(jobRank), &n)
	}
	status, err := e.wait(q)
	e.leave()
	return status.Bytes, err
}

// added does what a frameAdd asks, and turns it into the answer.
func (e *Engine) added(n *note) *note {
	before, ok := e.counterValues[Counter(n.id)]
	if ok {
		e.counterValues[Counter(n.id)] += n.size
	} else {
		n.flags = noSuchCounter
	}
	n.kind, n.size, n.urgent = frameSum, before, false
	return n
}

func (e *Engine) onSum(n *note) {
	q := Request(n.address)
	r := e.lookup(q)
	if r == nil || r.kind != kindManual {
		return
	}
	result := &e.operationOf(q.Index()).result
	if result.Bytes = int(n.size); n.flags == noSuchCounter {
		result.Err = fault.New(fault.Argument, "the shared counter was freed")
	}
	e.finish(r)
}
