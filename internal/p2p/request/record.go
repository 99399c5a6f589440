package request

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A Record is a request. It lies outside the Go heap and holds no pointer.
type Record struct {
	// The key is a receive's pattern until it is matched. In a send, its Source is the destination.
	match.Node
	Generation uint32 // nonzero while a handle names the record
	Kind       Kind
	Stage      Stage
	Flags      Flags
	Rank       int32   // the sender's number in the communicator
	Remote     slab.ID // the peer's record of the same message
	Size       int64   // of the message

	Capacity int64   // of the buffer
	base     uintptr // of the buffer
	// Transfer is package rendezvous's: the peer's address by attach, and a count of bytes by staging.
	Transfer   uint64
	Notify     Notify
	Serial     uint32 // of a transfer by attach
	OwnContext uint32 // the sender's ID of a send's context; the key has the receiver's
	Counter    uint8  // which of the receiver's counters divides a transfer by attach
}

// Credit counts a record at its true size.
var _ [credit.EnvelopeCost]byte = [unsafe.Sizeof(Record{})]byte{}

// A Kind says what a request is.
type Kind uint8

// The kinds. From Persistent on, each has an Operation.
const (
	Send Kind = iota
	Receive
	Matched // the handle of a matched probe, which becomes a Receive
	Loan    // a rendezvous that an active message has arranged
	Watch   // on a word of shared memory; watch.go says what its fields hold
	PersistentSend
	PersistentReceive
	Persistent // any other persistent request
	Manual     // finished by a call, such as MPI_Grequest_complete
	Task
)

func (k Kind) hasOperation() bool { return k >= Persistent }

// IsPersistent reports whether the request stands for another, which each start makes anew.
func (k Kind) IsPersistent() bool { return k-PersistentSend <= Persistent-PersistentSend }

// A Stage says how far a request's work has come.
type Stage uint8

// The stages. Those after Sent follow the match.
const (
	Over         Stage = iota
	Queued             // a send in the backlog, a posted receive, or any other operation under way
	Sent               // a send that its receiver has, and may not have matched
	Staging            // its bytes go in frames, or are pulled
	NeedsCounter       // a receive by attach that waits for a free counter
	Copying            // by attach, with chunks left to take
	Copied             // by attach, and the rest is up to the peer or to a copy under way
	Probed             // a matched probe that has its message
)

// Flags each have one meaning, whatever the kind.
type Flags uint16

// The flags.
const (
	Finished    Flags = 1 << iota // as the program sees it; a buffered send finishes before its work is over
	Cancelled                     // and so finished with nothing sent or received
	Cancelling                    // a send whose receiver has yet to answer
	Synchronous                   // a send that ends only with its match
	Blocking                      // a send that a blocking call waits for
	Promised                      // a receive from a matched probe, which cannot be cancelled
	Starting                      // a persistent request whose start is under way, without the lock
	Buffered                      // a send of which the library has a copy
	Moving                        // a buffered send whose receiver has been told of the copy
	Shared                        // a transfer by attach that both sides copy
	Pulled                        // a receive by RDMA
	Timed                         // a receive that is timed, to compare attach with staging
	Streaming                     // a receive whose bytes are stored past the cache
	Gapped                        // the buffer has a layout, which is in the pin
	pinned
)

// Notify says who is told when a request finishes. Zero is nobody.
type Notify uint32

// Any other value is the number of a blocked call.
const (
	NotifyTask Notify = 1 << 31 // added to the ID of a task
	NotifyAll         = NotifyTask - 1
	NotifyLoan        = NotifyTask - 2
	notifyList        = NotifyTask / 2 // added to a place in a list
)

// Handle returns the one that names the record, whose index is id.
func (r *Record) Handle(id slab.ID) Handle { return Handle(r.Generation)<<32 | Handle(id) }

// Length returns how many bytes of the message are moved.
func (r *Record) Length() int64 { return min(r.Size, r.Capacity) }

// Status describes the message of a receive.
func (r *Record) Status() Status {
	return Status{Source: int(r.Rank), Tag: int(r.Tag), Bytes: int(r.Size)}
}

// Current returns where a persistent request keeps the request that it stands for, which is null while it is inactive.
func (r *Record) Current() *Handle { return (*Handle)(&r.Transfer) }

// NeedsMatch reports whether a pending request is a standard send that waits for its receiver to act.
func (r *Record) NeedsMatch() bool {
	return r.Kind == Send && r.Flags&(Synchronous|Cancelling) == 0 && r.Stage <= Sent
}

// Large is the size of message whose copying takes longer than waking the helper.
const Large = 64 << 10

// Traffic counts the messages of one protocol.
type Traffic struct{ Messages, Bytes int64 }

// Add counts one.
func (t *Traffic) Add(bytes int64) {
	t.Messages++
	t.Bytes += bytes
}
