package request

import (
	"math/bits"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A program completes a list of n requests with up to n calls, so a call must not read a long list from end to end.
// The table keeps a bookmark for it, which says which entries may have changed, and a call reads only those:
//
//  1. All entries of a new list, and those by which a list has grown.
//  2. One whose request has finished. A request that is read while it is pending gets its place as its Notify.
//  3. One that was done when it was last read, since that is where a program stores its next request.
//
// The program may also store a request anywhere else between two calls, and nothing tells of that. So a call that
// finds nothing sweeps a further part of the list, and a test may fail a few more times than it has to, which MPI allows.
// A bookmark only ever says where to look. All that a call reports, it has read from the list.

const (
	// ShortList is the most entries that a call always reads.
	ShortList = 256
	// leastSwept is the fewest that a sweep reads.
	leastSwept = 64

	bookmarkBits, placeBits = 4, 25
)

type bookmarks struct {
	// EntriesRead counts those of long lists, and those that AnyPending has read.
	EntriesRead int

	marks [1 << bookmarkBits]bookmark
	uses  uint64
}

type bookmark struct {
	base    uintptr
	length  int
	changed indexSet
	pending int    // where AnyPending begins
	swept   int    // where Sweep does
	effort  uint64 // at the last Sweep
	lastUse uint64
	notify  Notify // of its first entry
}

// bookmarkOf returns a long list's, which is good until the lock is given up. A new list takes the least recently used.
func (t *Table) bookmarkOf(l *List) *bookmark {
	chosen := 0
	for i := range t.marks {
		if t.marks[i].base == uintptr(l.Base) {
			chosen = i
			break
		}
		if t.marks[i].lastUse < t.marks[chosen].lastUse {
			chosen = i
		}
	}
	b := &t.marks[chosen]
	if b.base != uintptr(l.Base) {
		b.base, b.length, b.pending, b.notify = uintptr(l.Base), 0, 0, notifyList|Notify(chosen)<<placeBits
	}
	if l.Len > b.length {
		b.changed.addRange(b.length, l.Len)
	}
	t.uses++
	b.length, b.lastUse = l.Len, t.uses
	return b
}

// IsPlace reports whether a Notify is a place in a list, which anyone who needs to be told may overwrite.
func (n Notify) IsPlace() bool { return (n-notifyList)>>(bookmarkBits+placeBits) == 0 }

func (t *bookmarks) noteFinished(place Notify) {
	b := &t.marks[place>>placeBits%(1<<bookmarkBits)]
	if i := int(place % (1 << placeBits)); i < b.length {
		b.changed.add(i)
	}
}

// read reports whether an entry is done. If it is pending, it will tell the bookmark when it has finished.
func (t *Table) read(l *List, b *bookmark, i int) (done bool) {
	goruntime.InlineOuter(func() {
		r, state := t.resolveAt(l, i)
		if done = state == Done; state == Pending && (r.Notify == 0 || r.Notify.IsPlace()) {
			r.Notify = b.notify | Notify(i)%(1<<placeBits)
		}
	})
	return done
}

func (t *Table) nextChangedAndDone(l *List, from int) int {
	b := t.bookmarkOf(l)
	for i := b.changed.next(from); uint(i) < uint(l.Len); i = b.changed.next(i + 1) {
		if t.EntriesRead++; t.read(l, b, i) {
			return i
		}
		b.changed.remove(i)
	}
	return -1
}

// Sweep reads n more entries of a long list, from an index on and round its end. effort is a number that rises with
// what the program does, and n is leastSwept more than it has risen since the last Sweep.
func (t *Table) Sweep(l *List, effort uint64) (from, n int) {
	b := t.bookmarkOf(l)
	from, n = b.swept%l.Len, leastSwept+int(min(effort-b.effort, uint64(l.Len-leastSwept)))
	i := from
	for range n {
		if t.read(l, b, i) {
			b.changed.add(i)
		}
		if i++; i == l.Len {
			i = 0
		}
	}
	b.swept, b.effort = i, effort
	t.EntriesRead += n
	return from, n
}

// Distrust has the next call read all of a list.
func (t *Table) Distrust(l *List) {
	if l.Len > ShortList {
		t.bookmarkOf(l).changed.addRange(0, l.Len)
	}
}

// An indexSet has a bit for each index, and a bit in summary for each of its words that is not zero.
type indexSet struct{ words, summary []uint64 }

func (s *indexSet) add(i int) {
	s.words[i>>6] |= 1 << (i & 63)
	s.summary[i>>12] |= 1 << (i >> 6 & 63)
}

func (s *indexSet) remove(i int) {
	if s.words[i>>6] &^= 1 << (i & 63); s.words[i>>6] == 0 {
		s.summary[i>>12] &^= 1 << (i >> 6 & 63)
	}
}

// addRange makes room too. It may add a few indexes beyond the end.
func (s *indexSet) addRange(from, to int) {
	if to > len(s.words)<<6 {
		goruntime.Enter(func() {
			more := to>>12 + 1
			s.words, s.summary = append(s.words, make([]uint64, more<<6)...), append(s.summary, make([]uint64, more)...)
		})
	}
	for i := from; i < to; i = (i | 63) + 1 {
		s.add(i)
		s.words[i>>6] |= ^uint64(0) << (i & 63)
	}
}

// next returns the lowest index from some index on, or -1.
func (s *indexSet) next(from int) int {
	word := from >> 6
	if word >= len(s.words) {
		return -1
	}
	if rest := s.words[word] >> (from & 63); rest != 0 {
		return from + bits.TrailingZeros64(rest)
	}
	for word++; word < len(s.words); word = (word | 63) + 1 {
		if rest := s.summary[word>>6] >> (word & 63); rest != 0 {
			word += bits.TrailingZeros64(rest)
			return word<<6 + bits.TrailingZeros64(s.words[word])
		}
	}
	return -1
}
