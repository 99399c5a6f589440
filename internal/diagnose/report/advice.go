package report

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
)

// Advice is one thing that would make a job faster.
type Advice struct {
	// Topic is late-rank, budget, cycle, eager-limit, chunk-size or spin.
	Topic    string `json:"topic"`
	Finding  string `json:"finding"`
	Evidence string `json:"evidence"`
	Remedy   string `json:"remedy"`
	// Set holds lines for the environment or a parameter file. It is empty if only the program can change.
	Set []string `json:"set"`
}

// Nothing is worth advice that takes less than this share of the job, or less than this many seconds of each rank's.
const notableShare, notableSeconds = 0.1, 0.02

// An adviser looks at a report with the job's settings and the defaults at hand.
type adviser struct {
	*Report
	given, usual params.Settings
}

func (r *Report) advise() []Advice {
	a := adviser{Report: r, given: params.Default(), usual: params.Default()}
	for _, d := range params.Declarations() {
		if text, ok := r.Settings[d.Name]; ok {
			_ = d.Set(&a.given, text) // it was spelt by the same declaration
		}
	}
	all := []Advice{}
	if len(r.Ranks) == 0 {
		return all
	}
	for _, rule := range []func() *Advice{a.cycle, a.budget, a.eagerLimit, a.chunkSize, a.spin, a.lateRank} {
		if advice := rule(); advice != nil {
			advice.Set = append([]string{}, advice.Set...)
			all = append(all, *advice)
		}
	}
	return all
}

func (a *adviser) notable(seconds float64) bool {
	return a.Share(seconds) >= notableShare/2 && Most(a.Report, func(k *Rank) float64 { return k.Waited }) >= notableShare*a.Seconds() &&
		seconds >= notableSeconds*float64(len(a.Ranks))/2
}

func (a *adviser) waited() float64 { return Sum(a.Report, func(k *Rank) float64 { return k.Waited }) }

func line(name string, bytes int) string { return name + "=" + params.FormatSize(bytes) }

func powerOfTwo(atLeast int) int { return 1 << bits.Len(uint(max(atLeast, 1)-1)) }

// lateRank looks for a few ranks that hardly wait while most do. Those that merely pass the delay on wait too.
// In a job that failed, the ranks that did not wait are those that died or hung.
func (a *adviser) lateRank() *Advice {
	byWait := slices.Clone(a.Ranks)
	slices.SortFunc(byWait, func(a, b Rank) int { return cmp.Compare(a.WaitedLong, b.WaitedLong) })
	typical := byWait[len(byWait)/2].WaitedLong
	if !a.Finished || typical < 2.5*notableShare*a.Seconds() || typical < 2.5*notableSeconds {
		return nil
	}
	count := slices.IndexFunc(byWait, func(k Rank) bool { return k.Waited > typical/3 })
	var late []int32
	for _, d := range a.Delays() {
		if slices.ContainsFunc(byWait[:max(count, 0)], func(k Rank) bool { return k.Rank == d.Rank }) {
			late = append(late, int32(d.Rank))
		}
	}
	if len(late) == 0 {
		return nil
	}
	who, verb := waitfor.SetOf(late...).String(), "is"
	if len(late) > 1 {
		verb = "are"
	}
	evidence := fmt.Sprintf("A typical rank waits %s of the job's %s, and %s at most %s.", Time(typical), Time(a.Seconds()), who, Time(byWait[count-1].Waited))
	if calls := a.Calls(); len(calls) > 0 {
		evidence += fmt.Sprintf(" Most of the waiting is in %v.", calls[0].Site)
	}
	return &Advice{
		Topic: "late-rank", Finding: fmt.Sprintf("R%s %s late, and the others wait.", who[1:], verb), Evidence: evidence,
		Remedy: "No setting helps. Spread that work more evenly, or see whether something else uses the same cores.",
	}
}

// budget does not blame the default for a receiver that is merely slower than its sender: there only the senders
// wait, and no budget would be enough.
func (a *adviser) budget() *Advice {
	stalled := Sum(a.Report, func(k *Rank) float64 { return k.WaitedForCredit })
	otherwise := Sum(a.Report, func(k *Rank) float64 { return max(0, k.WaitedLong-k.WaitedForCredit) })
	if !a.notable(stalled) || a.given.Budget >= a.usual.Budget && !a.notable(otherwise) {
		return nil
	}
	const most = 4 * params.GiB
	budget := min(max(a.usual.Budget, 4*a.given.Budget), most)
	if budget == a.given.Budget {
		return nil
	}
	return &Advice{
		Topic: "budget", Finding: "The budget is too small, so senders wait for their receivers to make room.",
		Evidence: fmt.Sprintf("%d of %d sends lacked credit, and ranks waited %s of their time for it. The budget is %s.",
			Sum(a.Report, func(k *Rank) int64 { return k.Starved }), a.Traffic().Messages, Percent(a.Share(stalled)), Bytes(int64(a.given.Budget))),
		Remedy: "Raise it. A rank uses only as much of it as it holds.", Set: []string{line("SLUICE_BUDGET", budget)},
	}
}

