package trace

import (
	"encoding/json"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

type bufferAt []byte

func (b *bufferAt) WriteAt(p []byte, offset int64) (int, error) {
	*b = append((*b)[:offset], p...)
	return len(p), nil
}

// FuzzBatch checks that any batch that can be read leaves the trace JSON.
func FuzzBatch(f *testing.F) {
	f.Add((&Batch{
		Rank: 1, Size: 2, Host: "a", Epoch: 1, Sites: []callers.Site{{Name: "Recv"}}, Dropped: 1,
		Events: []Event{{Kind: Send, Length: 8}, {Kind: Receive}, {Kind: Wait, Length: 1500, Track: 1}},
	}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := Decode(data)
		if err != nil {
			return
		}
		var file bufferAt
		w, _ := NewWriter(&file, MostBytes)
		if err := w.Write(b); err != nil || !json.Valid(file) {
			t.Fatalf("got %v:\n%s", err, file)
		}
	})
}
