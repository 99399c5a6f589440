package bench

import (
	"bytes"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
)

const (
	dataTag = iota
	replyTag
)

const (
	mostInFlight  = 64 // as in OSU's tests
	bytesInFlight = 32 * params.MiB
)

// A pair is one rank's side of the traffic from each rank of the first half to its peer in the second.
type pair struct {
	*buffers
	c        *mpi.Comm
	peer     int // ProcNull for the odd rank out
	first    bool
	requests []mpi.Request
}

func newPair(c *mpi.Comm, bytes int) *pair {
	half := c.Size() / 2
	p := &pair{buffers: newBuffers(bytes), c: c, peer: mpi.ProcNull, first: c.Rank() < half}
	if c.Rank() < 2*half {
		p.peer = (c.Rank() + half) % (2 * half)
	}
	return p
}

func inFlight(size int) int { return min(mostInFlight, max(2, bytesInFlight/size)) }

// burst moves a window of messages, and returns to the sender when they have all arrived.
func (p *pair) burst(size int, bothWays, cold bool) error {
	p.requests = p.requests[:0]
	for range inFlight(size) {
		out, in := p.take(size, cold)
		if bothWays || !p.first {
			p.requests = append(p.requests, mpi.Irecv(p.c, in, p.peer, dataTag))
		}
		if bothWays || p.first {
			p.requests = append(p.requests, mpi.Isend(p.c, out, p.peer, dataTag))
		}
	}
	err := mpi.WaitAll(p.requests...)
	switch {
	case err != nil || bothWays:
	case p.first:
		_, err = mpi.Recv[byte](p.c, nil, p.peer, replyTag)
	default:
		err = mpi.Send[byte](p.c, nil, p.peer, replyTag)
	}
	return err
}

func (p *pair) roundTrip(size int) (err error) {
	out, in := p.take(size, false)
	if p.first {
		err = mpi.Send(p.c, out, p.peer, dataTag)
	}
	if err == nil {
		_, err = mpi.Recv(p.c, in, p.peer, dataTag)
	}
	if err == nil && !p.first {
		err = mpi.Send(p.c, out, p.peer, dataTag)
	}
	return err
}

// copyAlone copies as many bytes as a burst carries, within this process.
func (p *pair) copyAlone(size int, bothWays, cold bool) {
	if bothWays || !p.first && p.peer != mpi.ProcNull {
		for range inFlight(size) {
			out, in := p.take(size, cold)
			copy(in, out)
		}
	}
}

func (p *pair) verify(size int) error {
	out, in := p.take(size, false)
	clear(in)
	if err := p.roundTrip(size); err != nil || p.peer == mpi.ProcNull || bytes.Equal(in, out) {
		return err
	}
	return errWrongBytes
}

func latency(c *mpi.Comm, sizes []int, _ int) (plan, error) {
	p := newPair(c, slices.Max(sizes))
	return plan{sizes, []trial{timed(p.roundTrip)}, []column{microseconds("Avg Latency(us)", 0, 2)}, p.verify}, nil
}

func bandwidth(bothWays bool) func(*mpi.Comm, []int, int) (plan, error) {
	return func(c *mpi.Comm, sizes []int, cache int) (plan, error) {
		p, streams := newPair(c, coldBytes(c.Size(), cache, slices.Max(sizes))), c.Size()/2
		if bothWays {
			streams *= 2
		}
		result := plan{sizes: sizes, verify: p.verify}
		add := func(heading string, reference int, operation func(size int) error) {
			i := len(result.trials)
			figure := func(size int, seconds []float64) float64 {
				return float64(size) * float64(streams*inFlight(size)) / seconds[i] / 1e6
			}
			result.trials = append(result.trials, timed(operation))
			result.columns = append(result.columns, column{heading, "MB/s", figure, reference})
		}
		add("Bandwidth (MB/s)", 2, func(size int) error { return p.burst(size, bothWays, false) })
		add("Cold (MB/s)", 3, func(size int) error { return p.burst(size, bothWays, true) })
		add("Memory Copy (MB/s)", 0, func(size int) error { p.copyAlone(size, bothWays, false); return nil })
		add("Cold Copy (MB/s)", 0, func(size int) error { p.copyAlone(size, bothWays, true); return nil })
		return result, nil
	}
}

func rate(c *mpi.Comm, sizes []int, _ int) (plan, error) {
	p := newPair(c, slices.Max(sizes))
	messages := func(size int, seconds []float64) float64 { return float64(c.Size()/2*inFlight(size)) / seconds[0] }
	megabytes := func(size int, seconds []float64) float64 { return messages(size, seconds) * float64(size) / 1e6 }
	return plan{
		sizes:   sizes,
		trials:  []trial{timed(func(size int) error { return p.burst(size, false, false) })},
		columns: []column{{heading: "MB/s", unit: "MB/s", figure: megabytes}, {heading: "Messages/s", unit: "messages/s", figure: messages}},
		verify:  p.verify,
	}, nil
}
