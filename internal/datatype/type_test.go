package datatype

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
	"golang.org/x/sys/unix"
)

func packedInts(b Buffer) []int32 {
	out := make([]int32, b.Len/4)
	b.Pack(unsafe.Slice((*byte)(unsafe.Pointer(&out[0])), b.Len), 0)
	return out
}

func TestSmallerExtentIsHonoured(t *testing.T) {
	data := []int32{0, 1, 2, 3}
	typ := must(Resized(must(Contiguous(3, intType)), 0, 4))
	if got := packedInts(must(typ.Buffer(unsafe.Pointer(&data[0]), 0, 2))); !slices.Equal(got, []int32{0, 1, 2, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestDarrayHasTheExtentOfTheWholeArray(t *testing.T) {
	for rank := range 6 {
		typ := must(Darray(6, rank, []int{10, 2}, []int{DistributeCyclic, DistributeBlock},
			[]int{2, DefaultBlockSize}, []int{2, 3}, OrderC, intType))
		if typ.Lower() != 0 || typ.Extent() != 80 {
			t.Errorf("rank %d: lower bound %d, extent %d", rank, typ.Lower(), typ.Extent())
		}
	}
}

func TestMarkersSetOneBoundEach(t *testing.T) {
	typ := must(Struct([]int{1, 1, 1}, []int{-3, 0, 6}, []*Type{Marker(false), intType, Marker(true)}))
	two := must(Contiguous(2, typ))
	if got := [4]int{two.Lower(), two.Extent(), two.TrueLower(), two.TrueExtent()}; got != [4]int{-3, 18, 0, 13} {
		t.Errorf("got %v", got)
	}
	for length, extent := range []int{-10, -6} {
		typ := must(Struct([]int{1, length}, []int{10, 0}, []*Type{Marker(false), intType}))
		if typ.Lower() != 10 || typ.Extent() != extent {
			t.Errorf("a lower marker past %d ints: lower bound %d, extent %d", length, typ.Lower(), typ.Extent())
		}
	}
}

func TestEmptyBlocksMayLieAnywhere(t *testing.T) {
	typ := must(Hindexed([]int{0, 4, 0}, []int{math.MaxInt, 8, math.MinInt}, intType))
	if typ.Lower() != 8 || typ.Extent() != 16 {
		t.Errorf("lower bound %d, extent %d", typ.Lower(), typ.Extent())
	}
}

func TestAbsoluteAddresses(t *testing.T) {
	// Only C passes addresses as numbers, so this memory too is outside the Go heap.
	page := must(unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE))
	t.Cleanup(func() { _ = unix.Munmap(page) })
	data := (*[8]int32)(unsafe.Pointer(&page[0]))
	data[2], data[7] = 20, 70
	addresses := []int{int(uintptr(unsafe.Pointer(&data[7]))), int(uintptr(unsafe.Pointer(&data[2])))}
	b := must(must(HindexedBlock(1, addresses, intType)).Buffer(nil, 0, 1))
	if got := packedInts(b); b.Base != unsafe.Pointer(&data[7]) || !slices.Equal(got, []int32{70, 20}) {
		t.Errorf("got %v from %p", got, b.Base)
	}
}

func TestEmptyBuffersHoldNoAddress(t *testing.T) {
	far := must(HindexedBlock(1, []int{24}, intType))
	for _, b := range []Buffer{must(far.Buffer(nil, 0, 0)), must(must(Contiguous(0, far)).Buffer(nil, 8, math.MaxInt32))} {
		if b != (Buffer{}) {
			t.Errorf("got %+v", b)
		}
	}
}

func TestHugeTypesAreSmallAndQuick(t *testing.T) {
	data := []int32{1, 2, 3}
	typ := must(Vector(2, 1, 2, intType))
	for range 3 {
		typ = must(Hvector(1<<18, 1, 0, typ))
	}
	b := must(typ.Buffer(unsafe.Pointer(&data[0]), 0, 1))
	if got := packedInts(b.Slice(b.Len-12, 12)); b.Len != 1<<57 || !slices.Equal(got, []int32{3, 1, 3}) {
		t.Errorf("the last of %d bytes are %v", b.Len, got)
	}
	if got, _ := typ.Elements(b.Len - 4); got != 1<<55-1 {
		t.Errorf("%d elements", got)
	}
}

func TestNestingUpToTheLimit(t *testing.T) {
	data, want := make([]int32, 2*MaxDepth+1), []int32{0}
	typ := intType
	for i := 1; i <= MaxDepth; i++ {
		typ = must(Struct([]int{1, 1}, []int{0, 8 * i}, []*Type{typ, intType}))
		data[2*i], want = int32(i), append(want, int32(i))
	}
	if !slices.Equal(packedInts(must(typ.Buffer(unsafe.Pointer(&data[0]), 0, 1))), want) {
		t.Error("wrong data")
	}
	if _, err := Dup(typ); !errors.Is(err, fault.Type) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	one, none := []int{1}, []int{DistributeNone}
	ints := must(intType.Buffer(unsafe.Pointer(new([2]int32)), 0, 2))
	for name, c := range map[string]struct {
		err   error
		class fault.Class
	}{
		"negative count":       {second(Contiguous(-1, intType)), fault.Count},
		"negative length":      {second(Vector(1, -1, 1, intType)), fault.Argument},
		"size overflows":       {second(Hvector(1<<40, 1<<40, 0, intType)), fault.Count},
		"stride overflows":     {second(Vector(2, 1, math.MinInt, intType)), fault.Count},
		"offset overflows":     {second(Struct(one, []int{math.MaxInt}, []*Type{intType})), fault.Count},
		"sum overflows":        {second(HindexedBlock(1<<58, make([]int, 16), intType)), fault.Count},
		"bound overflows":      {second(Resized(intType, math.MaxInt, 2)), fault.Count},
		"array overflows":      {second(Subarray([]int{1 << 32, 1 << 32}, []int{1, 1}, []int{0, 0}, OrderC, intType)), fault.Count},
		"box outside":          {second(Subarray([]int{4}, []int{3}, []int{2}, OrderC, intType)), fault.Argument},
		"no dimensions":        {second(Subarray(nil, nil, nil, OrderC, intType)), fault.Argument},
		"bad order":            {second(Subarray(one, one, []int{0}, 7, intType)), fault.Argument},
		"rank outside":         {second(Darray(1, 1, one, none, one, one, OrderC, intType)), fault.Rank},
		"grid of another size": {second(Darray(2, 0, one, none, one, one, OrderC, intType)), fault.Argument},
		"blocks too small":     {second(Darray(1, 0, []int{2}, []int{DistributeBlock}, one, one, OrderC, intType)), fault.Argument},
		"null buffer":          {second(intType.Buffer(nil, 0, 1)), fault.Buffer},
		"too many elements":    {second(intType.Bytes(math.MaxInt)), fault.Count},
		"pack past the end":    {second(ints.PackAt(make([]byte, 8), 1)), fault.Truncate},
		"negative position":    {second(ints.UnpackAt(make([]byte, 8), -1)), fault.Argument},
		"short external32":     {second(intType.UnpackExternal(ints, make([]byte, 7), 0)), fault.Truncate},
	} {
		if !errors.Is(c.err, c.class) {
			t.Errorf("%s: got %v, want %v", name, c.err, c.class)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestRecipeKeepsItsOwnArguments(t *testing.T) {
	lengths, displacements := []int{2, 0}, []int{8, -8}
	typ := must(Struct(lengths, displacements, []*Type{intType, intType}))
	clear(lengths)
	clear(displacements)
	want := [6]Argument{{RoleCount, []int{2, 2, 0}}, {RoleAddress, []int{8, -8}}}
	if got := typ.Recipe().Arguments(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestEveryBlockSize(t *testing.T) {
	for size := 1; size <= 2100; size += 1 + size/140*50 {
		const count = 9
		memory, want := noise(count*(size+3), 1), []byte{}
		for block := range slices.Chunk(memory, size+3) {
			want = append(want, block[:size]...)
		}
		after := slices.Clone(memory)
		b, got := Strided(unsafe.Pointer(&memory[0]), count, size, size+3), make([]byte, count*size)
		b.Pack(got, 0)
		b.Unpack(make([]byte, b.Len), 0)
		b.Unpack(got, 0)
		if !bytes.Equal(got, want) || !bytes.Equal(memory, after) {
			t.Errorf("blocks of %d bytes are wrong", size)
		}
	}
}

func particles(count int) Buffer {
	particle := must(Struct([]int{1, 3, 1}, []int{0, 8, 40}, []*Type{charType, doubleType, must(Vector(2, 1, 2, intType))}))
	return must(particle.Buffer(unsafe.Pointer(&noise(count*particle.Extent(), 1)[0]), 0, count))
}

func TestStreamingAllocatesNothing(t *testing.T) {
	a, b := particles(500), particles(500)
	column := must(Vector(4, 1, 2, intType))
	if n := testing.AllocsPerRun(10, func() {
		var piece [100]byte
		a.Pack(piece[:], 77)
		a.Unpack(piece[:], 77)
		Copy(a, b)
		must(column.Buffer(a.Base, 0, 3)).Pack(piece[:], 0)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestGoroutinesShareABuffer(t *testing.T) {
	const piece = 101
	src, dst := particles(piece), particles(piece)
	want, got := noise(src.Len, 2), make([]byte, src.Len)
	src.Unpack(want, 0)
	var all sync.WaitGroup
	for offset := 0; offset < src.Len; offset += piece {
		all.Go(func() { Copy(dst.Slice(offset, piece), src.Slice(offset, piece)) })
	}
	all.Wait()
	if dst.Pack(got, 0); !bytes.Equal(got, want) {
		t.Error("wrong data")
	}
}

func TestX87AndBinary128(t *testing.T) {
	for _, c := range []struct {
		name, quad, x87 string // both with the high byte first
		exact           bool
	}{
		{"one", "3fff0000000000000000000000000000", "3fff8000000000000000", true},
		{"minus pi", "c000921fb54442d1846a000000000000", "c000c90fdaa22168c235", true},
		{"subnormal", "00000000000000000002000000000000", "00000000000000000001", true},
		{"infinity", "7fff0000000000000000000000000000", "7fff8000000000000000", true},
		{"pi rounds up", "4000921fb54442d18469898cc51701b8", "4000c90fdaa22168c235", false},
		{"tie to even, down", "3fff0000000000000001000000000000", "3fff8000000000000000", false},
		{"tie to even, up", "3fff0000000000000003000000000000", "3fff8000000000000002", false},
		{"carry", "3fffffffffffffffffffffffffffffff", "40008000000000000000", false},
		{"NaN", "7fff0000000000000000000000000001", "7fffc000000000000000", false},
	} {
		quad, x87 := must(hex.DecodeString(c.quad)), must(hex.DecodeString("000000000000"+c.x87))
		slices.Reverse(x87)
		got := noise(16, 1)
		if quadToX87(got, quad); !bytes.Equal(got, x87) {
			t.Errorf("%s: x87 %x", c.name, got)
		}
		if x87ToQuad(x87, got); c.exact && !bytes.Equal(got, quad) {
			t.Errorf("%s: binary128 %x", c.name, got)
		}
	}
	if got := Pair(longDoubleType, intType); got.Size() != 20 || got.Extent() != 32 {
		t.Errorf("a long double and an int have size %d and extent %d", got.Size(), got.Extent())
	}
}

func BenchmarkPack(b *testing.B) {
	run := func(name string, buffer Buffer) {
		b.Run(name, func(b *testing.B) {
			packed := make([]byte, buffer.Len)
			b.SetBytes(int64(buffer.Len))
			for b.Loop() {
				buffer.Pack(packed, 0)
			}
		})
	}
	const total = 64 << 10
	base := unsafe.Pointer(&make([]byte, 3*total)[0])
	for _, size := range []int{1, 4, 8, 24, 64, 1024} {
		run(fmt.Sprint("blocks of ", size), Strided(base, total/size, size, 2*size))
	}
	scattered := make([]int, total/8)
	for i := range scattered {
		scattered[i] = 3*i + i*i%7%2
	}
	run("indexed doubles", must(must(IndexedBlock(1, scattered, doubleType)).Buffer(base, 0, 1)))
	run("structs", particles(total/33))
}

func TestCopyingIsDirectSafe(t *testing.T) {
	directsafe.Check(t, `/datatype\.(Copy|\(\*Type\)\.Buffer)$`)
}

// Each level has a run and two copies of the level below, so the layout nests as deeply as the type.
func TestDeepLayouts(t *testing.T) {
	typ, addresses := must(Contiguous(100, charType)), make([]int, 100)
	for i := range addresses {
		addresses[i] = i
	}
	for range 7 {
		extent := typ.Extent()
		twice := must(Hvector(2, 1, extent+5, typ))
		typ = must(Struct([]int{1, 1}, []int{0, 3}, []*Type{charType, twice}))
		deeper := []int{0}
		for _, origin := range []int{3, 3 + extent + 5} {
			for _, at := range addresses {
				deeper = append(deeper, origin+at)
			}
		}
		addresses = deeper
		s := sample{memory: noise(typ.Extent(), 1), addresses: addresses}
		buffer, want := must(typ.Buffer(unsafe.Pointer(&s.memory[0]), 0, 1)), s.packed()
		got := make([]byte, len(want))
		for offset := 0; offset < len(got); offset += 333 {
			buffer.Pack(got[offset:min(offset+333, len(got))], offset)
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("wrong bytes at nesting %d", buffer.Layout.nesting)
		}
	}
}
