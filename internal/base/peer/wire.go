package peer

import "encoding/binary"

// NameSize is the length of a Name in bytes.
const NameSize = 12

// Append adds the name's bytes to b.
func (n Name) Append(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(b, uint32(n.Rank)), uint64(n.Job))
}

// ParseName is the inverse of Append.
func ParseName(b []byte) Name {
	return Name{Rank: int32(binary.LittleEndian.Uint32(b)), Job: Job(binary.LittleEndian.Uint64(b[4:]))}
}

// Before is an order on which all processes agree, as they need not on IDs.
func (n Name) Before(other Name) bool {
	return n.Job < other.Job || n.Job == other.Job && n.Rank < other.Rank
}
