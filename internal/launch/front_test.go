package launch

import (
	"syscall"
	"testing"
	"time"
)

func TestOnlyALaterSignalIsASecond(t *testing.T) {
	var counter signalCounter
	start := time.Now()
	for _, step := range []struct {
		at         time.Duration
		sent, want syscall.Signal
	}{
		{0, syscall.SIGUSR1, syscall.SIGUSR1},
		{time.Second, syscall.SIGTERM, syscall.SIGTERM},
		{time.Second + time.Millisecond, syscall.SIGHUP, syscall.SIGHUP},
		{2 * time.Second, syscall.SIGCONT, syscall.SIGCONT},
		{2 * time.Second, syscall.SIGTERM, syscall.SIGKILL},
	} {
		if got := counter.meaning(step.sent, start.Add(step.at)); got != step.want {
			t.Errorf("%v after %v means %v, not %v", step.sent, step.at, got, step.want)
		}
	}
}
