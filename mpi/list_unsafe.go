package mpi

import (
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// The engine reads a slice of requests in place.
var (
	_ [unsafe.Offsetof(request.GoEntry{}.Origin)]byte = [unsafe.Offsetof(Request{}.origin)]byte{}
	_ [unsafe.Offsetof(request.GoEntry{}.Handle)]byte = [unsafe.Offsetof(Request{}.handle)]byte{}
	_ [0]byte                                         = [unsafe.Offsetof(origin{}.engine)]byte{}
)

func listOf(requests []Request, owner *engine.Engine) engine.List {
	return engine.List{Base: unsafe.Pointer(&requests[0]), Len: len(requests), Stride: int(unsafe.Sizeof(Request{})), Owner: unsafe.Pointer(owner)}
}

// ownerOf returns the engine of some request that has a handle, or nil. Those that have completed are null, and lie
// together. So it searches in steps of the golden ratio, which come near every place early and to each once.
func ownerOf(requests []Request) *engine.Engine {
	order := bits.Len(uint(len(requests)))
	step := uint64(0x9e3779b97f4a7c15)>>(64-order) | 1
	for turn := range uint64(1) << order {
		if i := turn * step % (1 << order); i < uint64(len(requests)) && requests[i].handle != 0 {
			return requests[i].origin.engine
		}
	}
	return nil
}

// checkOwner returns an error for a request of another rank, which the engine takes for one that has finished.
func checkOwner(requests []Request, i int, owner *engine.Engine) error {
	if r := requests[i]; r.handle != 0 && r.origin.engine != owner {
		return fault.New(fault.Request, "request %d belongs to rank %d and another to rank %d; all must be of one rank",
			i, r.origin.engine.Rank(), owner.Rank())
	}
	return nil
}
