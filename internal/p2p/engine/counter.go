package engine

import (
	"encoding/binary"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A Counter names a number that one rank holds and any rank can add to, also while the holder computes.
type Counter uint32

type counters struct {
	channel active.Channel
	values  map[Counter]int64
	last    Counter
}

// An addition is the active message that asks for one, and then the answer.
type addition struct {
	Asker             Request
	Amount            int64 // in the answer, the value before
	Counter           Counter
	Answered, Missing bool
}

func (e *Engine) openCounters() {
	e.values = map[Counter]int64{}
	e.core.Active.Open(active.Counter, &e.channel, func(from peer.ID, message []byte) {
		var a addition
		_, _ = binary.Decode(message, binary.LittleEndian, &a)
		e.add(from, a)
	})
}

// NewCounter returns a counter that this rank holds, at zero.
func (e *Engine) NewCounter() Counter {
	e.core.Lock()
	defer e.core.Unlock()
	e.last++
	e.values[e.last] = 0
	return e.last
}

// FreeCounter ends a counter that this rank holds.
func (e *Engine) FreeCounter(c Counter) {
	e.core.Lock()
	defer e.core.Unlock()
	delete(e.values, c)
}

// FetchAdd adds to a counter of any rank, and returns its value before that.
func (e *Engine) FetchAdd(jobRank int, c Counter, amount int) (int, error) {
	q, err := e.startAddition(peer.ID(jobRank), addition{Counter: c, Amount: int64(amount)})
	if err != nil {
		return 0, err
	}
	status, err := e.Wait(q)
	return status.Bytes, err
}

// Ping returns a request that finishes when a rank's engine has answered, which it does also while its program computes.
// The answer follows all that the rank had to tell of the messages that it had received. The result means nothing.
func (e *Engine) Ping(to peer.ID) (Request, error) { return e.startAddition(to, addition{}) }

func (e *Engine) startAddition(to peer.ID, a addition) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	defer e.core.Leave()
	a.Asker, _, _ = e.core.Requests.NewOperation(request.Manual)
	// A ping to itself must stay behind the rank's messages to itself.
	if int(to) == e.Rank() && a.Counter != 0 {
		e.add(to, e.answer(a))
	} else {
		e.sendAddition(to, a)
	}
	return a.Asker, nil
}

func (e *Engine) sendAddition(to peer.ID, a addition) {
	message, _ := binary.Append(nil, binary.LittleEndian, a)
	e.channel.Send(to, &active.Message{Bytes: message, Urgent: !a.Answered})
}

func (e *Engine) add(from peer.ID, a addition) {
	if !a.Answered {
		e.sendAddition(from, e.answer(a))
		return
	}
	result := Result{Status: Status{Bytes: int(a.Amount)}}
	if a.Missing {
		result.Err = fault.New(fault.Argument, "the shared counter was freed")
	}
	e.core.Requests.Complete(a.Asker, result)
}

func (e *Engine) answer(a addition) addition {
	before, known := e.values[a.Counter]
	if known {
		e.values[a.Counter] += a.Amount
	}
	return addition{Asker: a.Asker, Amount: before, Answered: true, Missing: !known}
}
