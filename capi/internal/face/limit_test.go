package face

import (
	"strings"
	"testing"
)

// Every kind of object has such a registry.
func TestAHandlePastTheLimitIsRefusedUntilOneIsFreed(t *testing.T) {
	const most = 4_194_304
	constants = map[string]int{"MPI_INFO_NULL": 0x130}
	var r registry[Info, *Info]
	r.open(infoKind, "info object", "MPI_INFO_NULL", "MPI_ERR_INFO")
	slots := make([]entry[Info], predefinedSlots+most)
	r.slots.Store(&slots)
	r.used = most - 1

	last, err := r.add(&Info{})
	if err != nil || r.find(last.handle) != last {
		t.Fatalf("within the limit: %v", err)
	}
	if _, err := r.add(&Info{}); err == nil || classOf(err) != "MPI_ERR_OTHER" || !strings.Contains(err.Error(), "4194304 info object handles") {
		t.Errorf("past the limit: %v", err)
	}
	r.remove(last)
	if next, err := r.add(&Info{}); err != nil || r.find(next.handle) != next || r.find(last.handle) != nil {
		t.Errorf("after one was freed: %v", err)
	}
}
