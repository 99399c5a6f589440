package engine

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// One thread's parts are read by whichever thread polls, or by the helper.
func TestThreadsExchangeMessagesAboveTheEagerLimit(t *testing.T) {
	const threads, rounds, longest = 3, 100, 100_000
	source := make([]byte, longest+rounds)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	apart := pair(t, params.Default(), nil)
	for _, ranks := range [][]rank{apart[:], onOneCore(t, 2, 0, time.Millisecond)} {
		var all sync.WaitGroup
		for thread := range 2 * threads {
			all.Go(func() {
				r, other, tag := ranks[thread%2], 1-thread%2, thread/2
				random, in := rand.New(rand.NewPCG(uint64(tag), 0)), make([]byte, longest)
				for round := range rounds {
					out := source[round:][:random.IntN(longest)]
					q, postErr := r.Irecv(r.world, datatype.Bytes(in), other, tag)
					sendErr := r.Send(r.world, datatype.Bytes(out), other, tag, Standard)
					status, err := r.Wait(q)
					if err = errors.Join(postErr, sendErr, err); err != nil || !bytes.Equal(in[:status.Bytes], out) {
						t.Errorf("thread %d, round %d: %d of %d bytes came, and the error is %v", thread, round, status.Bytes, len(out), err)
					}
				}
			})
		}
		all.Wait()
	}
}
