package boot

import "github.com/sluice-mpi/sluice/internal/launch/pmi"

// Recorder returns what sends the launcher a piece of the report or the trace, or nil if it does not write those.
func (j *Job) Recorder() func(piece []byte) error {
	l, ok := j.launcher.(*pmiLauncher)
	if !ok || !j.Native {
		return nil
	}
	if records, _ := l.client.Get(pmi.RecordingKey); records != "1" {
		return nil
	}
	return l.client.SendPiece
}
