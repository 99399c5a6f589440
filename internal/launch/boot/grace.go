package boot

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// Interrupted is for a rank that has lost a peer. It reports whether the job has had a signal that ends it, and will be
// ended once the ranks have had their time. Slurm may not do that, and may have killed the peer's sentry, so this does.
func (j *Job) Interrupted() bool {
	if j == nil {
		return false
	}
	if l, ok := j.launcher.(*pmiLauncher); ok && l.sentry.signalled() {
		time.AfterFunc(sentryGrace, func() { _ = l.Abort(1, "a rank has gone after SIGTERM") }) // it fails if the step is over
		return true
	}
	return j.askNative(pmi.InterruptedKey) == "1"
}

// EnterFinalize tells Sluice's launcher that this rank has nothing left to do but wait for the others.
func (j *Job) EnterFinalize() { j.askNative(pmi.FinalizingKey) }

// askNative returns nothing under another launcher, and for a nil Job, as ranks that are goroutines have.
func (j *Job) askNative(key string) string {
	if j == nil || !j.Native {
		return ""
	}
	value, _ := j.launcher.(*pmiLauncher).client.Get(key)
	return value
}
