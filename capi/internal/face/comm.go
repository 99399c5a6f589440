package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/info"
)

// A Comm is a communicator with what only C needs.
type Comm struct {
	object
	*comm.Comm
	plain      *origin // of its ordinary requests
	errhandler handling
	buffer     attachment
	hints      info.Hints // those that the program gave and that are known
	axes       []axis     // which the shim reads
	name       atomic.Pointer[string]
	session    *Session // nil if it descends from MPI_COMM_WORLD or MPI_COMM_SELF
}

var comms registry[Comm, *Comm]

func wrapComm(inner *comm.Comm, handler *Errhandler, session *Session) *Comm {
	c := &Comm{Comm: inner, session: session}
	c.plain = &origin{comm: c, ordinary: true, completion: nullsHandle}
	c.errhandler.set(handler)
	if name := inner.Name(); name != "" {
		rename(&c.name, name)
	}
	inner.Face = c
	return c
}

// newComm gives a communicator its handle. A nil one stays nil.
func newComm(inner *comm.Comm, handler *Errhandler, session *Session) (*Comm, error) {
	if inner == nil {
		return nil, nil
	}
	c, err := comms.add(wrapComm(inner, handler, session))
	if err == nil {
		c.publish()
	}
	return c, err
}

// retire ends the handle of a communicator that has been freed.
func (c *Comm) retire() error {
	_, _, err := c.buffer.detach()
	shared.comms.withdraw(c.handle)
	c.plain.orphan()
	comms.remove(c)
	c.errhandler.end()
	return err
}

func CommRank(c *Comm) (int, error)       { return c.Rank(), nil }
func CommSize(c *Comm) (int, error)       { return c.Size(), nil }
func CommGroup(c *Comm) (*Group, error)   { return newGroup(c.Group(), c.session) }
func CommTestInter(c *Comm) (bool, error) { return c.IsInter(), nil }
func CommCompare(a, b *Comm) (int, error) { return abi.likenesses[a.Compare(b.Comm)], nil }

// CommGetParent gives the null handle: no process is ever spawned.
func CommGetParent() (*Comm, error) { return nil, nil }

func CommRemoteSize(c *Comm) (int, error) {
	_, err := c.RemoteGroup()
	return c.PeerSize(), err
}

func CommRemoteGroup(c *Comm) (*Group, error) {
	remote, err := c.RemoteGroup()
	if err != nil {
		return nil, err
	}
	return newGroup(remote, c.session)
}

func CommFree(c *Comm) error {
	if err := c.Free(); err != nil {
		return err
	}
	return c.retire()
}

func CommDisconnect(c *Comm) error {
	if !c.IsPredefined() {
		if _, err := Barrier(Blocking, c); err != nil {
			return err
		}
	}
	return CommFree(c)
}

func CommSetName(c *Comm, name string) error {
	c.SetName(name)
	rename(&c.name, name)
	return nil
}

// CommGetName accepts the null handle, as MPI asks.
func CommGetName(handle Address, into Chars) (int, error) {
	if c := comms.find(Handle(handle)); c != nil {
		return into.putName(&c.name), nil
	}
	return into.putNullName(&comms.handleKind, Handle(handle), "comm")
}

// assertions are the hints that a communicator keeps and reports. Each is a promise, which may go unused.
var assertions = []string{
	"mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
	"mpi_assert_strict_persistent_collective_ordering",
}

func CommSetInfo(c *Comm, hints *Info) error {
	for _, key := range assertions {
		if value, _ := hints.hint(key); value == "true" || value == "false" {
			c.hints.Set(key, value)
		}
	}
	return nil
}

func CommGetInfo(c *Comm) (*Info, error) {
	used := &Info{}
	for _, key := range assertions {
		used.Set(key, "false")
	}
	used.Set("mpi_memory_alloc_kinds", memoryKinds)
	used.Merge(&c.hints)
	return infos.add(used)
}
