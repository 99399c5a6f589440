package monitor

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/diagnose/deadlock"
)

// An aside starts with its kind and the number of its call. The rest is JSON, unless it is a piece.
type kind byte

const (
	reply       kind = iota
	clockCall        // returns the engine's clock; also the marker that flushes a channel
	lookCall         // takes whether this is the last look, and returns the rank's state
	flushCall        // takes the ranks with which to flush channels, and returns whether that was done
	verdictCall      // to rank 0: a deadlock is proved
	pieceCall        // to rank 0: a piece for the recorder
	failCall         // to rank 0: the job is about to end for a reason, so write the files
	sendCall         // from rank 0: send your pieces, for the job is about to end
)

const headerSize = 1 + 4

type calls struct {
	lastCall uint32
	awaited  map[uint32]chan []byte
}

func aside(k kind, number uint32, value any) []byte {
	body, isPiece := value.([]byte)
	if !isPiece {
		body, _ = json.Marshal(value) // no value here has anything that JSON lacks
	}
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte{byte(k)}, number), body)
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
	if err := m.Engine.SendAside(ctx, rank, aside(k, number, request)); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-m.Engine.Ended():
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
				_ = m.Engine.SendAside(m.alive, from, aside(reply, number, result)) // it fails only as the job ends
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
		return m.Engine.Clock(), nil
	case lookCall:
		return m.look(string(body) == "true")
	case flushCall:
		var ranks deadlock.Set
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
