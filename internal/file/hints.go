package file

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// hintValues is what the hints have set. Rank 0's values hold for all ranks.
type hintValues struct {
	Chunk                 int  // the bytes of the file that an aggregator buffers at once
	ReadChunk, WriteChunk int  // the same for an independent access
	OnlyCollective        bool // the program makes no independent access
	Aggregators           int  // 0 for the default
	Reads, Writes, Sieves choice
	Permissions           int
}

// hints are never changed, only replaced, so an access can keep its own.
type hints struct {
	hintValues
	aggregators []int // the ranks that touch the disk in a two-phase access
}

// A choice says whether a technique is used.
type choice int

const (
	automatic choice = iota
	enable
	disable
)

var choices = []string{"automatic", "enable", "disable"}

const (
	// The default chunk is a whole number of stripes on the usual parallel file systems, and stays in the cache.
	defaultChunk = 1 << 20
	longestChunk = 1 << 30 // a Stripe has 32 bits
	// More writers than this on one host only queue for the file's lock in the kernel.
	aggregatorsOnHost = 4
)

func defaultHints() *hints {
	return &hints{hintValues: hintValues{Chunk: defaultChunk, ReadChunk: defaultChunk, WriteChunk: defaultChunk, Permissions: 0o666}}
}

// take reads the hints, and ignores what it does not understand, as MPI asks.
func (t *hintValues) take(given *info.Hints) {
	value := func(key string) string {
		text, _ := given.Get(key)
		return strings.ToLower(strings.TrimSpace(text))
	}
	for key, chunk := range t.chunks() {
		if n, err := strconv.Atoi(value(key)); err == nil && n > 0 {
			*chunk = min(n, longestChunk)
		}
	}
	if n, err := strconv.Atoi(value("cb_nodes")); err == nil && n > 0 {
		t.Aggregators = n
	}
	if n, err := strconv.ParseUint(value("file_perm"), 8, 9); err == nil {
		t.Permissions = int(n)
	}
	if c, ok := map[string]choice{"true": automatic, "false": disable}[value("collective_buffering")]; ok {
		t.Reads, t.Writes = c, c
	}
	for key, c := range t.choices() {
		if i := slices.Index(choices, value(key)); i >= 0 {
			*c = choice(i)
		}
	}
	if only, err := strconv.ParseBool(value("romio_no_indep_rw")); err == nil {
		t.OnlyCollective = only
	}
	if t.OnlyCollective {
		t.Reads, t.Writes = enable, enable
	}
}

func (t *hintValues) chunks() map[string]*int {
	return map[string]*int{"cb_buffer_size": &t.Chunk, "ind_rd_buffer_size": &t.ReadChunk, "ind_wr_buffer_size": &t.WriteChunk}
}

// choices have ROMIO's names, which programs and libraries already set.
func (t *hintValues) choices() map[string]*choice {
	return map[string]*choice{"romio_cb_read": &t.Reads, "romio_cb_write": &t.Writes, "romio_ds_read": &t.Sieves}
}

// adopt applies the given hints on rank 0, and gives every rank the result. It is collective.
func (r *ranks) adopt(old *hints, given *info.Hints) (*hints, error) {
	message := []hintValues{old.hintValues}
	if given != nil {
		message[0].take(given)
	}
	if err := r.run(coll.Bcast(datatype.Values(message), 0)); err != nil {
		return nil, err
	}
	if message[0] == old.hintValues && old.aggregators != nil {
		return old, nil
	}
	return &hints{message[0], r.pickAggregators(message[0].Aggregators)}, nil
}

// pickAggregators takes the first rank of each host, then the second, and so on.
func (r *ranks) pickAggregators(wanted int) []int {
	all, places, seen, usual := make([]int, r.size), make([]int, r.size), map[int]int{}, 0
	for rank, peer := range r.context.Peers {
		host := r.engine.Host(int(peer))
		all[rank], places[rank] = rank, seen[host]
		seen[host]++
		usual += number(places[rank] < aggregatorsOnHost)
	}
	slices.SortStableFunc(all, func(a, b int) int { return places[a] - places[b] })
	return slices.Clone(all[:min(r.size, cmp.Or(wanted, usual))])
}

// SetHints is collective. They may be nil.
func (f *File) SetHints(given *info.Hints) error {
	return f.collectively(func(o options) error { return f.setHints(o, given) })
}

func (f *File) setHints(o options, given *info.Hints) error {
	h, err := f.adopt(o.hints, given)
	if err == nil {
		f.mu.Lock()
		f.hints = h
		f.mu.Unlock()
	}
	return err
}

// Hints sets the hints that are in use.
func (f *File) Hints(used *info.Hints) {
	o, _ := f.current()
	h := o.hints
	used.Set("cb_buffer_size", strconv.Itoa(h.Chunk))
	used.Set("cb_nodes", strconv.Itoa(len(h.aggregators)))
	if h.Reads == h.Writes {
		used.Set("collective_buffering", strconv.FormatBool(h.Reads != disable))
	}
	used.Set("file_perm", fmt.Sprintf("%04o", h.Permissions))
	used.Set("ind_rd_buffer_size", strconv.Itoa(h.ReadChunk))
	used.Set("ind_wr_buffer_size", strconv.Itoa(h.WriteChunk))
	used.Set("romio_no_indep_rw", strconv.FormatBool(h.OnlyCollective))
	used.Set("romio_cb_read", choices[h.Reads])
	used.Set("romio_cb_write", choices[h.Writes])
	used.Set("romio_ds_read", choices[h.Sieves])
	used.Set("romio_ds_write", choices[disable])
}
