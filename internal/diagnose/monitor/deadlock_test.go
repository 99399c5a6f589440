package monitor_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	"github.com/sluice-mpi/sluice/mpi"
)

func recv(c *mpi.Comm, source, tag int) error {
	return second(mpi.Recv(c, make([]int, 1), source, tag))
}

// background runs a job until the test ends it with the function that it returns.
func background(members []*job.Member, main func(world *mpi.Comm) error) (end func()) {
	var running sync.WaitGroup
	running.Go(func() { _ = inproc.Run(members, main) })
	return func() {
		members[0].Abort(1, "the test is over")
		running.Wait()
	}
}

// anyProof has each rank try once.
func anyProof(members []*job.Member) []waitfor.State {
	for _, m := range members {
		if proof := m.Monitor().Prove(); proof != nil {
			return proof
		}
	}
	return nil
}

func TestDeadlocksAreProvedAndExplained(t *testing.T) {
	const here = ` at monitor/deadlock_test.go:\d+`
	for name, c := range map[string]struct {
		ranks int
		main  func(w *mpi.Comm) error
		says  []string
	}{
		"another tag": {2, func(w *mpi.Comm) error {
			return errors.Join(mpi.Send(w, []int{1}, 1-w.Rank(), 8), recv(w, 1-w.Rank(), 7))
		}, []string{
			`cycle: 0 -> 1 -> 0`, `rank 1: Recv` + here + `, receiving from rank 0 with tag 7 on MPI_COMM_WORLD`,
			`rank 0 holds a message of 8 bytes from rank 1 with tag 8 on MPI_COMM_WORLD, but waits for tag 7`,
		}},
		"another communicator": {2, func(w *mpi.Comm) error {
			halo, err := w.Dup()
			if err != nil {
				return err
			}
			if halo.SetName("ha\x1blo"); w.Rank() == 0 {
				return mpi.Ssend(halo, []int{1}, 1, 3)
			}
			return second(mpi.Probe[int](w, mpi.AnySource, 3))
		}, []string{
			`rank 0: Ssend` + here + `, sending 8 bytes synchronously to rank 1 with tag 3 on "ha\\x1blo"`,
			`rank 1: Probe` + here + `, probing for a message from any rank with tag 3`, `but waits on MPI_COMM_WORLD`,
		}},
		"another receiver, which has left": {3, func(w *mpi.Comm) error {
			switch w.Rank() {
			case 0:
				return mpi.Send(w, []int{1}, 2, 5)
			case 1:
				return mpi.WaitAll(mpi.Irecv(w, []int{0}, 0, 5))
			}
			return nil
		}, []string{`rank 1: WaitAll` + here, `ranks 0, 2: Finalize`, `rank 0 sent a message with tag 5 on MPI_COMM_WORLD to rank 2, but rank 1 waits`}},
		"a rank misses a collective": {4, func(w *mpi.Comm) error {
			if w.Rank() == 2 {
				return recv(w, 3, 0)
			}
			return w.Barrier()
		}, []string{`: Barrier` + here + `, .* MPI_COMM_WORLD`, `rank 2: Recv`}},
		"large sends beside busy goroutines": {2, func(w *mpi.Comm) error {
			over := make(chan struct{})
			defer close(over)
			go sleeper(over)
			if err := w.Barrier(); err != nil {
				return err
			}
			return mpi.Send(w, make([]byte, 1<<20), 1-w.Rank(), 1)
		}, []string{`rank 1: Send` + here + `, sending 1048576 bytes to rank 0`}},
		"two goroutines": {2, func(w *mpi.Comm) error {
			var both sync.WaitGroup
			defer both.Wait()
			both.Go(func() { _ = recv(w, 1-w.Rank(), 1) })
			return recv(w, 1-w.Rank(), 2)
		}, []string{`rank 0: Recv.*tag 1`, `rank 0: Recv.*tag 2`}},
	} {
		for where, env := range environments {
			t.Run(name+"/"+where, func(t *testing.T) {
				members := env.start(t, c.ranks)
				defer background(members, c.main)()
				var picture string
				unsaid := func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(picture) }
				for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(c.says, unsaid); time.Sleep(time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatalf("want %q in:\n%s", c.says, picture)
					}
					if proof := anyProof(members); proof != nil {
						picture = waitfor.Explain(c.ranks, proof, nil) + members[0].Monitor().Describe().Text
					}
				}
			})
		}
	}
}

