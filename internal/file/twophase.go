package file

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// The file is cut into aligned chunks, which are dealt in turn to the aggregators. A round serves one chunk
// on each, starting at the lowest byte that any rank has left, so a sparse access has no empty rounds.
// A rank tells each aggregator where its bytes lie in the chunk, as stripes. The bytes then go as one
// message, straight between the caller's buffer and their places in the chunk.

const (
	stripesTag = iota
	dataTag
)

// An accessRange is what each rank tells the others at the start of a collective access.
type accessRange struct {
	from, to int // the offsets of its bytes; equal if none go through the aggregators
	size     int // of the file, for a read
	hasGaps  bool
	hasData  bool // its buffer is not empty
	failed   bool
}

// collective moves a buffer with the other ranks, and also reports whether any of them was given bytes. After an
// error no bytes count as moved, since this rank cannot tell which of them the aggregators had dealt with.
func (t *transfer) collective(b datatype.Buffer, position int, own error) (moved int, hasData bool, err error) {
	f := t.file
	ranges := make([]accessRange, f.size)
	mine := &ranges[f.rank]
	mine.hasData = b.Len > 0
	aggregated := own == nil && b.Len > 0 && t.view.ascends(position, b.Len) && (t.Write || !f.disk.device)
	if own == nil && !t.Write {
		mine.size, own = f.disk.size()
	}
	if mine.failed = own != nil; aggregated {
		mine.from, mine.to = t.view.bounds(position, b.Len)
		mine.hasGaps = mine.to-mine.from > b.Len
	}
	if err := f.run(coll.Allgather(coll.InPlace(), datatype.Values(ranges))); err != nil {
		return 0, false, err
	}
	if failed := slices.IndexFunc(ranges, func(s accessRange) bool { return s.failed }); failed >= 0 {
		return 0, false, f.broadcastError(failed, own)
	}
	if !slices.ContainsFunc(ranges, func(s accessRange) bool { return s.hasData }) {
		return 0, false, nil
	}
	if aggregated && !t.Write {
		// The largest size includes whatever any rank wrote before the call.
		size := slices.MaxFunc(ranges, func(a, b accessRange) int { return a.size - b.size }).size
		b = b.Slice(0, t.view.Before(size, position, b.Len))
	}
	ranges = slices.DeleteFunc(ranges, func(s accessRange) bool { return s.from == s.to })
	slices.SortFunc(ranges, func(a, b accessRange) int { return a.from - b.from })
	if len(ranges) > 0 && (t.buffering() == enable || interleaved(ranges)) {
		x := exchange{transfer: t, next: position}
		if aggregated {
			x.rest, moved, b = b, b.Len, datatype.Buffer{}
		}
		if err := x.run(ranges[0].from); err != nil {
			return 0, false, err
		}
		own = x.failure
	}
	if own == nil && b.Len > 0 {
		moved, own = t.independent(b, position)
	}
	if err := f.agree(own); err != nil {
		return 0, false, err
	}
	return moved, true, nil
}

// interleaved reports whether some rank's bytes may lie in another's gaps. The ranges are in order of offset.
func interleaved(ranges []accessRange) bool {
	gapsEnd := 0
	for _, s := range ranges {
		if s.from < gapsEnd {
			return true
		}
		if s.hasGaps {
			gapsEnd = s.to
		}
	}
	return false
}

// A roundHeader tells a rank of the sender's part in a round.
type roundHeader struct {
	stripes  int
	from, to int32 // in the receiver's chunk
	next     int   // the offset of the sender's first byte after this round
}

// Values of next.
const (
	finished = math.MaxInt
	giveUp   = -1
)

// mostStripes is about how many an aggregator holds at once, however many ranks want the same bytes.
const mostStripes = 1 << 16

// An exchange is one rank's part in a two-phase access.
type exchange struct {
	*transfer
	rest    datatype.Buffer // the bytes of rounds to come
	next    int             // their position
	failure error           // of this rank's disk; the rounds go on until every rank has heard

	out, in  []roundHeader
	shares   []share
	stripes  []datatype.Stripe // of all shares
	requests []engine.Request  // for the shares

	// Only an aggregator uses these.
	chunk   []byte
	covered coverage
	theirs  []datatype.Stripe
	batch   []engine.Request
}

// A share is this rank's bytes in one chunk.
type share struct {
	aggregator int
	data       datatype.Buffer
	stripes    int // where they start in exchange.stripes
}

// run starts at the lowest offset of any rank. It returns an error only if the job has failed.
func (x *exchange) run(lowest int) error {
	f, width, aggregators := x.file, x.hints.Chunk, x.hints.aggregators
	x.out, x.in = make([]roundHeader, f.size), make([]roundHeader, f.size)
	defer func() { f.engine.ReleaseScratch(x.chunk) }()
	index := slices.Index(aggregators, f.rank)
	for lowest != finished && lowest != giveUp {
		first := lowest / width
		x.divide(first + len(aggregators))
		if err := f.run(coll.Alltoall(datatype.Values(x.out), datatype.Values(x.in))); err != nil {
			return err
		}
		if err := x.postShares(); err != nil {
			return err
		}
		if index >= 0 {
			own := first + (index-first%len(aggregators)+len(aggregators))%len(aggregators)
			if err := x.aggregate(own * width); err != nil {
				return err
			}
		}
		if err := f.engine.WaitAll(x.requests, nil); err != nil {
			return err
		}
		lowest = slices.MinFunc(x.in, func(a, b roundHeader) int { return cmp.Compare(a.next, b.next) }).next
	}
	return nil
}

