package trace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

func TestTheFileIsWholeAfterEachBatchAndStopsAtItsLimit(t *testing.T) {
	const most = 100 << 10
	path := filepath.Join(t.TempDir(), "trace.json")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, err := NewWriter(file, most)
	sent := &Batch{
		Rank: 1, Size: 2, Host: `"`, Epoch: 1e18, Dropped: 5, Sites: []callers.Site{{Name: "Recv", File: "/a/\"b\\/c.go", Line: 3}},
		Events: slices.Repeat([]Event{{Kind: Send, Start: 7}, {Kind: Wait, Start: 9, Length: 1500, Track: 2}}, 100),
	}
	for batches := 0; err == nil; batches++ {
		data, _ := os.ReadFile(path)
		if !json.Valid(data) || len(data) > most+1<<10 || batches > 0 && !strings.Contains(string(data), "5 events dropped") {
			t.Fatalf("after %d batches the file has %d bytes, and ends %s", batches, len(data), data[max(0, len(data)-200):])
		}
		if w.Full {
			return
		}
		var b *Batch
		if b, err = Decode(sent.Encode()); err == nil {
			err = w.Write(b)
		}
	}
	t.Fatal(err)
}
