package slab

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestPoolKeepsRecordsApartAndGivesMemoryBack(t *testing.T) {
	type record struct{ link, owner uint64 }
	var memory Memory
	p := NewPool(&memory, 16)
	r := rand.New(rand.NewPCG(1, 2))
	var live []ID
	for range 40 {
		for range r.IntN(8 * ChunkRecords) {
			id, at := p.Get()
			if (*record)(at).owner != 0 || id == 0 {
				t.Fatalf("record %d was handed out twice", id)
			}
			(*record)(at).owner = uint64(id)
			live = append(live, id)
		}
		r.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
		for keep := r.IntN(4); len(live) > keep; live = live[:len(live)-1] {
			id := live[len(live)-1]
			if (*record)(p.At(id)).owner != uint64(id) {
				t.Fatalf("record %d lost its contents", id)
			}
			(*record)(p.At(id)).owner = 0
			p.Put(id, p.At(id))
		}
		p.Trim()
		p.Trim()
		if most := int64(2+len(live)) * ChunkRecords * 16; memory.InUse > most {
			t.Fatalf("%d bytes are mapped for %d records", memory.InUse, len(live))
		}
	}
	if p.Lookup(1<<30) != nil {
		t.Error("a made-up record was found")
	}
}

func TestPoolKeepsWhatIsUsedInEveryPeriod(t *testing.T) {
	maps := 0
	p := NewPool(&Memory{Grew: func() { maps++ }}, 16)
	for range 5 {
		ids := make([]ID, 3*ChunkRecords-1)
		for i := range ids {
			ids[i], _ = p.Get()
		}
		for _, id := range ids {
			p.Put(id, p.At(id))
		}
		p.Trim()
	}
	if maps != 3 {
		t.Errorf("%d chunks were mapped, want 3", maps)
	}
}

func TestArenaKeepsBlocksApartAndGivesMemoryBack(t *testing.T) {
	var memory Memory
	a := NewArena(&memory)
	r := rand.New(rand.NewPCG(3, 4))
	var live [][]byte
	put := func(i int) {
		if b := live[i]; bytes.Count(b, b[:1]) != len(b) {
			t.Fatalf("a block of %d bytes was overwritten", len(b))
		}
		a.Put(BlockOf(live[i]))
		live[i], live = live[len(live)-1], live[:len(live)-1]
	}
	for step := range 3000 {
		n := 1 + r.IntN(1<<r.IntN(19))
		b := a.Bytes(a.Get(n), n)
		copy(b, bytes.Repeat([]byte{byte(step)}, n))
		if live = append(live, b); len(live) > 20 {
			put(r.IntN(len(live)))
		}
	}
	for len(live) > 0 {
		put(0)
	}
	if a.Trim(); a.Trim() || memory.InUse != 0 {
		t.Errorf("%d bytes stay mapped", memory.InUse)
	}
}
