package ofi_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
	"github.com/sluice-mpi/sluice/mpi"
)

// An unsignalling endpoint has a descriptor that no packet makes readable, though it says that sleeping is safe.
type unsignalling struct {
	ofi.Endpoint
	descriptor int
}

func (u unsignalling) Traits() ofi.Traits {
	traits := u.Endpoint.Traits()
	traits.Descriptor = u.descriptor
	return traits
}

func TestADescriptorThatMissesEventsCostsOnlyTime(t *testing.T) {
	silent, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	defer writer.Close()
	(&fabric{}).install(t, 1)
	open := ofi.OpenEndpoint
	ofi.OpenEndpoint = func(w ofi.Wishes) (ofi.Endpoint, error) {
		e, err := open(w)
		return unsignalling{e, int(silent.Fd())}, err
	}
	if err := run(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			time.Sleep(50 * time.Millisecond) // the receiver must be asleep, and nothing tells of that
		}
		return transfer(world, 1, 8)
	}, "SLUICE_SPIN=0"); err != nil {
		t.Error(err)
	}
}

// A stuck endpoint connects to nobody. It is busy or, if it blocks, waits for release.
type stuck struct {
	ofi.Endpoint
	blocks  bool
	release chan struct{}
}

func (s stuck) Traits() ofi.Traits {
	traits := s.Endpoint.Traits()
	traits.Blocks = s.blocks
	return traits
}

func (s stuck) Inject(uint64, []byte) error {
	if s.blocks {
		<-s.release
	}
	return ofi.ErrBusy
}

func TestAStallCountsOnlyWhileThePeerAnswersPings(t *testing.T) {
	const timeout = 10 * time.Millisecond
	for _, blocks := range []bool{false, true} {
		for want, answer := range map[string]error{"though the rank is running": nil, "host is cut off": errors.New("host is cut off")} {
			(&fabric{}).install(t, 1)
			e, err := ofi.OpenEndpoint(ofi.Wishes{})
			if err != nil {
				t.Fatal(err)
			}
			resumed, release, lost := make(chan struct{}), make(chan struct{}), make(chan error, 2)
			var s *ofi.Streams
			if s, err = ofi.New(stuck{e, blocks, release}, ofi.Config{
				Identity: network.Identity{
					Directory: peer.NewDirectory(0, 2), Timeout: timeout,
					Card: func(peer.Name) (string, error) { return s.Card(), nil },
					Lost: func(err error, _ <-chan struct{}) { lost <- err; close(release) },
				},
				Ping: func(peer.ID) error { <-resumed; return answer },
			}); err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(10*timeout, func() {
				if len(lost) > 0 {
					t.Error("a stopped peer was given up")
				}
				close(resumed)
			})
			for s.Open(1); len(lost) == 0; time.Sleep(time.Millisecond) {
				if len(s.Poll(true)) > 0 {
					s.Write(1, [][]byte{{0}})
				}
			}
			<-resumed
			if s.Close(); !strings.Contains((<-lost).Error(), want) {
				t.Errorf("the error lacks %q", want)
			}
		}
	}
}
