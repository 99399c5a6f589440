// Package peer names the other ranks that a rank may talk to, and keeps state only for those that it has.
package peer

import (
	"slices"
	"sync"
)

// A Job tells apart sets of ranks that were started together.
type Job uint64

// A Name means the same rank in every process.
type Name struct {
	Job  Job
	Rank int32
}

// An ID stands for a Name within one process. For the ranks of its own job it is the rank, and the ranks of
// each job that it meets later get the next free range.
type ID = int32

// A Directory translates between names and IDs. Its size follows the number of jobs, not of ranks.
// It is safe from any goroutine, since a peer may connect at any time.
type Directory struct {
	mu   sync.Mutex
	jobs []span
}

type span struct {
	job        Job
	first, end ID
}

// NewDirectory returns one that knows the process's own job.
func NewDirectory(own Job, size int) *Directory {
	return &Directory{jobs: []span{{own, 0, ID(size)}}}
}

// Add gives IDs to the ranks of a job, unless they have some, and returns that of its rank 0.
func (d *Directory) Add(job Job, size int) ID {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.jobs, func(s span) bool { return s.job == job }); i >= 0 {
		return d.jobs[i].first
	}
	first := d.jobs[len(d.jobs)-1].end
	d.jobs = append(d.jobs, span{job, first, first + ID(size)})
	return first
}

// Size returns the number of ranks in all its jobs.
func (d *Directory) Size() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return int(d.jobs[len(d.jobs)-1].end)
}

// ID returns false for a name that is of no known job, or beyond its job's size.
func (d *Directory) ID(name Name) (ID, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.jobs {
		if s.job == name.Job && name.Rank >= 0 && name.Rank < s.end-s.first {
			return s.first + name.Rank, true
		}
	}
	return 0, false
}

// Name is the inverse of ID.
func (d *Directory) Name(id ID) Name {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.jobs[slices.IndexFunc(d.jobs, func(s span) bool { return id < s.end })]
	return Name{s.job, id - s.first}
}
