package engine

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Most small messages meet the oldest receive, with nothing else going on. These paths do just what the
// general ones would do then, in a fraction of the instructions. In any other case they do nothing.

// receiveDirectly takes the next frame straight from its ring, with no record. It holds the lock while it
// lingers, so no other receive can be posted meanwhile.
func (e *Engine) receiveDirectly(pattern match.Key, buf datatype.Buffer) (status Status, ok bool) {
	if !e.flow.Idle() || e.polling || e.hasChores() {
		return status, false
	}
	for tries := e.lingers; !e.transport.Linger(tries > 0); tries-- {
		if tries <= 0 || e.contenders.Load() != 0 {
			return status, false
		}
	}
	h, payload := e.transport.Next()
	if h == nil || !h.Plain() || len(payload) > buf.Len || !pattern.Matches(match.Key{Context: h.Context, Source: h.Source, Tag: h.Tag}) {
		return status, false
	}
	peer := h.Source
	status = Status{Source: int(h.Rank), Tag: int(h.Tag), Bytes: len(payload)}
	unpack(buf, payload, 0)
	e.transport.Consume()
	e.flow.Release(peer, credit.Cost(len(payload)))
	return status, true
}

// receiveRun gives up to most short frames to the oldest receives, and reports whether it gave any.
func (e *Engine) receiveRun(most int) bool {
	id := e.flow.OldestPosted()
	if id == 0 || e.polling || e.observer != nil {
		return false
	}
	frames := e.transport.Run(most, e.lingers > 0)
	taken := 0
	for ; taken < len(frames) && id != 0; taken++ {
		f, r := &frames[taken], e.at(id)
		key, n := match.Key{Context: f.Context, Source: f.Source, Tag: f.Tag}, int64(f.Length)
		if r.kind != kindReceive || n > r.capacity || !r.Matches(key) || r.notify != 0 || r.generation == 0 {
			break
		}
		p := e.pinOf(id)
		if p.layout != nil {
			break
		}
		transport.CopyShort(p.base, unsafe.Pointer(&f.Inline), int(n))
		r.Key, r.rank, r.size, r.stage, r.Seq = key, f.Rank, n, stageOver, 0
		r.flags |= finished
		id = r.Next(match.Order)
	}
	if taken == 0 {
		return false
	}
	peer := frames[0].Source
	e.transport.Skip(taken)
	e.pending -= taken
	e.events++
	e.flow.Posted().DropBefore(id)
	e.flow.Release(peer, int64(taken)*credit.EnvelopeCost)
	return true
}

// collect releases the requests that are sends or receives and have ended well, from an index on.
// It fills in results unless that is nil, and returns the index of the first that is left.
func (e *Engine) collect(requests []Request, results []Result, i int) int {
	for ; i < len(requests); i++ {
		q := requests[i]
		id := q.Index()
		r := (*record)(e.records.Lookup(id))
		if r == nil || q == 0 || r.generation != uint32(q>>32) || r.stage != stageOver || r.flags&(finished|cancelled) != finished ||
			r.kind != kindSend && (r.kind != kindReceive || r.size > r.capacity) {
			return i
		}
		if results != nil {
			if results[i] = (Result{Status: noStatus}); r.kind == kindReceive {
				results[i].Status = r.status()
			}
		}
		if r.generation = 0; r.flags&pinned != 0 {
			*e.pinOf(id) = pin{}
		}
		e.records.Put(id, unsafe.Pointer(r))
	}
	return len(requests)
}

// pack and unpack are a Buffer's own, with a copy that suits memory that another core has touched.
func pack(dst []byte, buf datatype.Buffer, offset int) {
	if buf.Layout != nil {
		buf.Pack(dst, offset)
	} else {
		cacheline.Copy(dst, buf.Contiguous()[offset:][:len(dst)])
	}
}

func unpack(buf datatype.Buffer, src []byte, offset int) {
	switch {
	case len(src) <= transport.InlineSize:
		buf.Unpack(src, offset)
	case buf.Layout != nil || len(src) > buf.Len-offset:
		buf.Unpack(src, offset)
		cacheline.Own(src)
	default:
		cacheline.Take(buf.Contiguous()[offset:][:len(src)], src)
	}
}
