package ofi_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
	"github.com/sluice-mpi/sluice/mpi"
)

func run(ranks int, main func(world *mpi.Comm) error, settings ...string) error {
	loaded, err := params.FromEnviron(append(settings, "SLUICE_TRANSPORTS=ofi"))
	if err != nil {
		return err
	}
	members, err := job.Local(ranks, loaded)
	if err != nil {
		return err
	}
	return inproc.Run(members, main)
}

func pattern(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b)
	return b
}

func TestRandomProgramsOnAnUnrulyProvider(t *testing.T) {
	for seed := range uint64(24 / conformance.Slowdown) {
		f := &fabric{refusals: float64(seed%3) / 3, sleepless: seed%8 == 7}
		f.install(t, seed)
		err := run(2+int(seed%3), func(world *mpi.Comm) error { return conformance.RunProgram(world, seed, true) },
			"SLUICE_CHUNK_SIZE=1KiB", fmt.Sprint("SLUICE_EAGER_LIMIT=", seed%2*2000))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// transfer sends messages from rank 0 to rank 1, all at once.
func transfer(world *mpi.Comm, messages, size int) error {
	var requests []mpi.Request
	buffers := make([][]byte, messages)
	for i := range buffers {
		if world.Rank() == 0 {
			requests = append(requests, mpi.Isend(world, pattern(i, size), 1, 0))
		} else {
			buffers[i] = make([]byte, size)
			requests = append(requests, mpi.Irecv(world, buffers[i], 0, 0))
		}
	}
	err := mpi.WaitAll(requests...)
	for i, got := range buffers {
		if err == nil && got != nil && !bytes.Equal(got, pattern(i, size)) {
			err = fmt.Errorf("message %d has wrong bytes", i)
		}
	}
	return err
}

func TestRegistrationsAreBoundedAndEndWithTheirMessages(t *testing.T) {
	for _, c := range []struct{ messages, size int }{{300, 5000}, {3, 700_000}} {
		f := &fabric{}
		f.install(t, 1)
		err := run(2, func(world *mpi.Comm) error {
			err := transfer(world, c.messages, c.size)
			if left := f.regionsOf(world.Rank()); left != 0 {
				t.Errorf("rank %d still has %d registrations", world.Rank(), left)
			}
			if pulled := world.Stats().Attached.Messages; world.Rank() == 1 && pulled != int64(c.messages) {
				t.Errorf("%d of %d messages were pulled", pulled, c.messages)
			}
			return err
		}, "SLUICE_CHUNK_SIZE=1KiB", "SLUICE_EAGER_LIMIT=0")
		if err != nil || f.reads < c.messages || f.mostRegions > 1+64 {
			t.Errorf("%+v: %v, with %d reads and %d registrations at once", c, err, f.reads, f.mostRegions)
		}
	}
}

func TestMemoryThatCannotBeLockedStillMoves(t *testing.T) {
	for _, refusals := range []float64{0.5, 1} {
		(&fabric{refusals: refusals}).install(t, 1)
		if err := run(2, func(world *mpi.Comm) error { return transfer(world, 4, 100_000) }, "SLUICE_CHUNK_SIZE=1KiB"); err != nil {
			t.Error(err)
		}
	}
}

func TestAFloodQueuesLittleInTheProvider(t *testing.T) {
	const senders, mostUnread = 4, 32
	f := &fabric{}
	f.install(t, 1)
	err := run(1+senders, func(world *mpi.Comm) (err error) {
		for i := 0; i < 2000 && err == nil; i++ {
			if world.Rank() > 0 {
				err = mpi.Send(world, make([]byte, 500), 0, 0)
			}
			for sender := 1; world.Rank() == 0 && sender <= senders && err == nil; sender++ {
				_, err = mpi.Recv(world, make([]byte, 500), mpi.AnySource, 0)
			}
		}
		return err
	})
	if err != nil || f.mostQueued > senders*(mostUnread+2) {
		t.Errorf("%v, with %d datagrams queued", err, f.mostQueued)
	}
}

func TestAPeerThatTakesNothingHoldsUpNoOther(t *testing.T) {
	// Rank 0 first sends to rank 1, and then reads from it. Either uses up all that one peer may have.
	for method, stuckAt := range map[string]int{"staging": 16, "attach": 8} {
		stuck, withheld := make(chan struct{}), 0
		f := &fabric{withhold: func(from, to int) bool {
			if from != 0 || to != 1 {
				return false
			}
			if withheld++; withheld == stuckAt {
				close(stuck)
			}
			return true
		}}
		f.install(t, 1)
		start := func(world *mpi.Comm, peer int) mpi.Request {
			if buffer := make([]byte, 1<<20); (world.Rank() == 0) != (method == "staging") {
				return mpi.Irecv(world, buffer, peer, 0)
			}
			return mpi.Isend(world, pattern(0, 1<<20), peer, 0)
		}
		err := run(3, func(world *mpi.Comm) error {
			if world.Rank() > 0 {
				return mpi.WaitAll(start(world, 0))
			}
			first := start(world, 1)
			<-stuck
			err := mpi.WaitAll(start(world, 2))
			f.release()
			return errors.Join(err, mpi.WaitAll(first))
		}, "SLUICE_COPY="+method, "SLUICE_WINDOW=4MiB")
		if err != nil {
			t.Errorf("%s: %v", method, err)
		}
	}
}

func TestPutAndGetAreReads(t *testing.T) {
	const ranks, size = 3, 40_000
	for _, refusals := range []float64{0, 0.5} {
		f := &fabric{refusals: refusals}
		f.install(t, 1)
		err := run(ranks, func(world *mpi.Comm) error {
			rank, got := world.Rank(), make([]byte, size)
			w, err := mpi.WinCreate(world, make([]byte, ranks*size))
			for peer := 0; peer < ranks && err == nil; peer++ {
				want := pattern(rank*ranks+peer, size)
				err = errors.Join(w.Lock(peer), w.Put(want, peer, rank*size), w.Flush(peer), w.Get(got, peer, rank*size), w.Unlock(peer))
				if !bytes.Equal(got, want) {
					t.Errorf("rank %d got wrong bytes from rank %d", rank, peer)
				}
			}
			if err = errors.Join(err, w.Free()); f.regionsOf(rank) != 0 {
				t.Errorf("a registration of rank %d outlives its window", rank)
			}
			if pulled := world.Stats().Attached.Bytes; pulled != 2*(ranks-1)*size {
				t.Errorf("rank %d pulled %d bytes", rank, pulled)
			}
			return err
		}, "SLUICE_CHUNK_SIZE=1KiB")
		if err != nil || f.reads == 0 {
			t.Errorf("%v, with %d reads", err, f.reads)
		}
	}
}

func TestDatagramsOfStrangersAreIgnored(t *testing.T) {
	(&fabric{tamper: func(_ int, real []byte) [][]byte {
		// The same header with another token comes first, and then what is cut short, from no rank, or a replay.
		forged, nobody := slices.Concat(real, []byte("and more")), slices.Clone(real)
		forged[0]++
		nobody[11] = 0x80
		return [][]byte{forged, real[:7], nobody, real, real}
	}}).install(t, 1)
	if err := run(2, func(world *mpi.Comm) error { return transfer(world, 50, 3000) }); err != nil {
		t.Error(err)
	}
}

func TestFailuresNameThePeerAndEndTheJob(t *testing.T) {
	failing := func(which string, rank int, err error) *fabric {
		return &fabric{fault: func(kind string, from int) error {
			if kind == which && from == rank {
				return err
			}
			return nil
		}}
	}
	sent := 0
	lossy := &fabric{tamper: func(to int, real []byte) [][]byte {
		if sent += to; sent == 1 && to == 1 {
			return nil
		}
		return [][]byte{real}
	}}
	cases := map[string]*fabric{
		"could not read from rank 0 on .: remote access error": failing("read", 1, errors.New("remote access error")),
		"rank 0 on .retry counter exceeded":                    failing("send", 1, errors.New("retry counter exceeded")),
		"could not receive from rank 0 on .: connection reset": failing("receive", 1, errors.New("connection reset")),
		"cannot reach rank 1 on .SLUICE_HOST_TIMEOUT=300ms":    failing("send", 0, ofi.ErrBusy),
		"lost the connection to rank 0 on .missing":            lossy,
	}
	ends := map[string]chan error{}
	for want, f := range cases {
		f.install(t, 1)
		settings, err := params.FromEnviron([]string{"SLUICE_TRANSPORTS=ofi", "SLUICE_HOST_TIMEOUT=300ms", "SLUICE_COPY=attach"})
		members, joinErr := job.Local(2, settings)
		if err != nil || joinErr != nil {
			t.Fatal(err, joinErr)
		}
		end := make(chan error, 1)
		ends[want] = end
		go func() { end <- inproc.Run(members, func(world *mpi.Comm) error { return transfer(world, 20, 20_000) }) }()
	}
	for want, end := range ends {
		peer, cause, _ := strings.Cut(want, ".")
		if text := fmt.Sprint(<-end); !strings.Contains(text, peer) || !strings.Contains(text, cause) {
			t.Errorf("the job ended with %q; want %q", text, want)
		}
	}
}

func TestAProgramWithoutTheImportIsToldOfIt(t *testing.T) {
	err := run(2, func(*mpi.Comm) error { return nil })
	if !errors.Is(err, mpi.ErrUnsupported) || !strings.Contains(err.Error(), `import _ "github.com/sluice-mpi/sluice/mpi/ofi"`) {
		t.Errorf("got %v", err)
	}
}
