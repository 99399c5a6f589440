package file

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A shape is a type with the offsets of its bytes, found without the type's help.
type shape struct {
	*datatype.Type
	offsets []int
}

func (s shape) at(origins ...int) (offsets []int) {
	for _, origin := range origins {
		for _, offset := range s.offsets {
			offsets = append(offsets, origin+offset)
		}
	}
	return offsets
}

// randomShape ascends, and holds only elements of one basic type.
func randomShape(r *rand.Rand, basic *datatype.Type, depth int) shape {
	if depth == 0 {
		return shape{basic, []int{0, 1, 2, 3, 4, 5, 6, 7}[:basic.Size()]}
	}
	old := randomShape(r, basic, depth-1)
	step := max(old.Extent(), old.TrueExtent())
	var origins []int
	var t *datatype.Type
	if r.IntN(2) == 0 {
		count, stride := 1+r.IntN([]int{4, 4, 300}[r.IntN(3)]/depth/depth+1), step+r.IntN(4)*basic.Size()
		for i := range count {
			origins = append(origins, i*stride)
		}
		t = derived(datatype.CombinerHvector, old.Type, count, 1, stride)
	} else {
		for at, n := r.IntN(3), 1+r.IntN(5); len(origins) < n; at += step + r.IntN(2)*r.IntN(9) {
			origins = append(origins, at)
		}
		t = derived(datatype.CombinerHindexedBlock, old.Type, append([]int{len(origins), 1}, origins...)...)
	}
	return shape{must(datatype.Resized(t, 0, t.TrueLower()+t.TrueExtent()+r.IntN(2)*r.IntN(20))), old.at(origins...)}
}

// A part is one rank's access, with the place of each of its bytes in memory and in the file.
type part struct {
	view             View
	offset           int
	memory           shape
	count            int
	inMemory, inFile []int
}

func randomPart(r *rand.Rand, basic *datatype.Type) (p part) {
	tile := randomShape(r, basic, r.IntN(4))
	p.view = View{Displacement: r.IntN(40) + r.IntN(8)/7*20000, Etype: basic, Filetype: tile.Type}
	p.offset, p.memory = r.IntN(20), randomShape(r, basic, r.IntN(2))
	p.count = r.IntN(2 + 1500/p.memory.Size())
	for i := range p.count {
		p.inMemory = append(p.inMemory, p.memory.at(i*p.memory.Extent())...)
	}
	for i := range p.inMemory {
		position := p.offset*basic.Size() + i
		p.inFile = append(p.inFile, p.view.Displacement+position/tile.Size()*tile.Extent()+tile.offsets[position%tile.Size()])
	}
	return p
}

func TestRandomAccessesMatchAModel(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { randomAccessesMatchAModel(t, seed) })
	}
}

// Ranks overlap freely, but what they write at an offset depends only on the offset.
func randomAccessesMatchAModel(t *testing.T, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 8))
	hosts := [][]int{{0}, {0, 0}, {0, 0, 0}, {0, 1, 0, 1, 2}}[r.IntN(4)]
	hints := map[string]any{
		"cb_buffer_size": []int{61, 512, 4096, 1 << 20}[r.IntN(4)], "cb_nodes": r.IntN(4),
		"romio_cb_write": choices[r.IntN(2)], "romio_cb_read": choices[r.IntN(2)], "romio_ds_read": choices[r.IntN(3)],
	}
	hints["ind_rd_buffer_size"], hints["ind_wr_buffer_size"] = hints["cb_buffer_size"], hints["cb_buffer_size"]
	size := []int{1, 4, 8}[r.IntN(3)]
	basic := datatype.Basic(datatype.Signed, size, size)
	collective, background, atomic, direct := r.IntN(4) > 0, r.IntN(3) == 0, r.IntN(8) == 0, r.IntN(4) == 0
	before := bytes.Repeat([]byte{0xff}, r.IntN(6000))
	expected := slices.Clone(before)
	var writes, reads []part
	for range hosts {
		writes, reads = append(writes, randomPart(r, basic)), append(reads, randomPart(r, basic))
		for _, offset := range writes[len(writes)-1].inFile {
			expected = append(expected, make([]byte, max(0, offset+1-len(expected)))...)
			expected[offset] = byte(1 + offset%251)
		}
	}
	after := withFile(t, hosts, before, hints, func(f *File) {
		f.disk.direct = f.disk.direct || direct
		check(f.SetAtomic(atomic))
		access := func(p part, write bool, memory []byte) int {
			check(f.SetView(p.view, nil, nil))
			a := Access{Write: write, Collective: collective, Offset: p.offset}
			a.Buffer = must(p.memory.Buffer(unsafe.Pointer(&memory[0]), 0, p.count))
			if background {
				return must(f.engine.Wait(must(f.Start(a)))).Bytes
			}
			return must(f.Do(a))
		}
		p := writes[f.rank]
		memory := make([]byte, 1+p.count*p.memory.Extent())
		for i, at := range p.inMemory {
			memory[at] = expected[p.inFile[i]]
		}
		if n := access(p, true, memory); n != len(p.inFile) {
			t.Errorf("rank %d wrote %d bytes of %d", f.rank, n, len(p.inFile))
		}

		p = reads[f.rank]
		memory = bytes.Repeat([]byte{0xfe}, 1+p.count*p.memory.Extent())
		wanted := slices.Clone(memory)
		present, _ := slices.BinarySearch(p.inFile, len(expected))
		for i, at := range p.inMemory[:present] {
			wanted[at] = expected[p.inFile[i]]
		}
		if n := access(p, false, memory); n != present || !bytes.Equal(memory, wanted) {
			t.Errorf("rank %d read %d bytes of %d; equal: %t", f.rank, n, present, bytes.Equal(memory, wanted))
		}
	})
	if !bytes.Equal(after, expected) {
		t.Errorf("the file of %d bytes differs from the model's %d", len(after), len(expected))
	}
}

func TestCoverageMatchesAModel(t *testing.T) {
	var c coverage
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 9))
		model := make([]bool, 64*(1+r.IntN(100)))
		c.reset(len(model))
		for range 1 + r.IntN(4) {
			grain := 1 << r.IntN(4)
			size := grain * (1 + r.IntN(4))
			offset, stride := grain*r.IntN((len(model)-size)/grain), size+grain*r.IntN(40)*r.IntN(2)+grain*r.IntN(2)
			count := 1 + r.IntN((len(model)-offset-size)/stride+1)
			c.add([]datatype.Stripe{{Offset: int32(offset), Size: int32(size), Count: int32(count), Stride: int32(stride)}})
			for i := range count * size {
				model[offset+i/size*stride+i%size] = true
			}
		}
		got, end := make([]bool, len(model)), -1
		for from, to := range c.runs() {
			if from <= end {
				t.Fatalf("seed %d: a run starts at %d, and the last ended at %d", seed, from, end)
			}
			for end = to; from < to; from++ {
				got[from] = true
			}
		}
		if !slices.Equal(got, model) {
			t.Fatalf("seed %d: the coverage differs", seed)
		}
	}
}
