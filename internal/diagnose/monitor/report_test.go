package monitor_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/mpi"
)

func (e environment) report(t *testing.T, ranks int, main func(w *mpi.Comm) error, lines ...string) (*report.Report, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.json")
	failure := inproc.Run(e.start(t, ranks, append(lines, "SLUICE_REPORT="+path)...), main)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := report.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return r, failure
}

func TestTheReportCountsWhatWasSent(t *testing.T) {
	const ranks, long = 3, 100_000
	for where, env := range environments {
		t.Run(where, func(t *testing.T) {
			r, err := env.report(t, ranks, func(w *mpi.Comm) error {
				ring, err := w.Dup()
				if err != nil {
					return err
				}
				ring.SetName("ring")
				next, previous := (w.Rank()+1)%ranks, (w.Rank()+ranks-1)%ranks
				var requests []mpi.Request
				for range 4 {
					requests = append(requests, mpi.Isend(ring, make([]byte, long), next, 0))
				}
				err = second(mpi.Sendrecv(ring, make([]byte, 3), next, 1, make([]byte, 3), previous, 1))
				for range 4 {
					requests = append(requests, mpi.Irecv(ring, make([]byte, long), previous, 0))
				}
				return errors.Join(err, mpi.WaitAll(requests...), ring.Free())
			})
			if err != nil || !r.Finished || len(r.Ranks) != ranks {
				t.Fatalf("%v\n%s", err, r.Summary())
			}
			if got, want := r.Comms()[0], (report.Comm{Name: `"ring"`, Traffic: report.Traffic{Messages: 5 * ranks, Bytes: (4*long + 3) * ranks}}); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
			for _, k := range r.Ranks {
				next := slices.IndexFunc(k.Peers, func(p report.Peer) bool { return p.Rank == (k.Rank+1)%ranks })
				if k.Peers[next].Bytes/long != 4 || k.Sizes[len(k.Sizes)-1] != (report.Size{UpTo: 1 << 17, Traffic: report.Traffic{Messages: 4, Bytes: 4 * long}, Rendezvous: 4}) {
					t.Errorf("rank %d has peers %v and sizes %v", k.Rank, k.Peers, k.Sizes)
				}
				// The receiver waits for the short message first, so that is the fifth unfinished.
				if len(k.Outstanding) != 4 || k.Outstanding[3] != 1 || k.Transfer <= 0 || k.Hidden > k.Transfer || k.PeakMemory() == 0 {
					t.Errorf("rank %d: %+v", k.Rank, k)
				}
			}
		})
	}
}

func TestAJobThatAbortsLeavesItsReport(t *testing.T) {
	for where, env := range environments {
		r, err := env.report(t, 2, func(w *mpi.Comm) error {
			if w.Rank() == 0 {
				return errors.Join(mpi.Send(w, []int{1}, 1, 0), recv(w, 1, 0))
			}
			return errors.Join(recv(w, 0, 0), errors.New("out of luck"))
		})
		if err == nil || r.Finished || !strings.Contains(r.Failure, "rank 1 ended it: out of luck") || r.Traffic().Messages != 1 || len(r.Ranks) != 2 {
			t.Errorf("%s: %v\n%s", where, err, r.Summary())
		}
	}
}

// A program takes how long a piece of its work lasts.
type program func(w *mpi.Comm, work time.Duration) error

// pipeline has rank 0 send and then work, and rank 1 work and then receive. They work at once only if the sends need not wait.
func pipeline(messages, bytes int) program {
	return func(w *mpi.Comm, work time.Duration) (err error) {
		time.Sleep(work * time.Duration(w.Rank()))
		for i, buf := 0, make([]byte, bytes); i < messages && err == nil; i++ {
			if w.Rank() == 0 {
				err = mpi.Send(w, buf, 1, 0)
			} else {
				err = second(mpi.Recv(w, buf, 0, 0))
			}
		}
		time.Sleep(work * time.Duration(1-w.Rank()))
		return errors.Join(err, w.Barrier())
	}
}