// divide makes shares of the bytes that lie before a chunk.
func (x *exchange) divide(end int) {
	clear(x.out)
	x.shares, x.stripes = x.shares[:0], x.stripes[:0]
	width, next := x.hints.Chunk, finished
	for x.rest.Len > 0 {
		offset := x.view.Offset(x.next)
		index := offset / width
		if index >= end {
			next = offset
			break
		}
		origin := index * width
		n := x.view.Before(origin+width, x.next, min(width, x.rest.Len))
		s := share{x.hints.aggregators[index%len(x.hints.aggregators)], x.rest.Slice(0, n), len(x.stripes)}
		x.shares, x.stripes = append(x.shares, s), x.view.AppendStripes(x.stripes, x.next, n, origin)
		x.out[s.aggregator] = roundHeader{stripes: len(x.stripes) - s.stripes, from: int32(offset - origin), to: int32(x.view.Offset(x.next+n-1) + 1 - origin)}
		x.rest, x.next = x.rest.Slice(n, x.rest.Len-n), x.next+n
	}
	if x.failure != nil {
		next = giveUp
	}
	for rank := range x.out {
		x.out[rank].next = next
	}
}

func (x *exchange) stripesOf(s share) []datatype.Stripe {
	return x.stripes[s.stripes:][:x.out[s.aggregator].stripes]
}

// postShares starts the messages of all shares, so that an aggregator can take ranks in any order.
func (x *exchange) postShares() error {
	f := x.file
	x.requests = x.requests[:0]
	for _, s := range x.shares {
		if s.aggregator == f.rank {
			continue
		}
		stripes, err := f.message(true, datatype.Values(x.stripesOf(s)), s.aggregator, stripesTag)
		if err != nil {
			return err
		}
		data, err := f.message(x.Write, s.data, s.aggregator, dataTag)
		if err != nil {
			return err
		}
		x.requests = append(x.requests, stripes, data)
	}
	return nil
}

func (r *ranks) message(send bool, b datatype.Buffer, peer, tag int) (engine.Request, error) {
	if send {
		return r.engine.Isend(r.context, b, peer, tag, engine.Standard)
	}
	return r.engine.Irecv(r.context, b, peer, tag)
}

// aggregate serves this rank's chunk, which starts at an offset.
func (x *exchange) aggregate(origin int) error {
	from, to := x.hints.Chunk, 0
	for _, n := range x.in {
		if n.stripes > 0 {
			from, to = min(from, int(n.from)), max(to, int(n.to))
		}
	}
	if to == 0 {
		return nil
	}
	if x.chunk == nil {
		x.chunk = x.file.engine.Scratch(x.hints.Chunk)
	}
	if x.Write {
		x.covered.reset(to)
	} else {
		if x.failure == nil {
			x.failure = x.fill(x.chunk[from:to], origin+from)
		}
		if x.failure != nil {
			clear(x.chunk[from:to])
		}
	}
	for first := 0; first < len(x.in); {
		end, stripes := first, 0
		for ; end < len(x.in) && stripes < mostStripes; end++ {
			stripes += x.in[end].stripes
		}
		if err := x.serve(first, end, stripes); err != nil {
			return err
		}
		first = end
	}
	if x.Write && x.failure == nil {
		x.failure = x.flush(origin)
	}
	return nil
}

// serve moves the bytes of some ranks into or out of the chunk.
func (x *exchange) serve(first, end, stripes int) error {
	f := x.file
	x.theirs, x.batch = slices.Grow(x.theirs[:0], stripes)[:stripes], x.batch[:0]
	each := func(start func(rank int, stripes []datatype.Stripe) (engine.Request, error)) error {
		for rank, rest := first, x.theirs; rank < end; rank++ {
			if n := x.in[rank].stripes; n > 0 {
				request, err := start(rank, rest[:n])
				if err != nil {
					return err
				}
				x.batch, rest = append(x.batch, request), rest[n:]
			}
		}
		return nil
	}

	err := each(func(rank int, stripes []datatype.Stripe) (engine.Request, error) {
		if rank != f.rank {
			return f.message(false, datatype.Values(stripes), rank, stripesTag)
		}
		own := x.shares[slices.IndexFunc(x.shares, func(s share) bool { return s.aggregator == rank })]
		copy(stripes, x.stripesOf(own))
		// This comes before any receive is posted, so that ranks that write the same bytes do not race.
		if placed := datatype.Striped(x.chunk, stripes); x.Write {
			datatype.Copy(placed, own.data)
		} else {
			datatype.Copy(own.data, placed)
		}
		return 0, nil
	})
	if err := cmp.Or(err, f.engine.WaitAll(x.batch, nil)); err != nil {
		return err
	}
	x.batch = x.batch[:0]
	err = each(func(rank int, stripes []datatype.Stripe) (engine.Request, error) {
		if rank == f.rank {
			return 0, nil
		}
		return f.message(!x.Write, datatype.Striped(x.chunk, stripes), rank, dataTag)
	})
	if x.Write {
		x.covered.add(x.theirs)
	}
	return cmp.Or(err, f.engine.WaitAll(x.batch, nil))
}

func (x *exchange) fill(b []byte, offset int) error {
	n, err := x.file.disk.read(b, offset)
	if err == nil && n < len(b) {
		return fault.New(fault.IO, "the file ends at byte %d here, but was longer when the read began", offset+n)
	}
	return err
}

func (x *exchange) flush(origin int) error {
	_, err := x.file.disk.writeRuns(func(yield func(int, []byte) bool) {
		for from, to := range x.covered.runs() {
			if !yield(origin+from, x.chunk[from:to]) {
				return
			}
		}
	})
	return err
}
