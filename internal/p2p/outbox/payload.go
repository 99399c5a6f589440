package outbox

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Pack fills a frame's payload from a buffer, with a copy that suits memory that another core has touched.
func Pack(payload []byte, buf datatype.Buffer, offset int) {
	if buf.Layout != nil {
		buf.Pack(payload, offset)
	} else {
		cacheline.Copy(payload, buf.Contiguous()[offset:][:len(payload)])
	}
}

// Unpack is the inverse of Pack. It drops what does not fit.
func Unpack(buf datatype.Buffer, payload []byte, offset int) {
	goruntime.Inline(func() {
		if n := len(payload); n <= min(transport.LongestPosted, buf.Len) && offset == 0 && buf.Layout == nil {
			transport.CopyShort(buf.Base, unsafe.Pointer(unsafe.SliceData(payload)), n)
		} else {
			unpackLong(buf, payload, offset)
		}
	})
}

func unpackLong(buf datatype.Buffer, payload []byte, offset int) {
	switch {
	case buf.Layout != nil:
		scatter(buf, payload, offset)
	case len(payload) <= transport.LongestPosted || len(payload) > buf.Len-offset:
		copy(buf.Contiguous()[offset:], payload)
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
