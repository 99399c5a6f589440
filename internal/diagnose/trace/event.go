// Package trace writes a job's timeline in the Trace Event Format, the JSON that Perfetto opens.
package trace

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// A Kind says what an event is.
type Kind uint8

// The kinds of event.
const (
	Send Kind = iota
	Receive
	Wait
)

// An Event is a message's start or end, or a call's wait. Times are nanoseconds since the rank began.
type Event struct {
	Start int64
	// Length is a wait's nanoseconds, or a message's bytes.
	Length int64
	// Serial numbers a message among those of its pair of ranks, alike at both ends. For a wait it is the index of its site.
	Serial    uint32
	Peer, Tag int32 // the peer may be negative for a wait
	Kind      Kind
	// Track keeps apart the waits of several threads.
	Track uint8
	_     [2]byte
}

// A Batch is the events of one rank since its last.
type Batch struct {
	Rank, Size int
	Host       string
	// Epoch is when the rank began, in nanoseconds since 1970 by the clock of rank 0.
	Epoch int64
	Sites []callers.Site
	// Dropped counts the events after these for which there was no room, the first of them at DroppedAt.
	Dropped, DroppedAt int64
	Events             []Event `json:"-"`
}

const eventSize = int(unsafe.Sizeof(Event{}))

// Encode returns the batch as bytes, for a process of the same build.
func (b *Batch) Encode() []byte {
	head, _ := json.Marshal(b) // it holds nothing that JSON lacks
	return slices.Concat(binary.AppendUvarint(nil, uint64(len(head))), head, bytesOf(b.Events))
}

// Decode is the inverse of Encode.
func Decode(data []byte) (*Batch, error) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, errors.New("a batch of the trace is cut short")
	}
	head, events := data[n:][:length], data[n:][length:]
	b := &Batch{Events: make([]Event, len(events)/eventSize)}
	copy(bytesOf(b.Events), events)
	return b, json.Unmarshal(head, b)
}

func bytesOf(events []Event) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(events))), len(events)*eventSize)
}
