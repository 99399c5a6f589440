package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
)

// These say when a proof is tried, and when one that is not certain is worth acting on. No proof depends on them.
const (
	longWait             = 2 * time.Second
	soonAgain, lateAgain = 1500 * time.Millisecond, 3 * time.Second
	settled              = 4500 * time.Millisecond
	// A proof is given up after this long, since a rank that does not answer may not be part of the next.
	longestProof = time.Minute

	deadlockStatus = 1
)

type watchdog struct {
	endAt  time.Time
	ending bool
	warned []string // of these sets of calls
}

// EndAt has a deadlock end the job from that time on, even if some goroutine could yet break it.
func (m *Monitor) EndAt(deadline time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endAt = deadline
}

// watch is called while some call has been blocked for long.
func (m *Monitor) watch() (pause time.Duration) {
	if !m.enter() {
		return lateAgain
	}
	defer m.running.Done()
	own, err := m.State()
	if err != nil {
		return lateAgain
	}
	if len(own.Node.Needs) > 0 {
		if proof := m.Prove(); proof != nil {
			m.judge(proof)
		}
	}
	if youngest([]waitfor.State{own}) > 2*settled {
		return lateAgain
	}
	return soonAgain
}

// Prove is waitfor.Prove from this rank.
func (m *Monitor) Prove() []waitfor.State {
	ctx, cancel := context.WithTimeout(m.inJob, longestProof)
	defer cancel()
	return waitfor.Prove(m.rank, peers{m, ctx})
}

type peers struct {
	*Monitor
	ctx context.Context
}

func (p peers) Look(ranks []int32, last bool) ([]waitfor.State, bool) {
	if len(ranks) == 1 && ranks[0] == p.rank {
		own, err := p.look(last)
		return []waitfor.State{own}, err == nil
	}
	states, errs := callEach[waitfor.State](p.ctx, p.Monitor, ranks, lookCall, last)
	return states, errors.Join(errs...) == nil
}

func (p peers) Flush(ranks []int32) bool {
	done, _ := callEach[bool](p.ctx, p.Monitor, ranks, flushCall, waitfor.SetOf(ranks...))
	return !slices.Contains(done, false)
}

func (m *Monitor) flush(ranks waitfor.Set) bool {
	_, errs := callEach[int64](m.inJob, m, m.tracker.Contacts(ranks), clockCall, nil)
	return errors.Join(errs...) == nil
}

// look finds who is free before it takes the state. A thread that has ended by then has left its mark.
func (m *Monitor) look(last bool) (waitfor.State, error) {
	state, err := m.State()
	if last && err == nil {
		blocked := 0
		for _, call := range state.Calls {
			if !call.Background {
				blocked++
			}
		}
		free := m.free(blocked)
		state, err = m.State()
		state.Free = free
	}
	state.Host, state.PID = m.host, os.Getpid()
	return state, err
}

// youngest returns how long all of the ranks' calls have been blocked.
func youngest(ranks []waitfor.State) time.Duration {
	least := time.Hour
	for _, r := range ranks {
		for _, call := range r.Calls {
			least = min(least, time.Duration(call.Seconds*float64(time.Second)))
		}
	}
	return least
}

type verdict struct {
	Proof []waitfor.State
	// Doubt is why the job goes on, or empty if it ends.
	Doubt string
}

// judge decides what follows from a proof, and leaves it to rank 0 so that the job says it once.
func (m *Monitor) judge(proof []waitfor.State) {
	m.mu.Lock()
	overdue := !m.endAt.IsZero() && time.Now().After(m.endAt)
	m.mu.Unlock()
	freest := slices.MaxFunc(proof, func(a, b waitfor.State) int { return cmp.Compare(a.Free.Doubt, b.Free.Doubt) })
	v, policy, doubt := verdict{Proof: proof}, m.Engine.Settings().Deadlock, freest.Free.Doubt
	// In a test, timers are given the benefit of the doubt only for a while.
	if (doubt != callers.None || m.Engine.InProcess()) && youngest(proof) < settled {
		return
	}
	switch capped, _ := waitfor.Capped(proof); {
	case policy == "warn":
		v.Doubt = "The job goes on, because SLUICE_DEADLOCK=warn"
	case doubt == callers.None || policy == "end" || overdue:
	case doubt == callers.Formal || doubt == callers.Unseen && capped != nil:
		v.Doubt = fmt.Sprintf("The job goes on, because %s of rank %d could still send. SLUICE_DEADLOCK=end would end it", freest.Free.Who, freest.Rank)
	default:
		return // a correct program can look just so, for any length of time
	}
	ctx, cancel := context.WithTimeout(m.inJob, 3*m.patience())
	defer cancel()
	if err := m.call(ctx, 0, verdictCall, v, nil); errors.Is(err, context.DeadlineExceeded) && v.Doubt == "" {
		m.pronounce(v)
	}
}

func (m *Monitor) pronounce(v verdict) {
	var members []int32
	var sites []string
	for _, r := range v.Proof {
		members = append(members, r.Rank)
		for _, call := range r.Calls {
			sites = append(sites, call.Site.String())
		}
	}
	slices.Sort(sites)
	stuck := waitfor.SetOf(members...)
	headline := fmt.Sprintf("deadlock: %v wait for each other", stuck)
	if len(members) == 1 {
		headline = fmt.Sprintf("deadlock: %v waits for itself", stuck)
	}
	explain := func() string { return waitfor.Explain(m.Engine.Size(), v.Proof, m.survey(stuck)) }
	if v.Doubt != "" {
		if m.isNew(strings.Join(slices.Compact(sites), "\n")) {
			m.Warn(fmt.Sprintf("possible %s\n%s  %s", headline, explain(), v.Doubt))
		}
		return
	}
	m.mu.Lock()
	again := m.ending
	m.ending = true
	m.mu.Unlock()
	if again {
		return
	}
	picture := headline + "\n" + strings.TrimSuffix(explain(), "\n")
	if m.Engine.InProcess() {
		m.Abort(deadlockStatus, picture)
		return
	}
	// No launcher's reason has room for all of it.
	fmt.Fprintln(os.Stderr, "sluice:", picture)
	m.Abort(deadlockStatus, headline)
}

// isNew reports whether there has been no warning about the calls. A job gets only a few in all.
func (m *Monitor) isNew(calls string) bool {
	const most = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.warned) == most || slices.Contains(m.warned, calls) {
		return false
	}
	m.warned = append(m.warned, calls)
	return true
}
