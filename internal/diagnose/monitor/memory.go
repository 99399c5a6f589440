package monitor

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

const firstSampling = 100 * time.Millisecond

// A memoryLog halves its samples, and the rate of new ones, whenever it is full.
type memoryLog struct {
	samples  []report.Sample
	halvings int
	peak     int64
	start    time.Time
}

// sampleMemory returns the time until the next sample.
func (m *Monitor) sampleMemory() time.Duration {
	const most = 64
	l, stats := &m.recording.memory, m.Engine.Stats()
	s := report.Sample{Seconds: time.Since(l.start).Seconds(), Private: stats.Memory}
	if stats.PeakMemory > l.peak {
		s.Private, l.peak = stats.PeakMemory, stats.PeakMemory
	}
	if !m.Engine.InProcess() {
		s.Shared = residentShared()
	}
	every := firstSampling << l.halvings
	if last := len(l.samples) - 1; last > 0 && s.Seconds-l.samples[last-1].Seconds < every.Seconds() {
		l.samples[last] = merged(l.samples[last], s)
	} else {
		l.samples = append(l.samples, s)
	}
	if len(l.samples) == most {
		for i := range most / 2 {
			l.samples[i] = merged(l.samples[2*i], l.samples[2*i+1])
		}
		l.samples, l.halvings = l.samples[:most/2], l.halvings+1
	}
	return min(every, time.Second)
}

func merged(earlier, later report.Sample) report.Sample {
	return report.Sample{Seconds: later.Seconds, Private: max(earlier.Private, later.Private), Shared: max(earlier.Shared, later.Shared)}
}

// residentShared returns zero where the system does not tell.
func residentShared() (size int64) {
	text, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := bytes.Cut(text, []byte("RssShmem:"))
	_, _ = fmt.Sscan(string(rest), &size)
	return size << 10
}
