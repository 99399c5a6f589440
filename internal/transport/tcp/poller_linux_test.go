package tcp

import (
	"strings"
	"testing"
	"time"
)

// The kernel refuses past fs.epoll.max_user_watches.
func TestAConnectionThatCannotBePolledIsLost(t *testing.T) {
	for broken := range 2 {
		ranks := job(t, 2, nil)
		r := ranks[broken]
		r.mu.Lock()
		inner := r.poller.inner
		r.poller.inner = -1
		r.mu.Unlock()
		ranks[0].Open(1)
		select {
		case err := <-r.lost:
			if !strings.Contains(err.Error(), "cannot poll") {
				t.Error(err)
			}
		case <-time.After(time.Minute):
			t.Errorf("rank %d would wait for ever", broken)
		}
		r.mu.Lock()
		r.poller.inner = inner
		r.mu.Unlock()
	}
}
