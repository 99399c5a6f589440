package face

import (
	"math/rand/v2"
	"testing"
)

func TestSparesStayWithinTheirBytesAndLoseNoSlot(t *testing.T) {
	constants = map[string]int{"MPI_INFO_NULL": 0x130}
	var r registry[Info, *Info]
	r.open(infoKind, "info object", "MPI_INFO_NULL", "MPI_ERR_INFO")
	random := rand.New(rand.NewPCG(1, 2))
	var live [50]*Info
	sums, reused := map[*Info]hash{}, 0
	for range 20000 {
		place, sum := &live[random.IntN(len(live))], hash(random.IntN(1000))
		if old := *place; old != nil {
			if r.find(old.handle) != old {
				t.Fatalf("%#x does not find its object", old.handle)
			}
			if r.remove(old); r.find(old.handle) != nil {
				t.Fatalf("%#x is valid after its removal", old.handle)
			}
		}
		if i, h := r.reuse(sum); i != nil {
			if sums[i] != sum || h == i.handle {
				t.Fatalf("hash %d gave an object of hash %d, and handle %#x after %#x", sum, sums[i], h, i.handle)
			}
			i.handle, *place = h, i
			reused++
			continue
		}
		*place, _ = r.add(&Info{})
		sums[*place] = sum
		r.keep((*place).handle, sum, 1<<random.IntN(20))
	}
	idle, bytes := 0, 0
	for _, s := range r.spares.ways {
		idle, bytes = idle+flag(s.idle), bytes+int(s.bytes)
	}
	if reused == 0 || bytes != r.spares.bytes || bytes > spareBytes || r.used != len(live)+idle+len(r.vacant) {
		t.Errorf("%d reused; %d bytes, counted as %d; %d slots, of which %d idle and %d vacant", reused, bytes, r.spares.bytes, r.used, idle, len(r.vacant))
	}
}