func (a *adviser) cycle() *Advice {
	stretched := Most(a.Report, func(k *Rank) int64 {
		if k.Guessed {
			return 0
		}
		return k.PeakStretched
	})
	if stretched == 0 {
		return nil
	}
	return &Advice{
		Topic: "cycle", Finding: "Ranks send to each other before they receive, and go on only because Sluice finds the cycle and copies the messages.",
		Evidence: fmt.Sprintf("A rank kept up to %s of copies beyond its budget.", Bytes(stretched)),
		Remedy:   "Post the receives first, or use Sendrecv or Isend.",
	}
}

// eagerLimit finds short messages that a lowered limit makes wait, or longer ones for whose receivers Send waits
// although those have time to spare themselves.
func (a *adviser) eagerLimit() *Advice {
	const longest = 128 * params.KiB
	limit := a.Ranks[0].EagerLimit
	var short, blocking, upTo int64
	var blocked float64
	for _, s := range a.Sizes() {
		if s.UpTo <= int64(a.usual.EagerLimit) {
			short += s.Rendezvous
		}
		if s.UpTo <= longest && s.Blocked > 0 {
			blocking, blocked, upTo = blocking+s.Rendezvous, blocked+s.Blocked, s.UpTo
		}
	}
	advice := &Advice{Topic: "eager-limit", Finding: "The eager limit is too low, so sends wait for their receives."}
	all, long := a.Traffic().Messages, Sum(a.Report, func(k *Rank) float64 { return k.WaitedLong })
	switch {
	case a.notable(blocked) && a.notable(long-blocked) && upTo > int64(limit):
		advice.Evidence = fmt.Sprintf("Send waited %s of the ranks' time for the receivers of %d messages of up to %s. The limit is %s.",
			Percent(a.Share(blocked)), blocking, Bytes(upTo), Bytes(int64(limit)))
		advice.Remedy = "Raise it, or use Isend and wait later."
	case 4*short >= all && short > 0 && a.notable(a.waited()):
		advice.Evidence = fmt.Sprintf("%d of %d messages are of at most %s and yet took a round trip, since the limit is %s. Ranks waited %s of their time.",
			short, all, Bytes(int64(a.usual.EagerLimit)), Bytes(int64(limit)), Percent(a.Share(a.waited())))
		advice.Remedy, upTo = "Put it back.", 0
	default:
		return nil
	}
	wanted := max(int(upTo), a.usual.EagerLimit)
	if a.given.EagerLimit < wanted {
		advice.Set = append(advice.Set, line("SLUICE_EAGER_LIMIT", wanted))
	}
	// A message may take half of a ring.
	ring := powerOfTwo(2 * wanted)
	if a.given.InboxSize < ring {
		advice.Set = append(advice.Set, line("SLUICE_INBOX_SIZE", max(ring, a.usual.InboxSize)))
	}
	if a.given.LaneSize < ring {
		advice.Set = append(advice.Set, line("SLUICE_LANE_SIZE", max(ring, a.usual.LaneSize)))
	}
	return advice
}

func (a *adviser) chunkSize() *Advice {
	const smallest, manyPieces = 16 * params.KiB, 16
	var cut int64
	for _, s := range a.Sizes() {
		if s.Rendezvous > 0 && s.UpTo > manyPieces*int64(a.given.ChunkSize) {
			cut += s.Bytes
		}
	}
	transfer := Sum(a.Report, func(k *Rank) float64 { return k.Transfer - k.Hidden })
	if a.given.ChunkSize >= smallest || 2*cut <= a.Traffic().Bytes || !a.notable(transfer) {
		return nil
	}
	return &Advice{
		Topic: "chunk-size", Finding: "Long messages are copied in too many pieces.",
		Evidence: fmt.Sprintf("%s went in pieces of %s, and ranks waited %s of their time for transfers.",
			Bytes(cut), Bytes(int64(a.given.ChunkSize)), Percent(a.Share(transfer))),
		Remedy: "Put the size of a piece back.", Set: []string{line("SLUICE_CHUNK_SIZE", a.usual.ChunkSize)},
	}
}

func (a *adviser) spin() *Advice {
	const wakeUp = 10e-6
	naps := Sum(a.Report, func(k *Rank) int64 { return k.Naps })
	crowded := Most(a.Report, func(k *Rank) float64 { return k.Crowding }) > 1
	if a.given.Spin >= LongWait || crowded || !a.notable(float64(naps)*wakeUp) {
		return nil
	}
	return &Advice{
		Topic: "spin", Finding: "Ranks go to sleep just before their messages come, and then have to be woken.",
		Evidence: fmt.Sprintf("They slept in %d waits that each ended within %s, though every rank has a core.", naps, Time(LongWait.Seconds())),
		Remedy:   "Let them poll for longer.", Set: []string{fmt.Sprint("SLUICE_SPIN=", a.usual.Spin)},
	}
}
