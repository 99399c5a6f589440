package monitor

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
)

// A message between monitors starts with its kind and the number of its call. The rest is JSON, unless it is a piece.
type kind byte

const (
	reply       kind = iota
	clockCall        // returns the trace's clock; also the marker that flushes a channel
	lookCall         // takes whether this is the last look, and returns the rank's state
	flushCall        // takes the ranks with which to flush channels, and returns whether that was done
	verdictCall      // to rank 0: a deadlock is proved
	pieceCall        // to rank 0: a piece for the recorder
	failCall         // to rank 0: the job is about to end for a reason, so write the files
	sendCall         // from rank 0: send your pieces, for the job is about to end
)

const headerSize = 1 + 4

type calls struct {
	channel  active.Channel // under the engine's lock
	lastCall uint32
	awaited  map[uint32]chan []byte
}

func encode(k kind, number uint32, value any) []byte {
	body, isPiece := value.([]byte)
	if !isPiece {
		body, _ = json.Marshal(value) // no value here has anything that JSON lacks
	}
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte{byte(k)}, number), body)
}

// openChannel lets the calls of other monitors in.
func (m *Monitor) openChannel() {
	c := m.Engine.Core()
	c.Lock()
	defer c.Unlock()
	c.Active.Open(active.Monitor, &m.channel, m.receive)
}

// post returns when a message has left, or the context or the engine has ended. Even a rank that computes reads it.
func (m *Monitor) post(ctx context.Context, rank int32, bytes []byte) error {
	c, left := m.Engine.Core(), make(chan struct{})
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := c.Enter(); err != nil {
		return err
	}
	message := &active.Message{Bytes: bytes, Urgent: true, Left: func() { close(left) }}
	m.channel.Send(rank, message)
	c.Router.Nudge()
	c.LeaveInBackground()
	select {
	case <-left:
		return nil
	case <-c.Ended():
		return context.Canceled
	case <-ctx.Done():
		c.Lock()
		defer c.Unlock()
		m.channel.Withdraw(rank, message)
		return ctx.Err()
	}
}

// call has a rank's monitor serve a request, and stores the result unless that is nil.
func (m *Monitor) call(ctx context.Context, rank int32, k kind, request, result any) error {
	answered := make(chan []byte, 1)
	m.mu.Lock()
	if m.lastCall++; m.awaited == nil {
		m.awaited = map[uint32]chan []byte{}
	}
	number := m.lastCall
	m.awaited[number] = answered
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.awaited, number)
	}()
	if err := m.post(ctx, rank, encode(k, number, request)); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-m.Engine.Core().Ended():
		return context.Canceled
	case body := <-answered:
		if result == nil {
			return nil
		}
		return json.Unmarshal(body, result)
	}
}

// callEach makes a call of several ranks at once.
func callEach[T any](ctx context.Context, m *Monitor, ranks []int32, k kind, request any) ([]T, []error) {
	results, errs := make([]T, len(ranks)), make([]error, len(ranks))
	var calling sync.WaitGroup
	for i, rank := range ranks {
		calling.Go(func() { errs[i] = m.call(ctx, rank, k, request, &results[i]) })
	}
	calling.Wait()
	return results, errs
}

// receive runs under the engine's lock.
func (m *Monitor) receive(from int32, message []byte) {
	k, number, body := kind(message[0]), binary.LittleEndian.Uint32(message[1:]), message[headerSize:]
	if k != reply {
		m.spawn(func() {
			if result, err := m.serve(k, body); err == nil {
				_ = m.post(m.alive, from, encode(reply, number, result)) // it fails only as the job ends
			}
		})
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if answered := m.awaited[number]; answered != nil {
		answered <- body
	}
}

func (m *Monitor) serve(k kind, body []byte) (result any, err error) {
	switch k {
	case clockCall:
		if m.observer == nil {
			return 0, nil
		}
		return m.observer.Clock(), nil
	case lookCall:
		return m.look(string(body) == "true")
	case flushCall:
		var ranks waitfor.Set
		return json.Unmarshal(body, &ranks) == nil && m.flush(ranks), nil
	case verdictCall:
		var v verdict
		if err = json.Unmarshal(body, &v); err == nil {
			m.pronounce(v)
		}
	case pieceCall:
		if m.recording != nil && m.recording.files != nil {
			m.recording.files.Accept(body)
		}
	case failCall:
		var reason string
		if err = json.Unmarshal(body, &reason); err == nil {
			m.recordFailure(reason)
		}
	case sendCall:
		if m.recording != nil {
			m.send(m.alive, failing)
		}
	default:
	}
	return nil, err
}
