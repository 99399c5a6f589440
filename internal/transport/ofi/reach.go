package ofi

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// pollEvery is the pause between polls before the rank has an engine to do the waiting.
const pollEvery = 200 * time.Microsecond

// Reach exchanges a byte with each of some peers, which must do the same with this rank, before the streams carry
// anything else. It gives each peer patience for as long as that is running, and returns the first failure or the
// cause of the context's end. A provider that blocks cannot be tried, and is trusted.
//
// Peers may need this rank's provider to go on, so it is polled until done is called, even after a failure.
func (s *Streams) Reach(ctx context.Context, peers []peer.ID, patience time.Duration) (done func(), err error) {
	if s.traits.Blocks {
		return func() {}, nil
	}
	type trial struct {
		sent, heard bool
		stall
	}
	trials := map[peer.ID]*trial{}
	for _, id := range peers {
		trials[id] = &trial{}
		s.Open(id)
	}
	poll := func() {
		for _, event := range s.Poll(true) {
			if t := trials[event.Peer]; t != nil {
				t.sent = t.sent || event.Writable && s.Write(event.Peer, [][]byte{{0}}) > 0
				t.heard = t.heard || event.Readable && s.Read(event.Peer, nil, make([]byte, 1)) > 0
				if t.sent && t.heard {
					delete(trials, event.Peer)
				}
			}
		}
		time.Sleep(pollEvery)
	}
	for err == nil && len(trials) > 0 {
		poll()
		err = context.Cause(ctx)
		for id, t := range trials {
			if p := s.peers.Get(id); p.contact != nil {
				if t.extend(s.now()); s.exceeds(p, &t.stall, patience) {
					err = fmt.Errorf("over libfabric's %s, %s got no answer from %s at %s in %v", s.traits.Provider, s.own.where(), p, p.where(), patience)
				}
			}
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
				poll()
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		for _, id := range peers { // the event that tells of each stream has been taken here
			s.peers.Get(id).wantsWrite = true
			s.enlist(s.peers.Get(id))
		}
	}, err
}
