package trace

import (
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// MostBytes is where a trace stops, since a browser could not open much more.
const MostBytes = 256 << 20

const (
	opening = `{"displayTimeUnit":"ns","otherData":{"format":"sluice-trace","version":1},"traceEvents":[`
	closing = "\n]}\n"

	// Each rank is a process, with these threads.
	messagesThread, firstWaitThread = 1, 2
)

// A Writer turns batches into a file that is complete after each. It keeps no events.
type Writer struct {
	file         io.WriterAt
	length, most int64 // without closing
	origin       int64
	threads      map[int]int // the last that has a name, for each rank
	text         []byte
	// Full says that events were left out because the file had reached its limit.
	Full bool
	// Dropped counts the events for which ranks had no room.
	Dropped int64
}

// NewWriter starts a trace of about most bytes at most.
func NewWriter(file io.WriterAt, most int64) (*Writer, error) {
	w := &Writer{file: file, most: most, threads: map[int]int{}, text: []byte(opening)}
	return w, w.flush()
}

// Write adds a batch.
func (w *Writer) Write(b *Batch) error {
	if w.origin == 0 {
		w.origin = b.Epoch - int64(time.Minute) // no time may be negative, and another rank may have begun earlier
	}
	if w.threads[b.Rank] == 0 {
		w.add(`{"ph":"M","pid":%d,"name":"process_name","args":{"name":%s}}`, pid(b.Rank), quote(fmt.Sprintf("rank %d on %s", b.Rank, b.Host)))
		w.add(`{"ph":"M","pid":%d,"name":"process_sort_index","args":{"sort_index":%d}}`, pid(b.Rank), b.Rank)
	}
	names := make([][]byte, len(b.Sites))
	for i, site := range b.Sites {
		names[i] = quote(site.String())
	}
	for _, e := range b.Events {
		if w.Full = w.Full || w.length+int64(len(w.text)) > w.most; w.Full {
			return w.flush()
		}
		if e.Kind != Wait {
			w.message(b, e)
		} else if int(e.Serial) < len(names) {
			w.wait(b, e, names[e.Serial])
		}
		if len(w.text) >= 64<<10 {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	if w.Dropped += b.Dropped; b.Dropped > 0 {
		w.add(`{"ph":"i","s":"p",%s,"name":"%d events dropped from here"}`, w.place(b, messagesThread, b.DroppedAt), b.Dropped)
	}
	return w.flush()
}

// pid is never zero, which Perfetto takes for the kernel's idle task.
func pid(rank int) int { return rank + 1 }

func (w *Writer) message(b *Batch, e Event) {
	place, from, to := w.place(b, messagesThread, e.Start), b.Rank, int(e.Peer)
	name, arrow := "send to", `"ph":"s"`
	if e.Kind == Receive {
		name, arrow, from, to = "receive from", `"ph":"f","bp":"e"`, to, from
	}
	w.add(`{"ph":"X",%s,"dur":0.001,"cat":"message","name":"%s %d","args":{"tag":%d,"bytes":%d}}`, place, name, e.Peer, e.Tag, e.Length)
	w.add(`{%s,%s,"cat":"message","name":"message","id":%d}`, arrow, place, (int(e.Serial)*b.Size+from)*b.Size+to)
}

func (w *Writer) wait(b *Batch, e Event, name []byte) {
	var peer string
	if e.Peer >= 0 {
		peer = fmt.Sprintf(`,"args":{"for rank":%d}`, e.Peer)
	}
	w.add(`{"ph":"X",%s,"dur":%d.%03d,"cat":"wait","name":%s%s}`, w.place(b, firstWaitThread+int(e.Track), e.Start), max(0, e.Length)/1000, max(0, e.Length)%1000, name, peer)
}

// place returns the fields that say where an event lies, and names its thread if that is new.
func (w *Writer) place(b *Batch, thread int, at int64) string {
	const threads = 512 // more than there are tracks; Perfetto wants a thread's number unique among all processes
	for w.threads[b.Rank] < thread {
		w.threads[b.Rank]++
		name := "waits"
		if w.threads[b.Rank] == messagesThread {
			name = "messages"
		}
		w.add(`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":%q}}`, pid(b.Rank), (b.Size+b.Rank)*threads+w.threads[b.Rank], name)
	}
	at = max(0, at+b.Epoch-w.origin)
	return fmt.Sprintf(`"pid":%d,"tid":%d,"ts":%d.%03d`, pid(b.Rank), (b.Size+b.Rank)*threads+thread, at/1000, at%1000)
}

func (w *Writer) add(format string, values ...any) {
	if w.length+int64(len(w.text)) > int64(len(opening)) {
		w.text = append(w.text, ',')
	}
	w.text = fmt.Appendf(append(w.text, '\n'), format, values...)
}

func (w *Writer) flush() error {
	_, err := w.file.WriteAt(append(w.text, closing...), w.length)
	w.length, w.text = w.length+int64(len(w.text)), w.text[:0]
	return err
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // no string fails
	return quoted
}
