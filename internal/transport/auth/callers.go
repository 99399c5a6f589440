package auth

import (
	"slices"
	"sync"
)

// Callers are the connections to a listener that have not proved themselves yet. A new one pushes out the oldest, so that
// strangers can neither use up the descriptors nor keep a rightful caller out. The methods are safe from any goroutine.
type Callers struct {
	mu      sync.Mutex
	waiting []*Caller // the oldest first
}

// A Caller is one such connection.
type Caller struct{ HangUp func() }

// Admit adds a caller, and hangs up on the oldest if that makes more than most.
func (c *Callers) Admit(caller *Caller, most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting = append(c.waiting, caller); len(c.waiting) > most {
		c.evict()
	}
}

// Evict hangs up on the oldest caller, and reports whether there was one.
func (c *Callers) Evict() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evict()
}

func (c *Callers) evict() bool {
	if len(c.waiting) == 0 {
		return false
	}
	c.waiting[0].HangUp()
	c.waiting = slices.Delete(c.waiting, 0, 1)
	return true
}

// Remove reports false for a caller that has been pushed out. That one must get no answer, even if its connection
// still works, or it would keep a connection that is about to end.
func (c *Callers) Remove(caller *Caller) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.waiting, caller)
	if i >= 0 {
		c.waiting = slices.Delete(c.waiting, i, i+1)
	}
	return i >= 0
}
