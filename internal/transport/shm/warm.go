package shm

// A rank that has sent a payload and now waits is likely to send as much again. Meanwhile it fetches the lines
// for that, so that the copy will not wait for the other core. It leaves a gap first, because the reader's
// processor runs on past the end of each payload, and would take them back.
type warmth struct {
	writer *writer // nil when there is nothing to fetch
	area   int
	begun  bool
	bytes  int // sent since the last wait, and then left to fetch
	at     uint32
}

const (
	warmthGap, mostWarmed = 7 << 10, 32 << 10
	warmedAtOnce          = 16 * lineSize
)

func (h *warmth) note(w *writer, area, n int) {
	if h.writer != w || h.area != area || h.begun {
		*h = warmth{writer: w, area: area}
	}
	h.bytes = min(h.bytes+n, mostWarmed)
}

// step fetches a few lines.
func (h *warmth) step() {
	w, a := h.writer, h.area
	if !h.begun {
		w.gap[a], h.bytes = uint32(min(warmthGap, w.extent[a]/8&^(lineSize-1))), min(h.bytes, w.extent[a]/2)
		at, end := w.fit(h.bytes, a)
		if !w.free(end, a) {
			w.refresh()
		}
		if h.begun, h.at = true, at; !w.free(end, a) {
			h.writer = nil
			return
		}
		w.gap[a] = at - w.next[a]
	}
	n := min(h.bytes, warmedAtOnce)
	prefetchLines(&w.payload(h.at, n, a == 1)[0], n)
	if h.at, h.bytes = h.at+uint32(n), h.bytes-n; h.bytes == 0 {
		h.writer = nil
	}
}
