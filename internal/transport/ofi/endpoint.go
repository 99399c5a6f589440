package ofi

import (
	"errors"
	"net/netip"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// OpenEndpoint is nil unless the program imports package libfabric, which makes it dynamically linked.
var OpenEndpoint func(Wishes) (Endpoint, error)

// ErrNotLinked says how a Go program opts in.
var ErrNotLinked = errors.New(`this program was built without libfabric; on Linux, add import _ "github.com/sluice-mpi/sluice/mpi/ofi"`)

// Wishes narrow the choice of a provider.
type Wishes struct {
	Ranks int
	// Addresses are the only IP addresses that an endpoint may have, the best first.
	Addresses []netip.Addr
	// Hardware rules out the providers that stand on sockets or block, unless FI_PROVIDER is set.
	Hardware bool
}

// ErrBusy is the result of an operation that did not start, and may be tried again.
var ErrBusy = errors.New("the provider is busy")

// An Endpoint sends reliable datagrams, which take a peer's receives in order but may complete in any.
// Its calls never overlap, and never block but as Traits.Blocks says.
// An operation is a number below Operations, and names a completion.
type Endpoint interface {
	Traits() Traits
	// Resolve turns a peer's Traits.Name into the address that the other methods take.
	Resolve(name []byte) (uint64, error)
	// Register prepares memory for this rank's operations, or else for peers to read.
	Register(bytes []byte, forPeers bool) (Region, error)

	// Inject is done with the bytes when it returns, and has no completion.
	Inject(to uint64, bytes []byte) error
	Send(to uint64, bytes []byte, in Region, operation int) error
	Receive(into []byte, in Region, operation int) error
	Read(peer uint64, into []byte, in Region, from transport.Handle, operation int) error
	// Complete makes progress, and returns a batch of completions that is valid until the next call.
	Complete() []Completion
	// Quiet reports whether Traits.Descriptor will be readable before Complete has more to do.
	Quiet() bool
	// Close ends all operations, and then closes the regions that are left.
	Close()
}

// Traits describe an endpoint.
type Traits struct {
	Provider string
	Name     []byte
	IP       netip.Addr // if the provider has one
	// The longest datagram that moves in one step, the longest to inject, and the longest read.
	Datagram, Inject, Read int
	Descriptor             int // negative if there is none to wait on
	// Blocks is set if the first operation for a peer returns only once that peer has answered.
	Blocks bool
}

// A Region is registered memory.
type Region = transport.Registration

// A Completion ends an operation.
type Completion struct {
	Operation int // negative for an error that belongs to none
	Length    int // of a datagram that was received
	Err       error
}

// The operations of each kind have a range of numbers.
const (
	receives, sends, reads = 32, 32, 16

	firstSend  = receives
	firstRead  = firstSend + sends
	Operations = firstRead + reads
)
