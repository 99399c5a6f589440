// Package record writes a job's report and trace from the pieces that its ranks send. It runs in Sluice's
// launcher or, under any other, in rank 0, so only one host needs the files.
package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/diagnose/trace"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
)

// The first byte of a piece says what follows.
const (
	figuresPiece = 'F'
	eventsPiece  = 'E'
)

// Figures are all that a rank has counted so far. They replace the last that it sent.
type Figures struct {
	Job  report.Job
	Rank report.Rank
	// State is nil once the rank has reached Finalize.
	State *waitfor.State
}

// Piece encodes the figures.
func (f *Figures) Piece() []byte {
	data, _ := json.Marshal(f) // they hold nothing that JSON lacks
	return append([]byte{figuresPiece}, data...)
}

// Events encodes a batch of the trace.
func Events(b *trace.Batch) []byte { return append([]byte{eventsPiece}, b.Encode()...) }

// A Recorder keeps the files up to date as pieces come, so that a job which is killed still leaves them.
// It is safe from any goroutine.
type Recorder struct {
	page, data string // the paths of the report; either may be empty

	mu        sync.Mutex
	figures   map[int]*Figures
	due       *time.Timer
	took      time.Duration // to write the report
	traceFile *os.File
	trace     *trace.Writer
	err       error // the first
	closed    bool
}

// Open creates the files, so that a bad path is found before the job runs. Either path may be empty.
func Open(reportPath, tracePath string) (r *Recorder, err error) {
	r = &Recorder{figures: map[int]*Figures{}}
	if reportPath != "" {
		if r.page, r.data, err = reportPaths(reportPath); err != nil {
			return nil, fmt.Errorf("cannot write the report: %w", err)
		}
	}
	if absolute, _ := filepath.Abs(tracePath); tracePath != "" && (absolute == r.page || absolute == r.data) {
		return nil, fmt.Errorf("the report and the trace would both be written to %s; name one of them otherwise", tracePath)
	}
	if err := r.writeReport(""); err != nil {
		return nil, fmt.Errorf("cannot write the report: %w", err)
	}
	if tracePath != "" {
		if r.traceFile, err = os.Create(tracePath); err != nil {
			return nil, fmt.Errorf("cannot write the trace: %w", err)
		}
		if r.trace, err = trace.NewWriter(r.traceFile, trace.MostBytes); err != nil {
			return nil, fmt.Errorf("cannot write the trace: %w", errors.Join(err, r.traceFile.Close()))
		}
	}
	return r, nil
}

// Accept takes a piece. Close reports what went wrong.
func (r *Recorder) Accept(piece []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed || len(piece) == 0:
	case piece[0] == figuresPiece && r.data != "":
		var f Figures
		if r.note(json.Unmarshal(piece[1:], &f)) {
			r.figures[f.Rank.Rank] = &f
			r.schedule()
		}
	case piece[0] == eventsPiece && r.trace != nil && !r.trace.Full:
		if b, err := trace.Decode(piece[1:]); r.note(err) {
			r.note(r.trace.Write(b))
		}
	}
}

// note keeps the first error, and reports whether there was none.
func (r *Recorder) note(err error) bool {
	r.err = cmp.Or(r.err, err)
	return err == nil
}

// schedule has the report written once the other ranks' figures are likely to be in, using a small share of a core.
func (r *Recorder) schedule() {
	const gathering, share = 50 * time.Millisecond, 200
	if r.due != nil {
		return
	}
	r.due = time.AfterFunc(max(gathering, share*r.took), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.due = nil; !r.closed {
			start := time.Now()
			_ = r.writeReport("") // Close tries again
			r.took = time.Since(start)
		}
	})
}

func (r *Recorder) writeReport(failure string) error {
	if r.data == "" {
		return nil
	}
	var job report.Job
	var ranks []report.Rank
	var states []waitfor.State
	unfinished := false
	for i, rank := range slices.Sorted(maps.Keys(r.figures)) {
		f := r.figures[rank]
		if ranks = append(ranks, f.Rank); i == 0 {
			job = f.Job
		}
		if f.State != nil {
			states, unfinished = append(states, *f.State), true
		}
	}
	job.Finished, job.Failure = !unfinished && len(ranks) == job.Size && job.Size > 0, failure
	if unfinished {
		job.Picture = waitfor.Picture(job.Size, states)
	}
	return r.save(report.New(job, ranks))
}

// Close writes the report for the last time. failure is why the job failed, if it did, and command is the path
// of the sluice command, if there is one to draw the charts. It returns what the user should be told.
func (r *Recorder) Close(failure, command string) (warnings []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if r.closed = true; r.due != nil {
		r.due.Stop()
	}
	if r.note(r.writeReport(failure)) && r.page != "" && command != "" {
		r.note(r.draw(command))
	}
	if r.trace != nil {
		r.note(r.traceFile.Close())
		if r.trace.Full {
			warnings = append(warnings, fmt.Sprintf("the trace stops at its limit of %s; trace a shorter run", report.Bytes(trace.MostBytes)))
		} else if r.trace.Dropped > 0 {
			warnings = append(warnings, fmt.Sprintf("the trace lacks %d events, which came faster than they could be written; it marks the gaps", r.trace.Dropped))
		}
	}
	if r.err != nil {
		warnings = append(warnings, "the report or the trace is incomplete: "+r.err.Error())
	}
	return warnings
}
