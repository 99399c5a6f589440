package launch

import (
	"encoding/gob"
	"io"
	"os"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/record"
	"github.com/sluice-mpi/sluice/internal/diagnose/status"
)

// The launcher writes the report and the trace, so they lie on its host and outlive any rank. Ranks send their
// pieces over PMI, and an agent passes them on to the head.

func (s *Spec) records() bool { return s.Report != "" || s.Trace != "" }

// recorded runs a job, and finishes its report and trace however it ends. run gets the function that accepts their
// pieces, or nil if neither is written.
func recorded(spec *Spec, run func(take func(piece []byte)) error) error {
	if !spec.records() {
		return run(nil)
	}
	recorder, err := record.Open(spec.Report, spec.Trace)
	if err != nil {
		return &Failure{StatusUsage, err}
	}
	var failure string
	if err = run(recorder.Accept); err != nil {
		failure = err.Error()
	}
	self, _ := os.Executable() // without it the page lacks only its charts
	Warn(recorder.Close(failure, self)...)
	return err
}

// forwardPieces returns a function that sends pieces on to the head. A link that breaks ends the job.
func forwardPieces(source io.Writer) func(piece []byte) {
	var mu sync.Mutex
	pieces := gob.NewEncoder(source)
	return func(piece []byte) {
		mu.Lock()
		defer mu.Unlock()
		_ = pieces.Encode(piece)
	}
}

// gatherPieces takes an agent's pieces until its link ends.
func gatherPieces(source io.Reader, take func(piece []byte)) {
	var piece []byte
	for pieces := gob.NewDecoder(source); pieces.Decode(&piece) == nil; {
		take(piece)
	}
}

// afterLastPieces has the loop call action once the ranks, which are about to be ended, have sent what they have.
func (j *job) afterLastPieces(action func()) {
	if j.take == nil {
		action()
		return
	}
	patience := time.Second + min(time.Duration(len(j.ranks))*5*time.Millisecond, 3*time.Second)
	go func() {
		status.AskAll(status.Flush, patience)
		j.later <- action
	}()
}

// describe answers "sluice status" on the launcher's host, which may have no rank, by way of the first agent.
func (h *head) describe(q status.Question) []byte {
	if q != status.Describe {
		return nil
	}
	answer := make(chan []byte, 1)
	h.later <- func() {
		if !h.started || h.ending || h.remotes[0].done {
			answer <- nil
			return
		}
		h.statusWaiters = append(h.statusWaiters, answer)
		h.remotes[0].send(message{Kind: statusMessage})
	}
	return <-answer
}

func (h *head) described(text string) {
	for _, answer := range h.statusWaiters {
		answer <- []byte(text)
	}
	h.statusWaiters = nil
}

func (j *job) describe() {
	j.tellHead(message{Kind: statusMessage, Text: string(status.AskFirst(status.Describe))})
}
