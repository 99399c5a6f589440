package network

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// A rank sleeps on its bells, which the local transport has. The watcher is a goroutine that sleeps on the
// streams and rings them. Sleeping on both at once would put a system call into every wake-up on the host.
//
// Invariants:
//
//  1. While a sleeper is armed for frames, the streams are watched or its bell has been rung.
//  2. A read can take away the event that would have woken the watcher, so it rings for such a sleeper itself.
type watcher struct {
	watching    atomic.Bool
	due         atomic.Bool // the next look must be thorough
	alert       [2]bool     // by transport.Sleeper
	watcherDone chan struct{}
}

func (t *Transport) startWatcher() {
	t.watcherDone = make(chan struct{})
	go func() {
		defer close(t.watcherDone)
		for t.streams.Wait() {
			t.lastWoken.Store(int64(t.now()))
			t.watching.Store(false)
			t.due.Store(true)
			t.Ring(transport.OnNudge)
		}
	}()
}

// Watch implements transport.Network.
func (t *Transport) Watch() {
	if !t.watching.Swap(true) {
		t.streams.Watch(true)
	}
}

// Watched implements transport.Network.
func (t *Transport) Watched() bool {
	return t.watching.Load() && !t.arrived && len(t.unread)|len(t.events) == 0
}

// unwatch spares a caller that polls the wake-up that its next frame would bring.
func (t *Transport) unwatch() {
	if t.watching.Load() && t.alert == [2]bool{} {
		t.streams.Watch(false)
		t.watching.Store(false)
	}
}

func (t *Transport) stir() {
	if t.alert != [2]bool{} {
		t.Ring(transport.OnUrgent)
	}
}

// Arm implements transport.Transport.
func (t *Transport) Arm(who transport.Sleeper, level transport.Alertness) {
	t.Local.Arm(who, level)
	t.setAlert(who, level)
	if who == transport.Caller {
		t.unwatch()
	}
}

// Rearm implements transport.Transport.
func (t *Transport) Rearm(level transport.Alertness) {
	t.Local.Rearm(level)
	t.setAlert(transport.Helper, level)
	t.unwatch()
}

func (t *Transport) setAlert(who transport.Sleeper, level transport.Alertness) {
	if t.alert[who] = level > transport.OnNudge; t.alert[who] {
		t.Watch()
	}
}
