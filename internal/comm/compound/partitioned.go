package compound

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A partitioned transfer is matched once: the sender sends a setup message under the program's tag, which says how it
// cuts the buffer into pieces and under which tags they will come. In each round, a piece then goes as an
// ordinary message as soon as its partitions are ready. A piece is several partitions when there are many.
const maxPieces = 64

// Partitioned is what both sides of a transfer are made from.
type Partitioned struct {
	Engine      *engine.Engine
	Setup, Data engine.Context // apart from each other and from every other message
	Buffer      datatype.Buffer
	Partitions  int
	Peer, Tag   int
}

type setup struct{ firstTag, pieces, pieceBytes, bytes int }

const setupBytes = 4 * 8

func (o setup) encode() []byte {
	var encoded []byte
	for _, n := range [...]int{o.firstTag, o.pieces, o.pieceBytes, o.bytes} {
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(n))
	}
	return encoded
}

func decodeSetup(encoded []byte) setup {
	word := func(i int) int { return int(binary.LittleEndian.Uint64(encoded[8*i:])) }
	return setup{word(0), word(1), word(2), word(3)}
}

// piece returns piece i of the buffer, which is short or empty if the buffer ends first.
func (o setup) piece(buf datatype.Buffer, i int) datatype.Buffer {
	start := min(i*o.pieceBytes, buf.Len)
	return buf.Slice(start, min(o.pieceBytes, buf.Len-start))
}

func (p *Partitioned) partitionBytes() int { return p.Buffer.Len / max(p.Partitions, 1) }

func (p *Partitioned) check(partition int) error {
	if partition < 0 || partition >= p.Partitions {
		return fault.New(fault.Argument, "there is no partition %d among %d", partition, p.Partitions)
	}
	return nil
}

// A round holds the requests of one start of a transfer, one for each piece.
type round struct {
	mu     sync.Mutex // also covers the side's own state of the round
	pieces [maxPieces]engine.Request
	result engine.Result
}

// collect takes in the finished pieces, and returns one that is not.
func (r *round) collect(e *engine.Engine) engine.Request {
	for i, piece := range r.pieces {
		if piece == 0 {
			continue
		}
		if isPending(e, piece) {
			return piece
		}
		status, err := e.Wait(piece)
		r.pieces[i] = 0
		r.result.Bytes += status.Bytes
		r.result.Err = cmp.Or(r.result.Err, err)
	}
	return 0
}

// A Sender is the sending side of a partitioned transfer.
type Sender struct {
	Partitioned
	round
	tagRanges *TagRanges
	setup     setup
	perPiece  int // partitions

	ready    []bool
	waiting  [maxPieces]int // for each piece, how many of its partitions are not ready
	unsent   int            // pieces
	allReady engine.Request // finishes when unsent is 0; null outside a round
}

// Sender sends the setup message. All of a rank's senders share one TagRanges.
func (p Partitioned) Sender(tagRanges *TagRanges) (*Sender, error) {
	tagRange, err := tagRanges.take()
	if err != nil {
		return nil, err
	}
	s := &Sender{Partitioned: p, tagRanges: tagRanges, perPiece: max((p.Partitions+maxPieces-1)/maxPieces, 1), ready: make([]bool, p.Partitions)}
	s.setup = setup{
		firstTag: tagRange * maxPieces, pieces: (p.Partitions + s.perPiece - 1) / s.perPiece,
		pieceBytes: s.perPiece * p.partitionBytes(), bytes: p.Buffer.Len,
	}
	r, err := p.Engine.Isend(&s.Setup, datatype.Bytes(s.setup.encode()), p.Peer, p.Tag, engine.Standard)
	if err != nil {
		s.Free()
		return nil, err
	}
	return s, p.Engine.Free(r)
}

// Start begins a round, with no partition ready.
func (s *Sender) Start() (engine.Request, error) {
	if s.Partitions == 0 {
		return Finished(s.Engine)
	}
	allReady, err := s.Engine.Manual()
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	clear(s.ready)
	for i := range s.setup.pieces {
		s.waiting[i] = min(s.perPiece, s.Partitions-i*s.perPiece)
	}
	s.unsent, s.allReady, s.result = s.setup.pieces, allReady, engine.Result{Status: sent}
	s.mu.Unlock()
	return s.Engine.StartTask(s)
}

// Ready marks the partitions from first to last, and sends the pieces that this completes.
func (s *Sender) Ready(first, last int) error {
	err := cmp.Or(s.check(first), s.check(last))
	for partition := first; err == nil && partition <= last; partition++ {
		var full bool
		if full, err = s.mark(partition); full {
			err = s.send(partition / s.perPiece)
		}
	}
	return err
}

