// Package status lets the owner of a running job put questions to it. A rank or a launcher listens on an abstract
// Unix socket, which leaves no file behind, and each end checks that the other is of the same user.
package status

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"time"
)

// A Question is what is asked.
type Question byte

// The questions.
const (
	// Describe is answered with a Job, or with nothing outside Init and Finalize.
	Describe Question = 'D'
	// Flush is answered once the rank has sent the launcher its figures and events.
	Flush Question = 'F'
)

// Patience is how long an answer may take. A job gives up on its silent ranks well before.
const Patience = 15 * time.Second

// A Job is a description, in words so that any version of the command can show it.
type Job struct {
	Text string
	// Processes are the ranks that answered. If there is none, the job is there but did not answer in time.
	Processes []Process
}

// A Process is a rank's.
type Process struct {
	Host string
	PID  int
}

// Jobs describes this user's jobs that have a rank or their launcher on this host. If ancestor is not zero, it
// asks only that process and its descendants. The silent processes have a job that did not answer in time.
func Jobs(ancestor int) (jobs []Job, silent []int, err error) {
	listeners, err := find(ancestor)
	host, _ := os.Hostname()
	described := func(p Process) bool {
		return slices.ContainsFunc(jobs, func(j Job) bool { return slices.Contains(j.Processes, p) })
	}
	for _, l := range listeners {
		if described(Process{host, l.pid}) {
			continue
		}
		var job Job
		answer, err := l.ask(Describe, Patience)
		switch answered := err == nil && json.Unmarshal(answer, &job) == nil; {
		case errors.Is(err, os.ErrDeadlineExceeded), answered && len(job.Processes) == 0:
			silent = append(silent, l.pid)
		case answered && !described(job.Processes[0]):
			jobs = append(jobs, job)
		}
	}
	return jobs, slices.DeleteFunc(silent, func(pid int) bool { return described(Process{host, pid}) }), err
}

// AskFirst returns the answer of the first of this process's descendants that gives one.
func AskFirst(q Question) []byte {
	listeners, _ := find(os.Getpid())
	for _, l := range listeners {
		if l.pid != os.Getpid() {
			if answer, err := l.ask(q, Patience); err == nil && len(answer) > 0 {
				return answer
			}
		}
	}
	return nil
}

// AskAll asks all of this process's descendants at once, and returns when they have answered or the time is up.
func AskAll(q Question, patience time.Duration) {
	listeners, _ := find(os.Getpid())
	var asking sync.WaitGroup
	for _, l := range listeners {
		if l.pid != os.Getpid() {
			asking.Go(func() { _, _ = l.ask(q, patience) })
		}
	}
	asking.Wait()
}

type listener struct {
	name string
	pid  int
}
