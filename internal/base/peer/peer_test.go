package peer

import "testing"

func TestEachJobGetsItsOwnRange(t *testing.T) {
	d := NewDirectory(7, 100_000)
	if first, again, third := d.Add(9, 4), d.Add(9, 4), d.Add(3, 2); first != 100_000 || again != first || third != first+4 {
		t.Fatalf("the jobs start at %d, %d and %d", first, again, third)
	}
	for name, want := range map[Name]ID{{7, 0}: 0, {7, 99_999}: 99_999, {9, 3}: 100_003, {3, 0}: 100_004} {
		if id, known := d.ID(name); !known || id != want || d.Name(id) != name {
			t.Errorf("%v has ID %d (%t), want %d", name, id, known, want)
		}
	}
	for _, name := range []Name{{7, -1}, {9, 4}, {8, 0}} {
		if id, known := d.ID(name); known {
			t.Errorf("%v has ID %d", name, id)
		}
	}
}

func TestAMapGrowsOnlyWithItsPeers(t *testing.T) {
	const peers = 300
	for _, stride := range []ID{1, 1024, 4099} {
		var m Map[ID]
		for i := range ID(peers) {
			if m.Get(i*stride) != nil {
				t.Fatalf("peer %d has state before any contact", i*stride)
			}
			m.Add(i*stride, new(i))
		}
		for i := range ID(peers) {
			if state := m.Get(i * stride); *state != i || m.All()[i] != state {
				t.Fatalf("peer %d has the state of %d", i*stride, *state*stride)
			}
		}
		if len(m.slots) > 4*peers {
			t.Errorf("%d peers take %d slots", peers, len(m.slots))
		}
	}
}
