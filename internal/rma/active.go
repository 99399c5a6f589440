package rma

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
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
	err = cmp.Or(w.flushAll(flushFrame), w.barrier())
	if last {
		w.fenced.Store(false)
		w.fence.Store(noFence)
	} else {
		w.fence.Store(idleFence)
	}
	return err
}

// ranksOf returns the rank in the window of each member of a group. For an empty group that is empty, but not nil.
func (w *Window) ranksOf(group *comm.Group) ([]int, error) {
	ranks := make([]int, group.Size())
	for i := range ranks {
		ranks[i] = i
	}
	found, err := group.Translate(ranks, w.group)
	for i, rank := range found {
		if ranks[i] = rank; rank == comm.Undefined {
			return nil, fault.New(fault.Group, "member %d of the group is not in the window's", i)
		}
	}
	return ranks, err
}

// Post lets the origins access this rank's part, until Wait.
func (w *Window) Post(origins *comm.Group) error {
	ranks, err := w.ranksOf(origins)
	w.mu.Lock()
	if err = cmp.Or(err, w.usable()); err == nil && w.posted != nil {
		err = w.errEpoch("Post", "an epoch of Post is open; call Wait first")
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	w.posted = ranks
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
	ranks, err := w.ranksOf(targets)
	w.mu.Lock()
	if err = cmp.Or(err, w.checkUnlocked("Start"), w.checkUnstarted("Start")); err == nil {
		err = w.leaveFence("Start")
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	w.started = ranks
	w.groupEpoch.Store(true)
	w.mu.Unlock()
	for _, rank := range ranks {
		t := &w.targets[rank]
		if t.starts++; !noCheck {
			if err := w.awaitPost(rank); err != nil {
				return err
			}
		}
		t.epoch.Store(uint32(startEpoch))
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
	ranks := w.started
	for _, rank := range ranks {
		w.targets[rank].epoch.Store(uint32(noEpoch))
	}
	if w.started = nil; ranks != nil {
		w.groupEpoch.Store(false)
	}
	w.mu.Unlock()
	if ranks == nil {
		return cmp.Or(w.usable(), w.errEpoch("Complete", "no epoch of Start is open"))
	}
	b := batch{Window: w}
	for _, rank := range ranks {
		if t := &w.targets[rank]; t.sync == nil {
			b.send(rank, completeFrame, noEpoch)
		} else if !b.flush(rank, completeFrame) {
			t.sync.completes.Add(1)
			w.engine.Wake(w.jobRank(rank))
		}
	}
	return b.finish()
}

// Wait ends the epoch of Post, once each origin has called Complete.
func (w *Window) Wait() error {
	ranks, completes, err := w.exposure("Wait")
	if err != nil {
		return err
	}
	if word := &w.own().sync.completes; word.Load() < completes {
		blame := make([]int32, len(ranks))
		for i, rank := range ranks {
			blame[i] = w.jobRank(rank)
		}
		if err := w.await(word, completes, blame); err != nil {
			return err
		}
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
func (w *Window) exposure(call string) (origins []int, completes uint64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.posted == nil {
		err = cmp.Or(w.usable(), w.errEpoch(call, "no epoch of Post is open"))
	}
	return w.posted, w.completes, err
}

func (w *Window) endExposure() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, rank := range w.posted {
		w.targets[rank].exposed.Store(false)
	}
	w.posted = nil
}
