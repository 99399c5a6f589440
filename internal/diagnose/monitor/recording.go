package monitor

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/observe"
	"github.com/sluice-mpi/sluice/internal/diagnose/record"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// Each rank sends its figures and events now and then, so that most of them outlive a crash, and again when the
// job finishes or is about to be ended.
type recording struct {
	report, trace bool
	files         *record.Recorder // at rank 0, unless the launcher has them
	failure       sync.Once

	sending sync.Mutex // covers what follows
	over    bool
	memory  memoryLog
	skew    *int64 // of rank 0's clock against this one's
}

// An occasion is why pieces are sent.
type occasion uint8

const (
	routine occasion = iota
	failing
	finished
)

// eventRoom returns how many events a rank keeps: 4 MiB of them, or less so that a whole job's fit one recorder.
func eventRoom(size int) int { return min(max(1<<21/size, 1<<12), 1<<17) }

func (m *Monitor) startRecording() (err error) {
	e, s := m.Engine, m.Engine.Settings()
	if s.Report == "" && s.Trace == "" {
		m.openChannel()
		return nil
	}
	r := &recording{report: s.Report != "", trace: s.Trace != "", memory: memoryLog{start: time.Now()}}
	if m.Launcher == nil && m.rank == 0 {
		if r.files, err = record.Open(s.Report, s.Trace); err != nil {
			return fault.New(fault.Setting, "%w", err)
		}
	}
	m.recording = r
	var fills <-chan struct{}
	if r.trace {
		m.observer = observe.Start(e, m.tracker, eventRoom(e.Size()))
		fills = m.observer.TimelineFills()
	} else {
		m.observer = observe.Start(e, m.tracker, 0)
	}
	m.sampleMemory()
	m.openChannel()
	m.spawn(func() { m.keepSending(fills) })
	return nil
}

// keepSending slows down as the job goes on, and the more so the more ranks share a core or the recorder.
func (m *Monitor) keepSending(fills <-chan struct{}) {
	crowding := time.Duration(max(1, m.Engine.Crowding()))
	slowest := max(time.Second, time.Duration(m.Engine.Size())*20*time.Millisecond)
	pause := slowest / 4
	sending, sampling := time.NewTimer(pause), time.NewTimer(firstSampling*crowding)
	for {
		select {
		case <-m.inJob.Done():
			return
		case <-fills:
			m.recording.sending.Lock()
			m.sendEvents(m.inJob, routine)
			m.recording.sending.Unlock()
		case <-sending.C:
			m.send(m.inJob, routine)
			pause = min(2*pause, slowest)
			sending.Reset(pause)
		case <-sampling.C:
			m.recording.sending.Lock()
			sampling.Reset(m.sampleMemory() * crowding)
			m.recording.sending.Unlock()
		}
	}
}

func (m *Monitor) send(ctx context.Context, why occasion) {
	r := m.recording
	r.sending.Lock()
	defer r.sending.Unlock()
	if r.report && !r.over {
		m.sendFigures(ctx, why)
	}
	m.sendEvents(ctx, why)
	r.over = r.over || why != routine
}

func (m *Monitor) sendFigures(ctx context.Context, why occasion) {
	m.sampleMemory()
	tally, err := m.observer.Tally()
	if err != nil {
		return
	}
	tally.Host, tally.Memory = m.host, m.recording.memory.samples
	f := record.Figures{Rank: tally, Job: report.Job{Program: program(), Size: m.Engine.Size(), Settings: changed(m.Engine.Settings())}}
	if why != finished {
		state, err := m.State()
		if err != nil {
			return
		}
		f.State = &state
	}
	m.deliver(ctx, f.Piece())
}

// changed spells the settings that differ from their defaults, and bear on the job.
func changed(s *params.Settings) map[string]string {
	usual, spelt := params.Default(), map[string]string{}
	usual.Report, usual.Trace, usual.Paramfile, usual.BudgetMax = s.Report, s.Trace, s.Paramfile, s.BudgetMax
	for _, d := range params.Declarations() {
		if d.Value(s) != d.Value(&usual) {
			spelt[d.Name] = d.Spell(s)
		}
	}
	return spelt
}

func (m *Monitor) sendEvents(ctx context.Context, why occasion) {
	r := m.recording
	if !r.trace || r.over {
		return
	}
	if r.skew == nil {
		r.skew = new(m.measureSkew(ctx))
	}
	if b, err := m.observer.Timeline(why != routine); err == nil && (len(b.Events) > 0 || why != routine) {
		b.Host, b.Epoch = m.host, b.Epoch+*r.skew
		m.deliver(ctx, record.Events(b))
	}
}

// measureSkew returns the least correction that puts rank 0's reading of its clock inside each of some round trips.
// Clocks that are in step, as on one host, are thereby left alone.
func (m *Monitor) measureSkew(ctx context.Context) (skew int64) {
	const trips = 8
	if m.Engine.Host(0) == m.Engine.Host(m.Engine.Rank()) {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience()/4)
	defer cancel()
	for range trips {
		var theirs int64
		before := m.observer.Clock()
		if m.call(ctx, 0, clockCall, nil, &theirs) != nil {
			break
		}
		skew = min(max(skew, theirs-m.observer.Clock()), theirs-before)
	}
	return skew
}

// deliver fails only as the job ends, and the report then says what it lacks.
func (m *Monitor) deliver(ctx context.Context, piece []byte) {
	switch {
	case m.Launcher != nil:
		_ = m.Launcher(piece)
	case m.recording.files != nil:
		m.recording.files.Accept(piece)
	default:
		_ = m.call(ctx, 0, pieceCall, piece, nil)
	}
}

// Fail saves what it can of the report and the trace before the rank ends the job. It takes a few seconds at most,
// even when the caller holds the engine's lock.
func (m *Monitor) Fail(reason string) {
	if m == nil || m.recording == nil {
		return
	}
	reason = fmt.Sprintf("rank %d ended it: %s", m.rank, reason)
	ctx, cancel := context.WithTimeout(m.alive, 2*m.patience())
	defer cancel()
	m.spawn(func() {
		defer cancel()
		switch {
		case m.Launcher != nil:
			m.send(ctx, failing) // and the launcher asks the other ranks
		case m.rank == 0:
			m.recordFailure(reason)
		default:
			_ = m.call(ctx, 0, failCall, reason, nil)
		}
	})
	<-ctx.Done()
}

func (m *Monitor) recordFailure(reason string) {
	if m.recording == nil {
		return
	}
	m.recording.failure.Do(func() {
		ctx, cancel := context.WithTimeout(m.inJob, m.patience())
		defer cancel()
		callEach[any](ctx, m, m.everyone(), sendCall, nil)
		m.closeFiles(reason)
	})
}

func (m *Monitor) closeFiles(failure string) {
	if m.recording == nil || m.recording.files == nil {
		return
	}
	command, _ := exec.LookPath("sluice")
	for _, text := range m.recording.files.Close(failure, command) {
		m.Warn(text)
	}
}