func (s *Sender) mark(partition int) (pieceIsFull bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allReady == 0 || s.ready[partition] {
		return false, fault.New(fault.Request, "the send has not been started, or partition %d is ready already", partition)
	}
	s.ready[partition] = true
	s.waiting[partition/s.perPiece]--
	return s.waiting[partition/s.perPiece] == 0, nil
}

// send holds no lock inside the engine, which may run the task from any of its calls.
func (s *Sender) send(i int) error {
	piece, err := s.Engine.Isend(&s.Data, s.setup.piece(s.Buffer, i), s.Peer, s.setup.firstTag+i, engine.Standard)
	s.mu.Lock()
	s.pieces[i], s.result.Err = piece, cmp.Or(s.result.Err, err)
	s.unsent--
	last, allReady := s.unsent == 0, s.allReady
	s.mu.Unlock()
	if last {
		return cmp.Or(err, s.Engine.Complete(allReady, engine.Result{}))
	}
	return err
}

// Advance makes a Sender the task of its round.
func (s *Sender) Advance() (engine.Request, engine.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allReady != 0 {
		if isPending(s.Engine, s.allReady) {
			return s.allReady, engine.Result{}
		}
		_, err := s.Engine.Wait(s.allReady)
		s.allReady, s.result.Err = 0, cmp.Or(s.result.Err, err)
	}
	return s.collect(s.Engine), s.result
}

// Free gives up the sender's tags. It holds no request between rounds.
func (s *Sender) Free() { s.tagRanges.release(s.setup.firstTag / maxPieces) }

// A Receiver is the receiving side of a partitioned transfer. Its partitions need not be the sender's.
type Receiver struct {
	Partitioned
	round
	encoded      [setupBytes]byte
	setupReceive engine.Request // null once the setup message is in
	setup        setup

	active, posted bool
}

// Receiver posts the receive of the setup message, so that transfers match in the order in which they were made.
func (p Partitioned) Receiver() (*Receiver, error) {
	r := &Receiver{Partitioned: p}
	var err error
	r.setupReceive, err = p.Engine.Irecv(&r.Setup, datatype.Bytes(r.encoded[:]), p.Peer, p.Tag)
	return r, err
}

// Start begins a round.
func (r *Receiver) Start() (engine.Request, error) {
	status := engine.Status{Source: r.Peer, Tag: r.Tag}
	if r.Peer == engine.ProcNull {
		status.Tag = engine.AnyTag
	}
	r.mu.Lock()
	r.active, r.posted, r.result = true, false, engine.Result{Status: status}
	r.mu.Unlock()
	return r.Engine.StartTask(r)
}

// Advance makes a Receiver the task of its round.
func (r *Receiver) Advance() (engine.Request, engine.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.setupReceive != 0 {
		if isPending(r.Engine, r.setupReceive) {
			return r.setupReceive, engine.Result{}
		}
		_, r.result.Err = r.Engine.Wait(r.setupReceive)
		r.setupReceive, r.setup = 0, decodeSetup(r.encoded[:])
	}
	for i := 0; !r.posted && i < r.setup.pieces; i++ {
		var err error
		r.pieces[i], err = r.Engine.Irecv(&r.Data, r.setup.piece(r.Buffer, i), r.Peer, r.setup.firstTag+i)
		r.result.Err = cmp.Or(r.result.Err, err)
	}
	r.posted = true
	next := r.collect(r.Engine)
	r.active = next != 0
	return next, r.result
}

// Arrived reports whether all of a partition is in the buffer. It makes no progress.
func (r *Receiver) Arrived(partition int) (bool, error) {
	if err := r.check(partition); err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.active || !r.posted {
		return !r.active, nil
	}
	start := partition * r.partitionBytes()
	end := min(start+r.partitionBytes(), r.setup.bytes)
	for at := start; at < end; at += r.setup.pieceBytes - at%r.setup.pieceBytes {
		if isPending(r.Engine, r.pieces[at/r.setup.pieceBytes]) {
			return false, nil
		}
	}
	return start < end, nil // one that gets no bytes arrives with the last piece
}

// AllArrived reports whether every piece of the round is in, so that its request needs nothing more from the sender.
func (r *Receiver) AllArrived() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, piece := range slices.Backward(r.pieces[:]) {
		if piece != 0 && isPending(r.Engine, piece) {
			return false
		}
	}
	return r.posted
}

// Free leaves the receive of the setup message posted, so that later transfers still match their own.
func (r *Receiver) Free() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.setupReceive != 0 && !r.active {
		_ = r.Engine.Free(r.setupReceive) // fails only once the engine is closed
		r.setupReceive = 0
	}
}