// In each of these, ranks 0 and 1 wait for each other for as long as the test holds something back.
func TestAWayOutIsNoDeadlock(t *testing.T) {
	for name, main := range map[string]func(w *mpi.Comm, held context.Context) error{
		"a wildcard": func(w *mpi.Comm, held context.Context) error {
			if w.Rank() == 2 {
				<-held.Done()
				return nil
			}
			return recv(w, mpi.AnySource, 0)
		},
		"a context": func(w *mpi.Comm, held context.Context) error {
			return second(mpi.RecvContext(held, w, []int{0}, w.Rank()%2^1, 0))
		},
		// Rank 0 passes on to rank 1 what the root has yet to send, though it is blocked in another call.
		"a collective in the background": func(w *mpi.Comm, held context.Context) error {
			if w.Rank() == 2 {
				<-held.Done()
			}
			broadcast := mpi.Ibcast(w, make([]byte, 8), 2)
			if w.Rank() == 0 {
				return errors.Join(recv(w, 1, 0), second(broadcast.Wait()))
			}
			return errors.Join(second(broadcast.Wait()), mpi.Send(w, []int{0}, 0, 0))
		},
	} {
		for where, env := range environments {
			t.Run(name+"/"+where, func(t *testing.T) {
				members := env.start(t, 3, "SLUICE_ALGORITHMS=bcast=pipeline")
				held, release := context.WithCancel(t.Context())
				defer background(members, func(w *mpi.Comm) error { return main(w, held) })()
				defer release()
				for _, m := range members[:2] {
					for state, _ := m.Monitor().State(); len(state.Calls) == 0; state, _ = m.Monitor().State() {
						time.Sleep(time.Millisecond)
					}
				}
				for range 10 {
					if proof := anyProof(members); proof != nil {
						t.Fatalf("a false alarm:\n%s", waitfor.Explain(3, proof, nil))
					}
				}
			})
		}
	}
}

func TestStatusShowsTheSendThatARankTests(t *testing.T) {
	members := environments["local"].start(t, 2)
	defer background(members, func(w *mpi.Comm) (err error) {
		for send := mpi.Isend(w, make([]byte, 1<<20), 1-w.Rank(), 3); err == nil; time.Sleep(time.Millisecond) {
			_, _, err = send.Test()
		}
		return err
	})()
	const want = "rank 0: testing in vain, sending 1048576 bytes to rank 1 with tag 3 on MPI_COMM_WORLD"
	for deadline, text := time.Now().Add(time.Minute), ""; !strings.Contains(text, want); text = members[0].Monitor().Describe().Text {
		if time.Now().After(deadline) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

func sleeper(until <-chan struct{}) { <-until }

func TestAFreeGoroutineIsNamed(t *testing.T) {
	members, over := environments["local"].start(t, 1), make(chan struct{})
	go sleeper(over)
	defer close(over)
	defer background(members, func(w *mpi.Comm) error { return recv(w, 0, 0) })()
	var proof []waitfor.State
	for ; proof == nil; time.Sleep(time.Millisecond) {
		proof = anyProof(members)
	}
	if !strings.Contains(proof[0].Free.Who, "sleeper") {
		t.Errorf("who is free: %v", proof[0].Free)
	}
}

// Proofs are tried without a pause, on programs that all end. Half of them rely on sends being buffered.
func TestNoProgramThatEndsIsProvedStuck(t *testing.T) {
	const ranks, programs = 3, 6
	for where, env := range environments {
		for _, budget := range []string{"SLUICE_BUDGET=512", "SLUICE_BUDGET=8MiB"} {
			t.Run(where+"/"+budget, func(t *testing.T) {
				members := env.start(t, ranks, budget)
				running, stop := context.WithCancel(t.Context())
				var provers sync.WaitGroup
				for _, m := range members {
					provers.Go(func() {
						for ; running.Err() == nil; time.Sleep(50 * time.Microsecond) {
							if proof := m.Monitor().Prove(); proof != nil {
								t.Errorf("a false alarm:\n%s", waitfor.Explain(ranks, proof, nil))
							}
						}
					})
				}
				err := inproc.Run(members, func(w *mpi.Comm) (err error) {
					for seed := uint64(0); seed < programs && err == nil; seed++ {
						err = conformance.RunProgram(w, seed, seed < programs/2)
					}
					return err
				})
				stop()
				if provers.Wait(); err != nil {
					t.Error(err)
				}
			})
		}
	}
}
