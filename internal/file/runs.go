package file

import (
	"iter"
	"os"
	"sync"
)

// A write through a fine view has many short runs, and a system call for each would take most of its time. Reading
// the span, filling in the runs and writing it back would destroy what another writer stores between them meanwhile,
// unless every writer took locks. So on a local disk the runs are stored through a shared mapping of the file, which
// changes their bytes alone.

const (
	// batchRuns is the most that one system call can store: IOV_MAX.
	batchRuns = 1024
	// mappingBytes is how much of the file is mapped at once, and so counts as the rank's resident memory.
	mappingBytes = 4 << 20
	// Making a mapping costs about as much as this many writes, and so does the first store to each of its pages.
	writesPerMapping, writesPerPage = 16, 3
)

// A fileRun is bytes with their offset in the file.
type fileRun struct {
	offset int
	data   []byte
}

// A runWriter gathers the runs of one access into batches.
type runWriter struct {
	disk     *disk
	batch    []fileRun
	from, to int // the batch lies between these offsets
	pages    int // that it touches
	mapping  mapping
}

var runWriters = sync.Pool{New: func() any { return new(runWriter) }}

// writeRuns writes runs at their offsets. It counts the bytes up to the first failure.
func (d *disk) writeRuns(runs iter.Seq2[int, []byte]) (done int, err error) {
	if d.direct {
		return d.overlapped(true, runs)
	}
	w := runWriters.Get().(*runWriter)
	defer runWriters.Put(w)
	defer w.mapping.close()
	w.disk = d
	for offset, data := range runs {
		if len(w.batch) == batchRuns || len(w.batch) > 0 && max(w.to, offset+len(data))-min(w.from, offset) > mappingBytes {
			n, err := w.flush()
			if done += n; err != nil {
				return done, err
			}
		}
		w.add(offset, data)
	}
	n, err := w.flush()
	return done + n, err
}

var pageBytes = os.Getpagesize()

func (w *runWriter) add(offset int, data []byte) {
	end := offset + len(data)
	if len(w.batch) == 0 {
		w.from, w.to, w.pages = offset, end, 1
	} else if (end-1)^(w.to-1) >= pageBytes { // it ends in another page
		w.pages++
	}
	if len(data) > pageBytes {
		w.pages += len(data) / pageBytes
	}
	w.from, w.to, w.batch = min(w.from, offset), max(w.to, end), append(w.batch, fileRun{offset, data})
}

// flush writes the batch and empties it. Whatever the mapping does not take is written run by run, which finds the error.
func (w *runWriter) flush() (done int, err error) {
	batch := w.batch
	w.batch = w.batch[:0]
	defer clear(batch)
	if w.disk.mappable() && len(batch) >= writesPerMapping+writesPerPage*w.pages && w.lengthen(batch) {
		done = w.mapping.store(w.disk, batch, w.from, w.to)
	}
	stored := done
	for _, r := range batch {
		if stored >= len(r.data) {
			stored -= len(r.data)
			continue
		}
		n, err := w.disk.write(r.data[stored:], r.offset+stored)
		if done, stored = done+n, 0; err != nil {
			return done, err
		}
	}
	return done, nil
}

// lengthen writes the batch's highest byte, since a store past the end of the file is lost. Unlike setting the size,
// that cannot cut off what another rank has written further on.
func (w *runWriter) lengthen(batch []fileRun) bool {
	last := len(batch) - 1
	for batch[last].offset+len(batch[last].data) != w.to {
		last--
	}
	data := batch[last].data
	_, err := w.disk.write(data[len(data)-1:], w.to-1)
	return err == nil
}

func (d *disk) mappable() bool { return d.system == local && !d.unmappable.Load() }
