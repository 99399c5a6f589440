package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
)

// Unless SLUICE_TRANSPORTS is given, a job on several hosts takes libfabric if rank 0 has that and an RDMA adapter,
// and every rank can then start the same provider and reach its partners on other hosts through it. Each rank
// publishes its objection, and rank 0 the verdict, so that all ranks agree. That takes three fences.

const (
	adapterKey, verdictKey = "adapter", "fabric"
	// noCard stands in for the card of a rank that cannot start libfabric.
	noCard = "!"
	// reachPatience is how long a partner that is running may take to answer, and so what falling back may cost.
	reachPatience = 5 * time.Second
)

func objectionKey(rank int) string { return fmt.Sprint("objection", rank) }

func (j *joining) spansHosts() bool { return slices.Min(j.Hosts) != slices.Max(j.Hosts) }

// tellOfAdapter is for rank 0, before the first fence.
func (j *joining) tellOfAdapter() error {
	if !j.spansHosts() {
		return nil
	}
	return j.Put(adapterKey, fmt.Sprint(!j.chosen && ofi.OpenEndpoint != nil && len(ofi.Hardware()) > 0))
}

// chooseFabric reports whether a job that did not ask for libfabric takes it.
func (j *joining) chooseFabric() (bool, error) {
	if !j.spansHosts() {
		return false, nil
	}
	if adapter, err := j.Get(0, adapterKey); err != nil || adapter != "true" {
		return false, err
	}
	trial, failTrial := context.WithCancelCause(context.Background())
	defer failTrial(nil)
	var tried atomic.Bool
	f, unstarted := j.offerFabric(func(err error, done <-chan struct{}) {
		if failTrial(err); tried.Load() {
			j.member.lost(err, done)
		}
	})
	verdict, err := j.agreeOnFabric(trial, f, unstarted)
	if err == nil && verdict == "" {
		tried.Store(true)
		j.member.streams, j.settings.Transports = f, "shm,ofi"
		return true, context.Cause(trial) // a failure too late to be heard
	}
	if f != nil {
		f.Close()
	}
	if err == nil && j.Rank == 0 {
		warn("this host has an RDMA adapter, but the job uses TCP, which is slower. " + verdict + ". To silence this, set SLUICE_TRANSPORTS=shm,tcp")
	}
	return false, err
}

func (j *joining) offerFabric(lost func(error, <-chan struct{})) (*fabric, error) {
	if j.chosen {
		return nil, errors.New("it was given SLUICE_TRANSPORTS")
	}
	return j.openFabric(true, lost)
}

// agreeOnFabric returns why the job cannot use libfabric, or nothing.
func (j *joining) agreeOnFabric(trial context.Context, f *fabric, unstarted error) (verdict string, err error) {
	if unstarted != nil {
		err = j.Put(fabricKey(j.Rank), noCard)
	} else {
		err = j.publish(f)
	}
	if err != nil {
		return "", err
	}
	if err := j.Fence(); err != nil {
		return "", err
	}
	objection := ""
	if unstarted != nil {
		objection = fmt.Sprintf("Rank %d cannot start ofi: %v", j.Rank, unstarted)
	} else {
		done, err := j.tryFabric(trial, f)
		defer done()
		if err != nil {
			objection = fmt.Sprintf("For rank %d, %v", j.Rank, err)
		}
	}
	return j.gatherObjections(objection)
}

// tryFabric returns why this rank cannot use the fabric, and what to call once no partner is trying it any more.
// A rank that has no card objects for itself.
func (j *joining) tryFabric(trial context.Context, f *fabric) (done func(), objection error) {
	suits := func(rank int) bool {
		card, err := j.Get(rank, fabricKey(rank))
		if err == nil && card != noCard {
			err = errors.Join(f.Suits(card), f.pings.Meet(peer.ID(rank)))
		}
		objection = cmp.Or(objection, err)
		return err == nil && card != noCard
	}
	suits(0)
	var partners []peer.ID
	for _, rank := range partnersOf(j.Rank, j.Hosts) {
		if suits(rank) {
			partners = append(partners, peer.ID(rank))
		}
	}
	f.Start()
	done, err := f.Reach(trial, partners, reachPatience)
	return done, cmp.Or(objection, err)
}

// gatherObjections returns that of the lowest rank that has one.
func (j *joining) gatherObjections(own string) (first string, err error) {
	if err := j.Put(objectionKey(j.Rank), own); err != nil {
		return "", err
	}
	if err := j.Fence(); err != nil {
		return "", err
	}
	if j.Rank == 0 {
		for rank := 0; rank < j.Size && first == ""; rank++ {
			if first, err = j.Get(rank, objectionKey(rank)); err != nil {
				return "", err
			}
		}
		if err := j.Put(verdictKey, first); err != nil {
			return "", err
		}
	}
	if err := j.Fence(); err != nil {
		return "", err
	}
	return j.Get(0, verdictKey)
}
