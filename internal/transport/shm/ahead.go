package shm

import "github.com/sluice-mpi/sluice/internal/base/goruntime"

// A prefetcher uses a rank's waiting time to fetch the cache lines of its next payload, so that the copy will not wait
// for the other core. It guesses that the rank will send as much as it did before the wait. It leaves a gap first,
// because the reader's processor prefetches past the end of each payload, and would take nearer lines back.
type prefetcher struct {
	writer goruntime.Unowned[writer] // a lane's; nil when there is nothing to fetch
	area   int
	begun  bool
	bytes  int // sent since the last wait, and then left to fetch
	at     uint32
}

const (
	prefetchGap, mostPrefetched = 7 << 10, 32 << 10
	prefetchedAtOnce            = 16 * lineSize
)

// note counts a payload that is being sent.
func (f *prefetcher) note(w *writer, area, n int) {
	if f.writer.Get() != w || f.area != area || f.begun {
		*f = prefetcher{area: area}
		f.writer.Set(w)
	}
	f.bytes = min(f.bytes+n, mostPrefetched)
}

// step fetches a few lines.
func (f *prefetcher) step() {
	w, a := f.writer.Get(), f.area
	if !f.begun {
		w.gap[a], f.bytes = uint32(min(prefetchGap, w.extent[a]/8&^(lineSize-1))), min(f.bytes, w.extent[a]/2)
		at, end := w.fit(f.bytes, a)
		if !w.free(end, a) {
			w.refresh()
		}
		if f.begun, f.at = true, at; !w.free(end, a) {
			f.writer.Set(nil)
			return
		}
		w.gap[a] = at - w.next[a]
	}
	n := min(f.bytes, prefetchedAtOnce)
	prefetchLines(&w.payload(f.at, n, a == 1)[0], n)
	if f.at, f.bytes = f.at+uint32(n), f.bytes-n; f.bytes == 0 {
		f.writer.Set(nil)
	}
}