// steps works and then meets, along a chain of neighbours or all at once. One rank may have four times the work.
func steps(late int, chain bool) program {
	return func(w *mpi.Comm, work time.Duration) (err error) {
		if w.Rank() == late {
			work *= 4
		}
		for range 4 {
			if time.Sleep(work / 4); chain {
				err = errors.Join(err, second(mpi.SendrecvReplace(w, []int{0}, (w.Rank()+1)%w.Size(), 0, (w.Rank()+w.Size()-1)%w.Size(), 0)))
			} else {
				err = errors.Join(err, mpi.Allreduce(w, []int{1}, []int{0}, mpi.Sum))
			}
		}
		return err
	}
}

// advised returns the first report whose advice is on just these topics. Advice is about time, so on a busy
// machine the work is made longer until it outweighs the noise.
func advised(t *testing.T, ranks int, p program, lines []string, topics ...string) (r *report.Report) {
	t.Helper()
	for work := 50 * time.Millisecond; work < 10*time.Second; work *= 3 {
		var err error
		if r, err = environments["local"].report(t, ranks, func(w *mpi.Comm) error { return p(w, work) }, lines...); err != nil {
			t.Fatal(err)
		}
		if slices.EqualFunc(r.Advice, topics, func(a report.Advice, topic string) bool { return a.Topic == topic }) {
			return r
		}
	}
	t.Fatalf("want advice on %q in:\n%s", topics, r.Summary())
	return nil
}

func TestAdviceFindsALateRank(t *testing.T) {
	t.Parallel()
	for _, chain := range []bool{false, true} {
		r := advised(t, 4, steps(2, chain), nil, "late-rank")
		if !strings.HasPrefix(r.Advice[0].Finding, "Rank 2 is late") || !chain && (r.Delays()[0].Rank != 2 || r.Calls()[0].Name != "Allreduce") {
			t.Error(r.Summary())
		}
		if r = advised(t, 4, steps(-1, chain), nil); !strings.Contains(r.Summary(), "nothing that was measured calls for a change") {
			t.Error(r.Summary())
		}
	}
}

func TestFollowingTheAdviceEndsTheWaits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		program
		fault []string
		topic string
	}{
		{pipeline(20, 1000), []string{"SLUICE_BUDGET=8KiB"}, "budget"},
		{pipeline(1, 4000), []string{"SLUICE_EAGER_LIMIT=64"}, "eager-limit"},
		{pipeline(1, 60_000), nil, "eager-limit"},
	} {
		before := advised(t, 2, c.program, c.fault, c.topic)
		after := advised(t, 2, c.program, slices.Concat(c.fault, before.Advice[0].Set))
		heldUp := func(r *report.Report) (sends int64) {
			for _, s := range r.Sizes() {
				sends += s.Rendezvous
			}
			return sends + r.Ranks[0].Starved
		}
		if heldUp(before) == 0 || heldUp(after) != 0 {
			t.Errorf("%d sends were held up before %q, and %d after", heldUp(before), before.Advice[0].Set, heldUp(after))
		}
	}
}

func TestAnAlltoallShowsWhateverItsAlgorithm(t *testing.T) {
	const ranks, block = 3, 100
	for _, algorithm := range []string{"pairwise", "shared"} {
		r, err := environments["local"].report(t, ranks, func(w *mpi.Comm) error {
			in, out := make([]byte, ranks*block), make([]byte, ranks*block)
			return errors.Join(mpi.Alltoall(w, in, out), second(mpi.Ialltoall(w, in, out).Wait()))
		}, "SLUICE_ALGORITHMS=alltoall="+algorithm)
		if want := (report.Traffic{Messages: 2 * ranks * (ranks - 1), Bytes: 2 * ranks * (ranks - 1) * block}); err != nil || r.Traffic() != want {
			t.Errorf("%s: %v, %v", algorithm, r.Traffic(), err)
		}
	}
}
