package network

import "github.com/sluice-mpi/sluice/internal/transport"

// watch is a goroutine that sleeps on the streams, and rings the rank's doorbell for them.
func (t *Transport) watch() {
	defer close(t.watcherDone)
	for t.streams.Wait() {
		t.lastWoken.Store(int64(t.now()))
		t.state.Watching.Store(false)
		t.state.Due.Store(true)
		t.config.Ring(transport.OnNudge)
	}
}

// Watch implements transport.Network. Watching is set before the watcher can wake, which clears it.
func (t *Transport) Watch(on bool) {
	t.state.Watching.Store(on)
	t.streams.Watch(on)
}

// wakeSleeper follows anything that a sleeper may be waiting for, and that the watcher will not see.
func (t *Transport) wakeSleeper() {
	if t.state.Armed {
		t.config.Ring(transport.OnUrgent)
	}
}
