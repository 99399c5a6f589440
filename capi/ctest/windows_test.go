//go:build ctest

package ctest

import "testing"

// The settings of the collector are as in TestMessagesInABusyProcess.
func TestWindowsInABusyProcess(t *testing.T) {
	program := abis[0].compile(t, "testdata/busy_windows.c")
	for _, c := range [][2]string{{"created", "shm"}, {"dynamic", "tcp"}} {
		t.Run(c[0]+"/"+c[1], func(t *testing.T) {
			output, status := launch(t, "2", "--bind-to", "none", "GOGC=1", "GODEBUG=clobberfree=1", "SLUICE_TRANSPORTS="+c[1], program, c[0])
			if status != 0 || output != "ok\n" {
				t.Errorf("status %d:\n%s", status, output)
			}
		})
	}
}
