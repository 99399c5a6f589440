package coll

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

const word = 8

// scramble neither commutes nor associates, so only the one right tree gives the right bits.
func scramble(left, right uint64) uint64 {
	x := left*0x9e3779b97f4a7c15 + right
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9
}

// A wordOp applies a function to elements of so many words.
type wordOp struct {
	words int
	f     func(left, right uint64) uint64
}

func (w *wordOp) Combine(left, right unsafe.Pointer, count int) {
	l, r := unsafe.Slice((*uint64)(left), count*w.words), unsafe.Slice((*uint64)(right), count*w.words)
	for i := range r {
		r[i] = w.f(l[i], r[i])
	}
}

func scrambling(words int) Op { return Op{Size: words * word, Func: &wordOp{words, scramble}} }

var adding = Op{Size: word, Func: &wordOp{1, func(left, right uint64) uint64 { return left + right }}}

// pattern returns word i of what job rank from has for peer to.
func pattern(from, to, i int) uint64 { return uint64(from+1)<<48 | uint64(to+1)<<32 | uint64(i) }

// treeOf is the reference for reductions: word i over the peer IDs from lo to hi-1.
func treeOf(lo, hi, i int) uint64 {
	if hi-lo == 1 {
		return pattern(lo, 0, i)
	}
	half := 1
	for 2*half < hi-lo {
		half *= 2
	}
	return scramble(treeOf(lo, lo+half, i), treeOf(lo+half, hi, i))
}

// A trial is one call, as every rank sees it.
type trial struct {
	kind    kind
	count   int // of elements in a block or a vector; the v forms go from none to this many
	element int // words in an element
	root    int // in the job
	salt    int // settles the lengths of the v forms, and which ranks work in place or with gaps
	plain   bool
}

// A side is one rank's view of the groups of a trial, which are ranges of peer IDs.
type side struct {
	me, lo, hi         int
	remoteLo, remoteHi int // the same as lo and hi on an intracommunicator
}

func intra(me, size int) side { return side{me, 0, size, 0, size} }

func across(me, first, size int) side {
	if me < first {
		return side{me, 0, first, first, size}
	}
	return side{me, first, size, 0, first}
}

func (s side) inter() bool { return s.lo != s.remoteLo }

func (s side) root(id int) int {
	switch {
	case id >= s.remoteLo && id < s.remoteHi:
		return id - s.remoteLo
	case id == s.me:
		return Root
	}
	return engine.ProcNull
}

// length returns the words in a block between two peer IDs. It is symmetric, as in place needs.
func (t trial) length(a, b int) int {
	if kinds[t.kind].regular {
		return t.count * t.element
	}
	return t.count * int(scramble(uint64(a*b+a+b), uint64(t.salt))>>40%4) / 3 * t.element
}

// A fixture is one rank's memory for a trial. With shapesOnly, its buffers have lengths but no bytes.
type fixture struct {
	shapesOnly, gaps bool
	memory           [][]byte
	fills, wants     []content
}

type content struct {
	buffer datatype.Buffer
	word   func(i int) uint64
}

func (c content) bytes() []byte {
	packed := make([]byte, c.buffer.Len)
	for i := range len(packed) / word {
		binary.NativeEndian.PutUint64(packed[i*word:], c.word(i))
	}
	return packed
}

const untouched = 0xa5

// buffer returns room for so many words. With gaps, 4 unused bytes follow each half word.
func (f *fixture) buffer(words int) datatype.Buffer {
	switch {
	case f.shapesOnly:
		return datatype.Strided(nil, 2*words, word/2, word)
	case f.gaps:
		f.memory = append(f.memory, make([]byte, 2*words*word+1))
		return datatype.Strided(unsafe.Pointer(&f.memory[len(f.memory)-1][0]), 2*words, word/2, word)
	}
	f.memory = append(f.memory, make([]byte, words*word+1))
	return datatype.Bytes(f.memory[len(f.memory)-1][:words*word])
}

