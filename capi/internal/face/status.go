package face

import (
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Status is the address of an MPI_Status, or 0 if the program ignores it. Both ABIs keep the bytes received
// in two words, the second of which has "cancelled" as its lowest bit.
type Status Address

type statusFields struct{ source, tag, code int32 }

func (s Status) fields() *statusFields { return at[statusFields](Address(s) + abi.sourceAt) }
func (s Status) count() *[2]uint32     { return at[[2]uint32](Address(s) + abi.countAt) }

// at returns an element of an array of statuses.
func (s Status) at(i int) Status {
	if s == 0 {
		return 0
	}
	return s + Status(Address(i)*abi.statusSize)
}

func (s Status) bytes() int { return int(s.count()[1]>>1)<<32 | int(s.count()[0]) }

// setBytes keeps the rest of the status.
func (s Status) setBytes(n int) { *s.count() = [2]uint32{uint32(n), uint32(n>>32)<<1 | s.count()[1]&1} }

// set leaves the error field alone, as every call on a single request must.
func (s Status) set(from engine.Status) {
	if s == 0 {
		return
	}
	if from.Tag == engine.AnyTag {
		from.Tag = abi.anyTag
	}
	fields := s.fields()
	fields.source, fields.tag = int32(rankToC(from.Source)), int32(from.Tag)
	*s.count() = [2]uint32{uint32(from.Bytes), uint32(from.Bytes>>32) << 1}
}

func (s Status) setCode(code int) {
	if s != 0 {
		s.fields().code = int32(code)
	}
}

func (s Status) setEmpty() {
	s.set(engine.Status{Source: engine.AnySource, Tag: engine.AnyTag})
	s.setCode(0)
}

func StatusSetCancelled(s Status, cancelled bool) error {
	s.count()[1] = s.count()[1]&^1 | uint32(flag(cancelled))
	return nil
}

func GetCount(s Status, t *Datatype) (int, error) {
	switch size, bytes := t.Size(), s.bytes(); {
	case bytes == 0:
		return 0, nil
	case size == 0 || bytes%size != 0:
		return undefined, nil
	default:
		return bytes / size, nil
	}
}
