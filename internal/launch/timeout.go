package launch

import (
	"encoding/json"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/diagnose/status"
)

// A job that polls, or has threads that could still send, is never taken for deadlocked. So a timeout shows what its ranks wait for.

func timedOut(timeout time.Duration) *Failure {
	return failf(StatusTimeout, "the job ran past its timeout of %v", timeout)
}

func (j *job) expire() {
	j.fail(timedOut(j.timeout))
	go showStatus(status.AskFirst, j.output, j.later, func() { j.interrupt(unix.SIGTERM) })
}

func (h *head) expire() {
	failure := timedOut(h.plan.Spec.Timeout)
	h.fail(failure)
	go showStatus(h.describe, h.output, h.later, func() { h.interrupt(failure, unix.SIGTERM) })
}

// showStatus has a loop show the job's answer, if that comes soon, and then end the job.
func showStatus(ask func(status.Question) []byte, out *output, loop chan<- func(), end func()) {
	const patience = 3 * time.Second // a small job gives up on its silent ranks after 2 s
	answer := make(chan []byte, 1)
	go func() { answer <- ask(status.Describe) }()
	var job status.Job
	select {
	case text := <-answer:
		_ = json.Unmarshal(text, &job) // a program that has not started MPI gives none
	case <-time.After(patience):
	}
	loop <- func() {
		if job.Text != "" {
			out.say("sluice: at the timeout: " + job.Text)
		}
		end()
	}
}