// blocks returns one buffer with a part for each remote rank, and the parts.
func (f *fixture) blocks(s side, words func(peer int) int) (datatype.Buffer, []datatype.Buffer) {
	total := 0
	for peer := s.remoteLo; peer < s.remoteHi; peer++ {
		total += words(peer)
	}
	whole, parts, at := f.buffer(total), make([]datatype.Buffer, s.remoteHi-s.remoteLo), 0
	for i := range parts {
		parts[i] = whole.Slice(at, words(s.remoteLo+i)*word)
		at += parts[i].Len
	}
	return whole, parts
}

func (f *fixture) fill(b datatype.Buffer, from, to int) {
	if !f.shapesOnly {
		f.fills = append(f.fills, content{b, func(i int) uint64 { return pattern(from, to, i) }})
	}
}

func (f *fixture) want(b datatype.Buffer, from, to int) {
	if !f.shapesOnly {
		f.wants = append(f.wants, content{b, func(i int) uint64 { return pattern(from, to, i) }})
	}
}

// source is fill for a buffer that the call must not change.
func (f *fixture) source(b datatype.Buffer, from, to int) {
	f.fill(b, from, to)
	f.want(b, from, to)
}

func (f *fixture) reset() {
	for _, memory := range f.memory {
		copy(memory, bytes.Repeat([]byte{untouched}, len(memory)))
	}
	for _, c := range f.fills {
		c.buffer.Unpack(c.bytes(), 0)
	}
}

// verify checks the results, and that nothing was written outside the buffers.
func (f *fixture) verify() error {
	for n, c := range f.wants {
		got := make([]byte, c.buffer.Len)
		c.buffer.Pack(got, 0)
		for i := range len(got) / word {
			if got, want := binary.NativeEndian.Uint64(got[i*word:]), c.word(i); got != want {
				return fmt.Errorf("buffer %d, word %d: got %#x, want %#x", n, i, got, want)
			}
		}
	}
	blank := bytes.Repeat([]byte{untouched}, word)
	for _, c := range slices.Concat(f.fills, f.wants) {
		content{c.buffer, func(int) uint64 { return binary.NativeEndian.Uint64(blank) }}.store()
	}
	for _, memory := range f.memory {
		if bytes.Count(memory, blank[:1]) != len(memory) {
			return fmt.Errorf("bytes outside the buffers were written")
		}
	}
	return nil
}

func (c content) store() { c.buffer.Unpack(c.bytes(), 0) }

// stage makes one rank's call, and the memory that shows whether it worked.
func (t trial) stage(s side, f *fixture) Call {
	dice := scramble(uint64(s.me), uint64(t.salt)) >> 40
	f.gaps = !t.plain && dice%3 == 0
	inPlace := !t.plain && !s.inter() && dice/3%2 == 0
	switch {
	case t.kind == barrier:
		return Barrier()
	case t.kind.rooted() && s.root(t.root) == engine.ProcNull:
		return Call{kind: t.kind, root: engine.ProcNull}
	case t.kind == bcast:
		buffer := f.buffer(t.length(0, 0))
		if f.want(buffer, t.root, 0); s.me == t.root {
			f.fill(buffer, t.root, 0)
		}
		return Bcast(buffer, s.root(t.root))
	case t.kind.reduces():
		return t.stageReduction(s, f, inPlace)
	case t.kind == alltoall || t.kind == alltoallv:
		return t.stageAlltoall(s, f, inPlace)
	}
	return t.stageBlocks(s, f, inPlace)
}

