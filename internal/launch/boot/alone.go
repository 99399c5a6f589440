package boot

import (
	"errors"
	"sync"
)

var errNoKey = errors.New("no rank has published it")

// noLauncher serves a job of one rank.
type noLauncher struct{ values sync.Map }

func joinAlone(job *Job) Launcher {
	job.Size, job.Hosts = 1, []int{0}
	return &noLauncher{}
}

func (l *noLauncher) Put(key, value string) error {
	l.values.Store(key, value)
	return nil
}

func (l *noLauncher) Get(_ int, key string) (string, error) {
	value, found := l.values.Load(key)
	if !found {
		return "", errNoKey
	}
	return value.(string), nil
}

func (*noLauncher) Fence() error            { return nil }
func (*noLauncher) Abort(int, string) error { return nil }
func (*noLauncher) Finalize() error         { return nil }
func (*noLauncher) LastFence() error        { return nil }
func (*noLauncher) Suspend() error          { return nil }
func (*noLauncher) Resume() error           { return nil }
