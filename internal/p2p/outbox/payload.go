package outbox

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Pack fills the reserved frame's payload from a buffer, with a copy that suits memory that another core has touched.
func (o *Outbox) Pack(payload []byte, buf datatype.Buffer, offset int) {
	switch {
	case buf.Layout != nil:
		buf.Pack(payload, offset)
	case o.Router.Host.Relayed():
		cacheline.Relay(payload, buf.Contiguous()[offset:][:len(payload)])
	default:
		cacheline.Copy(payload, buf.Contiguous()[offset:][:len(payload)])
	}
}

// Unpack is the inverse of Pack, for the frame that has arrived. It drops what does not fit.
func (o *Outbox) Unpack(buf datatype.Buffer, payload []byte, offset int) {
	goruntime.Inline(func() {
		if n := len(payload); n <= min(transport.LongestPosted, buf.Len) && offset == 0 && buf.Layout == nil {
			transport.CopyShort(buf.Base, unsafe.Pointer(unsafe.SliceData(payload)), n)
		} else {
			o.unpackLong(buf, payload, offset)
		}
	})
}

func (o *Outbox) unpackLong(buf datatype.Buffer, payload []byte, offset int) {
	switch {
	case buf.Layout != nil:
		scatter(buf, payload, offset)
	case len(payload) <= transport.LongestPosted || len(payload) > buf.Len-offset:
		copy(buf.Contiguous()[offset:], payload)
	case o.Router.Host.Relayed():
		cacheline.Relay(buf.Contiguous()[offset:][:len(payload)], payload)
	default:
		cacheline.Take(buf.Contiguous()[offset:][:len(payload)], payload)
	}
}

func scatter(buf datatype.Buffer, payload []byte, offset int) {
	buf.Unpack(payload, offset)
	if len(payload) > transport.LongestPosted {
		cacheline.Own(payload)
	}
}