func (t trial) stageBlocks(s side, f *fixture, inPlace bool) Call {
	scattering := t.kind == scatter || t.kind == scatterv
	ofOwn, ofAll := f.source, f.want
	if scattering {
		ofOwn, ofAll = f.want, f.source
	}
	var whole datatype.Buffer
	var parts []datatype.Buffer
	holdsAll := !t.kind.rooted() || s.me == t.root
	if holdsAll {
		whole, parts = f.blocks(s, func(peer int) int { return t.length(peer, peer) })
		for i, part := range parts {
			ofAll(part, s.remoteLo+i, 0)
		}
	}
	own := InPlace()
	switch {
	case holdsAll && inPlace:
		f.fill(parts[s.me], s.me, 0)
	case !t.kind.rooted() || s.root(t.root) != Root:
		own = f.buffer(t.length(s.me, s.me))
		ofOwn(own, s.me, 0)
	}
	root := s.root(t.root)
	return map[kind]Call{
		gather: Gather(own, whole, root), gatherv: Gatherv(own, parts, root),
		scatter: Scatter(whole, own, root), scatterv: Scatterv(parts, own, root),
		allgather: Allgather(own, whole), allgatherv: Allgatherv(own, parts),
	}[t.kind]
}

func (t trial) stageAlltoall(s side, f *fixture, inPlace bool) Call {
	words := func(peer int) int { return t.length(s.me, peer) }
	out, outs := f.blocks(s, words)
	in, ins, fill := InPlace(), outs, f.fill
	if !inPlace {
		in, ins = f.blocks(s, words)
		fill = f.source
	}
	for i := range outs {
		fill(ins[i], s.me, s.remoteLo+i)
		f.want(outs[i], s.remoteLo+i, s.me)
	}
	switch {
	case t.kind == alltoall:
		return Alltoall(in, out)
	case inPlace:
		return AlltoallvInPlace(outs)
	}
	return Alltoallv(ins, outs)
}

// shares returns the counts of a reduce-scatter. Those of two groups have the same sum.
func (t trial) shares(s side) []int {
	counts := make([]int, s.hi-s.lo)
	for i := range counts {
		if counts[i] = t.length(i, i) / t.element; s.inter() {
			counts[i] = t.count * (s.remoteHi - s.remoteLo)
		}
	}
	if last := len(counts) - 1; s.inter() && t.kind == reduceScatter && last > 0 {
		counts[0], counts[last] = 0, 2*counts[last]
	}
	return counts
}

func (t trial) stageReduction(s side, f *fixture, inPlace bool) Call {
	total, start, kept, hi := t.count*t.element, 0, t.count*t.element, s.remoteHi
	var counts []int
	switch {
	case t.kind.scatters():
		counts, total = t.shares(s), 0
		for i, count := range counts {
			if s.lo+i == s.me {
				start, kept = total, count*t.element
			}
			total += count * t.element
		}
	case t.kind == scan:
		hi = s.me + 1
	case t.kind == exscan:
		hi = s.me
	case t.kind == reduce && s.me != t.root:
		kept, inPlace = 0, false
	}
	in, out := InPlace(), f.buffer(kept)
	if inPlace {
		out = f.buffer(total)
		f.fill(out, s.me, 0)
	} else {
		in = f.buffer(total)
		f.source(in, s.me, 0)
	}
	if hi > 0 {
		f.wants = append(f.wants, content{out.Slice(0, kept*word), func(i int) uint64 { return treeOf(s.remoteLo, hi, start+i) }})
	} else if inPlace {
		f.want(out, s.me, 0)
	}
	op := scrambling(t.element)
	return map[kind]Call{
		reduce: Reduce(in, out, op, s.root(t.root)), allreduce: Allreduce(in, out, op),
		reduceScatter: ReduceScatter(in, out, counts, op), reduceScatterBlock: ReduceScatterBlock(in, out, op),
		scan: Scan(in, out, op), exscan: Exscan(in, out, op),
	}[t.kind]
}

// try runs a trial at one rank, and compares the outcome with the reference.
func (t trial) try(team *Team, s side, f form) error {
	var memory fixture
	if err := perform(team, f, t.stage(s, &memory), memory.reset, memory.verify); err != nil {
		return fmt.Errorf("%v %v %+v: %w", f, t.kind, t, err)
	}
	return nil
}
