package progress

import (
	"errors"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

func TestTrimmingPausesWhileNothingHappens(t *testing.T) {
	c, s := new(Core), params.Default()
	c.Init(Config{Size: 1, Hosts: []int{0}, Settings: s, Crowding: 1, InProcess: true})
	segment := shm.Heap(shm.Config{Ranks: 1, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize})
	c.Connect(router.New(segment.Open(0, shm.Options{Grew: c.Grew})))
	c.Lock()
	defer c.FailAndUnlock(errors.New("the test is over"))
	c.trimAlarm.Stop() // the test rings it
	settle := func() {
		for trims := 0; c.trimDue; trims++ {
			c.Unlock()
			c.trim()
			if c.Lock(); trims > 10 {
				t.Fatal("an idle rank keeps trimming")
			}
		}
	}
	requests := make([]request.Handle, 5000)
	for i := range requests {
		requests[i], _ = c.Requests.New(request.Send, request.Finished)
	}
	settle()
	held := c.Memory.InUse
	for _, q := range requests {
		c.Requests.Release(q.Index(), c.Requests.Lookup(q))
	}
	c.Leave()
	if c.Lock(); !c.trimDue {
		t.Fatal("trimming does not resume when requests are freed")
	}
	if settle(); c.Memory.InUse >= held/2 {
		t.Errorf("%d of %d bytes stay", c.Memory.InUse, held)
	}
}
