package eager_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

// Each of three ranks has one lane for its two peers, and trims often. Receives take any source, so the place of a
// message among those of its sender says what it must contain.
func TestInvitedMessagesWhileLanesChangeHands(t *testing.T) {
	const n, rounds = 3, 60
	invited := 0
	for seed := range 12 {
		s, random := lockstep.Tiny(), rand.New(rand.NewPCG(uint64(seed), 3))
		if s.StagingSize = 16 << 10; seed%4 == 0 {
			s = params.Default()
		}
		longest := min(s.LongestInvited(), 40<<10)
		s.Budget = 8 * longest << (seed % 3 * 2)
		ranks, source := lockstep.New(n, s), lockstep.Bytes(2*longest, seed)
		for range rounds {
			var sent [n][n][][]byte
			var sends, receives [n][]request.Handle
			var buffers [n][]datatype.Buffer
			post := func(to int) {
				in := make([]byte, 2*longest)
				buf := datatype.Bytes(in[:longest>>(random.IntN(8)/7)])
				if random.IntN(4) == 0 {
					buf = datatype.Strided(unsafe.Pointer(&in[0]), longest/8, 8, 16)
				}
				q, _ := ranks[to].Eager.Receive(match.Key{Source: match.Any, Tag: match.Any}, buf)
				receives[to], buffers[to] = append(receives[to], q), append(buffers[to], buf)
			}
			for range 1 + random.IntN(40) {
				from := random.IntN(n)
				to, out := (from+1+random.IntN(5)/4)%n, source[random.IntN(longest):][:random.IntN(longest>>random.IntN(3))]
				if random.IntN(8) > 0 {
					post(to)
				}
				mode := request.Synchronous * request.Flags(random.IntN(10)/9)
				q := ranks[from].Eager.Send(lockstep.To(to, 0), datatype.Bytes(out), mode)
				if _, _, state := ranks[from].Requests.Resolve(q); state == request.Done && len(out) > ranks[from].Eager.Limit {
					invited++
				}
				sent[to][from], sends[from] = append(sent[to][from], out), append(sends[from], q)
				for range random.IntN(3) {
					ranks.StepAny(random)
				}
				if c := ranks[random.IntN(n)]; random.IntN(60) == 0 {
					c.Router.Trim()
					c.Eager.Trim()
				}
			}
			for to := range n {
				for len(receives[to]) < len(sent[to][(to+1)%n])+len(sent[to][(to+2)%n]) {
					post(to)
				}
			}
			ranks.Settle()
			for to, c := range ranks {
				for i, q := range receives[to] {
					r := c.Requests.Lookup(q)
					if r.Flags&request.Finished == 0 {
						t.Fatalf("seed %d: a receive is left in stage %d", seed, r.Stage)
					}
					want, got := sent[to][r.Source][0], make([]byte, r.Length())
					if buffers[to][i].Pack(got, 0); r.Size != int64(len(want)) || !bytes.Equal(got, want[:len(got)]) {
						t.Fatalf("seed %d: a message from rank %d to rank %d is wrong", seed, r.Source, to)
					}
					sent[to][r.Source] = sent[to][r.Source][1:]
					collect(t, c, q)
				}
				for _, q := range sends[to] {
					collect(t, c, q)
				}
				if _, peak := c.Eager.Flow.Held(); peak > int64(s.Budget) {
					t.Fatalf("seed %d: %d bytes were held", seed, peak)
				}
			}
			expectNothingLeft(t, ranks)
		}
	}
	if t.Logf("%d messages were invited", invited); invited < rounds {
		t.Error("that is too few")
	}
}
