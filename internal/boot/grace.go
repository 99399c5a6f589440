package boot

import "github.com/sluice-mpi/sluice/internal/pmi"

// Interrupted reports whether Sluice's launcher has passed on a signal that ends the job, and now waits for the ranks.
func (j *Job) Interrupted() bool { return j.askNative(pmi.InterruptedKey) == "1" }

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
