package router

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A rank sleeps only on its doorbell in shared memory, which the network rings while it is watched. Sleeping on both
// at once would put a system call into every wake-up within the host. A watch costs a wake-up for the next frame, so
// it ends when a caller polls.
//
// Invariant: while a sleeper is armed for frames, the network is watched or the doorbell has been rung.

// Arm comes before a last look for work, which includes repeating each Reserve that failed.
// Anything that happens after that look ends the Sleep. Arming with transport.Awake takes it back.
func (r *Router) Arm(who transport.Sleeper, level transport.WakeLevel) {
	if r.Host.Arm(who, level); r.Networked() {
		if r.noteLevel(who, level); who == transport.Caller {
			r.unwatch()
		}
	}
}

// Rearm changes the level of a helper that has not been woken.
func (r *Router) Rearm(level transport.WakeLevel) {
	if r.Host.Rearm(level); r.Networked() {
		r.noteLevel(transport.Helper, level)
		r.unwatch()
	}
}

func (r *Router) noteLevel(who transport.Sleeper, level transport.WakeLevel) {
	r.armed[who] = level > transport.OnNudge
	if r.state.Armed = r.armed != [2]bool{}; r.armed[who] {
		r.Watch()
	}
}

// Sleep returns when the sleeper is no longer armed.
func (r *Router) Sleep(who transport.Sleeper) { r.Host.Sleep(who) }

// Wake wakes a sleeper.
func (r *Router) Wake(who transport.Sleeper) { r.Host.Wake(who) }

// Watch has the next frame from the network wake a sleeper. It is for when no caller is likely to poll.
// Arming for more than transport.OnNudge implies it.
func (r *Router) Watch() {
	if r.Networked() && !r.state.Watching.Load() {
		r.setWatch(true)
	}
}

// Watched reports whether the network, if there is one, would wake a sleeper for all that it has or gets.
// While it would not, someone must call Next from time to time.
func (r *Router) Watched() bool {
	return !r.Networked() || r.state.Watching.Load() && !r.arrived && r.state.Work < transport.Input
}

func (r *Router) unwatch() {
	if !r.state.Armed && r.state.Watching.Load() {
		r.setWatch(false)
	}
}

func (r *Router) setWatch(on bool) { goruntime.Enter(func() { r.Network.Watch(on) }) }
