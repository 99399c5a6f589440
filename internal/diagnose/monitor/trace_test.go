package monitor_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/mpi"
)

type event struct {
	Ph, Name string
	Pid, ID  int
	Ts       float64
	Args     struct{ Tag, Bytes int }
}

// Each message has its own tag and size, and they are received last first, so the smallest budget makes offers of them.
func TestEachArrowJoinsASendWithItsReceive(t *testing.T) {
	const ranks, messages = 3, 40
	for where, env := range environments {
		for _, budget := range []string{"SLUICE_BUDGET=2KiB", "SLUICE_BUDGET=8MiB"} {
			path := filepath.Join(t.TempDir(), "trace.json")
			err := inproc.Run(env.start(t, ranks, budget, "SLUICE_TRACE="+path), func(w *mpi.Comm) (err error) {
				var sends []mpi.Request
				for tag := range messages {
					sends = append(sends, mpi.Isend(w, make([]byte, tag*tag*tag), (w.Rank()+1)%ranks, tag))
				}
				for tag := range slices.Backward(sends) {
					err = errors.Join(err, second(mpi.RecvContext(t.Context(), w, make([]byte, tag*tag*tag), mpi.AnySource, tag)))
				}
				return errors.Join(err, mpi.WaitAll(sends...))
			})
			data, failed := os.ReadFile(path)
			var file struct{ TraceEvents []event }
			if err = errors.Join(err, failed, json.Unmarshal(data, &file)); err != nil {
				t.Fatal(err)
			}
			ends, waits := map[string]map[int]event{"s": {}, "f": {}}, 0
			for i, e := range file.TraceEvents {
				if ends[e.Ph] != nil {
					ends[e.Ph][e.ID] = file.TraceEvents[i-1]
				} else if strings.Contains(e.Name, " at monitor/trace_test.go:") {
					waits++
				}
			}
			if len(ends["s"]) != ranks*messages || len(ends["f"]) != ranks*messages || waits == 0 {
				t.Fatalf("%s, %s: %d arrows start and %d end, with %d waits", where, budget, len(ends["s"]), len(ends["f"]), waits)
			}
			for id, send := range ends["s"] {
				if receive := ends["f"][id]; receive.Args != send.Args || receive.Pid != send.Pid%ranks+1 || receive.Ts < send.Ts-1 {
					t.Errorf("%s, %s: an arrow joins %+v with %+v", where, budget, send, receive)
				}
			}
		}
	}
}
