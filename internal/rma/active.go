package rma

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/comm"
)

// Fence completes every member's operations since the previous fence. last is MPI_MODE_NOSUCCEED: no epoch follows.
func (w *Window) Fence(last bool) error {
	w.mu.Lock()
	err := w.checkInactive("Fence")
	w.mu.Unlock()
	if err != nil {
		return err
	}
	w.fenced.Store(true)
	w.memoryBarrier()
	if flushErr := w.flushAll(flushFrame); flushErr == nil {
		err = w.barrier()
	} else {
		err = goruntime.NewError(func() error { return cmp.Or(flushErr, w.barrier()) })
	}
	if last {
		w.fenced.Store(false)
		w.fence.Store(noFence)
	} else {
		w.fence.Store(idleFence)
	}
	return err
}

// A groupEpoch is an epoch of Post or Start. Programs use one group again and again, so its ranks outlast the epoch.
type groupEpoch struct {
	open  bool
	group *comm.Group
	ranks []int // of the group's members, in the window
}

// begin opens an epoch that is closed. It needs mu.
func (w *Window) begin(e *groupEpoch, group *comm.Group) error {
	if e.group != group {
		if err := goruntime.NewError(func() error { return w.translate(e, group) }); err != nil {
			return err
		}
	}
	e.open = true
	return nil
}

func (w *Window) translate(e *groupEpoch, group *comm.Group) error {
	ranks := make([]int, group.Size())
	for i := range ranks {
		ranks[i] = i
	}
	ranks, err := group.Translate(ranks, w.group)
	if i := slices.Index(ranks, comm.Undefined); i >= 0 {
		return fault.New(fault.Group, "member %d of the group is not in the window's", i)
	}
	if err == nil {
		e.group, e.ranks = group, ranks
	}
	return err
}

// Post lets the origins access this rank's part, until Wait.
func (w *Window) Post(origins *comm.Group) error {
	w.mu.Lock()
	err := w.usable()
	if err == nil && w.posted.open {
		err = w.errEpoch("Post", "an epoch of Post is open; call Wait first")
	}
	if err == nil {
		err = w.begin(&w.posted, origins)
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	ranks := w.posted.ranks
	w.completes += uint64(len(ranks))
	w.mu.Unlock()
	for _, rank := range ranks {
		t := &w.targets[rank]
		if t.exposed.Store(true); t.sync != nil {
			w.posts(w.own(), t).Add(1)
			w.engine.Wake(w.jobRank(rank))
		} else if _, err := w.submit(rank, false, &transfer{kind: postFrame}); err != nil {
			return err
		}
	}
	return nil
}

// Start opens an epoch on the targets, once each has posted. With noCheck the program says that they have.
func (w *Window) Start(targets *comm.Group, noCheck bool) error {
	w.mu.Lock()
	err := w.checkNoAccess("Start")
	if err == nil {
		err = w.leaveFence("Start")
	}
	if err == nil {
		err = w.begin(&w.started, targets)
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	ranks := w.started.ranks
	w.barsLock.Store(true)
	w.mu.Unlock()
	for _, rank := range ranks {
		t := &w.targets[rank]
		if t.starts++; !noCheck {
			if err := w.awaitPost(rank); err != nil {
				return err
			}
		}
		cacheline.Release(&t.epoch, uint32(startEpoch))
	}
	return nil
}

func (w *Window) awaitPost(rank int) error {
	t, blame := &w.targets[rank], w.group.Members()[rank:rank+1]
	if t.sync != nil {
		return w.await(w.posts(t, w.own()), t.starts, blame)
	}
	if err := w.dispatcher.port.Enter(); err != nil {
		return err
	}
	ch := w.channelTo(rank)
	w.dispatcher.port.Leave(false)
	return w.await(&ch.posts, t.starts, blame)
}

// Complete ends the epoch of Start, and completes its operations.
func (w *Window) Complete() error {
	w.mu.Lock()
	open, ranks := w.started.open, w.started.ranks
	w.mu.Unlock()
	if !open {
		return w.errUnopened("Complete", "no epoch of Start is open")
	}
	w.memoryBarrier()
	var err error
	for i := 0; i < len(ranks) && err == nil; i++ {
		err = w.startComplete(ranks[i])
	}
	for _, rank := range ranks {
		cacheline.Release(&w.targets[rank].epoch, uint32(noEpoch))
		err = w.awaitSyncsAfter(rank, err)
	}
	w.mu.Lock()
	w.started.open = false
	w.barsLock.Store(false)
	w.mu.Unlock()
	return err
}

func (w *Window) startComplete(rank int) error {
	t := &w.targets[rank]
	if t.sync == nil {
		return w.startSync(rank, completeFrame, noEpoch)
	}
	sent, err := w.startFlush(rank, completeFrame)
	if !sent {
		t.sync.completes.Add(1)
		w.engine.Wake(w.jobRank(rank))
	}
	return err
}

// Wait ends the epoch of Post, once each origin has called Complete.
func (w *Window) Wait() error {
	origins, completes, err := w.exposure("Wait")
	if err != nil {
		return err
	}
	if err := w.await(&w.own().sync.completes, completes, origins.Members()); err != nil {
		return err
	}
	w.endExposure()
	return nil
}

// Test is Wait that does not block. It reports whether the epoch has ended.
func (w *Window) Test() (bool, error) {
	_, completes, err := w.exposure("Test")
	if err != nil {
		return false, err
	}
	word := &w.own().sync.completes
	if word.Load() < completes {
		if err := w.engine.Poll(); err != nil || word.Load() < completes {
			return false, err
		}
	}
	w.endExposure()
	return true, nil
}

// exposure returns the origins of the open epoch of Post, and the count of calls of Complete that ends it.
func (w *Window) exposure(call string) (origins *comm.Group, completes uint64, err error) {
	w.mu.Lock()
	if origins, completes = w.posted.group, w.completes; !w.posted.open {
		err = w.errUnopened(call, "no epoch of Post is open")
	}
	w.mu.Unlock()
	return origins, completes, err
}

func (w *Window) endExposure() {
	w.mu.Lock()
	for _, rank := range w.posted.ranks {
		w.targets[rank].exposed.Store(false)
	}
	w.posted.open = false
	w.mu.Unlock()
}
