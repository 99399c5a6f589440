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

// A partitioned transfer is matched once: the sender makes an offer under the program's tag, which says how it
// cuts the buffer into pieces and under which tags they will come. In each round, a piece then goes as an
// ordinary message as soon as its partitions are ready. A piece is several partitions when there are many.
const maxPieces = 64

// Partitioned is what both sides of a transfer are made from.
type Partitioned struct {
	Engine       *engine.Engine
	Offers, Data engine.Context // apart from each other and from every other message
	Buffer       datatype.Buffer
	Partitions   int
	Peer, Tag    int
}

type offer struct{ firstTag, pieces, pieceBytes, bytes int }

const offerBytes = 4 * 8

func (o offer) encode() []byte {
	var encoded []byte
	for _, n := range [...]int{o.firstTag, o.pieces, o.pieceBytes, o.bytes} {
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(n))
	}
	return encoded
}

func decodeOffer(encoded []byte) offer {
	word := func(i int) int { return int(binary.LittleEndian.Uint64(encoded[8*i:])) }
	return offer{word(0), word(1), word(2), word(3)}
}

// piece cuts what the buffer has of a piece.
func (o offer) piece(buf datatype.Buffer, i int) datatype.Buffer {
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

// A round is the pieces that are on their way. It is part of a task.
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
	channels *Channels
	offer    offer
	perPiece int // partitions

	ready    []bool
	waiting  [maxPieces]int // partitions of each piece
	unsent   int            // pieces
	allReady engine.Request // finishes when unsent is 0; null outside a round
}

// Sender makes the offer. All of a rank's senders share one Channels.
func (p Partitioned) Sender(channels *Channels) (*Sender, error) {
	channel, err := channels.take()
	if err != nil {
		return nil, err
	}
	s := &Sender{Partitioned: p, channels: channels, perPiece: max((p.Partitions+maxPieces-1)/maxPieces, 1), ready: make([]bool, p.Partitions)}
	s.offer = offer{
		firstTag: channel * maxPieces, pieces: (p.Partitions + s.perPiece - 1) / s.perPiece,
		pieceBytes: s.perPiece * p.partitionBytes(), bytes: p.Buffer.Len,
	}
	r, err := p.Engine.Isend(&s.Offers, datatype.Bytes(s.offer.encode()), p.Peer, p.Tag, engine.Standard)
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
	for i := range s.offer.pieces {
		s.waiting[i] = min(s.perPiece, s.Partitions-i*s.perPiece)
	}
	s.unsent, s.allReady, s.result = s.offer.pieces, allReady, engine.Result{Status: sent}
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
	piece, err := s.Engine.Isend(&s.Data, s.offer.piece(s.Buffer, i), s.Peer, s.offer.firstTag+i, engine.Standard)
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
func (s *Sender) Free() { s.channels.release(s.offer.firstTag / maxPieces) }

// A Receiver is the receiving side of a partitioned transfer. Its partitions need not be the sender's.
type Receiver struct {
	Partitioned
	round
	encoded  [offerBytes]byte
	offering engine.Request // null once the offer is in
	offer    offer

	active, posted bool
}

// Receiver posts the receive of the offer, so that transfers match in the order in which they were made.
func (p Partitioned) Receiver() (*Receiver, error) {
	r := &Receiver{Partitioned: p}
	var err error
	r.offering, err = p.Engine.Irecv(&r.Offers, datatype.Bytes(r.encoded[:]), p.Peer, p.Tag)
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
	if r.offering != 0 {
		if isPending(r.Engine, r.offering) {
			return r.offering, engine.Result{}
		}
		_, r.result.Err = r.Engine.Wait(r.offering)
		r.offering, r.offer = 0, decodeOffer(r.encoded[:])
	}
	for i := 0; !r.posted && i < r.offer.pieces; i++ {
		var err error
		r.pieces[i], err = r.Engine.Irecv(&r.Data, r.offer.piece(r.Buffer, i), r.Peer, r.offer.firstTag+i)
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
	end := min(start+r.partitionBytes(), r.offer.bytes)
	for at := start; at < end; at += r.offer.pieceBytes - at%r.offer.pieceBytes {
		if isPending(r.Engine, r.pieces[at/r.offer.pieceBytes]) {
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

// Free lets the offer be taken whenever it comes, so that later transfers still match their own.
func (r *Receiver) Free() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offering != 0 && !r.active {
		_ = r.Engine.Free(r.offering) // fails only once the engine is closed
		r.offering = 0
	}
}
