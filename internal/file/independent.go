package file

import (
	"iter"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

const (
	// callBytes can be copied in about the time that a call to the file system takes.
	callBytes = 8 << 10
	// roundTripBytes is the same for a call that goes to a server.
	roundTripBytes = 64 << 10
	// directChunk keeps several of a direct read's requests on their way at once.
	directChunk = 4 << 20
)

// independent moves a buffer to or from a position with no help from other ranks, and returns the bytes moved.
func (t *transfer) independent(b datatype.Buffer, position int) (done int, err error) {
	if b.Len == 0 {
		return 0, nil
	}
	from, to := t.view.bounds(position, b.Len)
	sieves := !t.Write && t.hints.Sieves != disable && to-from > b.Len && t.view.ascends(position, b.Len)
	// A direct read never lands in the caller's buffer. NFS leaves padding after the end of the file, and
	// a fork meanwhile can give the bytes to the child.
	staged := !t.Write && t.file.disk.direct
	if b.Layout == nil && !sieves && !staged {
		return t.runByRun(b.Contiguous(), position)
	}
	chunk := t.hints.ReadChunk
	if t.Write {
		chunk = t.hints.WriteChunk
	} else if staged && !sieves {
		chunk = max(chunk, directChunk)
	}
	room := t.file.engine.Scratch(min(chunk, max(b.Len, to-from)))
	defer t.file.engine.ReleaseScratch(room)
	var stripes []datatype.Stripe
	for whole := true; whole && err == nil && done < b.Len; {
		at, n, moved := position+done, min(len(room), b.Len-done), 0
		if sieves {
			from = t.view.Offset(at)
			n = t.view.Before(from+len(room), at, n)
			stripes = t.view.AppendStripes(stripes[:0], at, n, from)
			to = t.view.Offset(at+n-1) + 1
		}
		switch part := b.Slice(done, n); {
		case sieves && (t.hints.Sieves == enable || t.worthSieving(stripes, to-from)):
			moved, err = t.file.disk.read(room[:to-from], from)
			moved = t.view.Before(from+moved, at, n)
			datatype.Copy(part.Slice(0, moved), datatype.Striped(room, stripes))
		case part.Layout == nil && !staged:
			moved, err = t.runByRun(part.Contiguous(), at)
		case t.Write:
			part.Pack(room[:n], 0)
			moved, err = t.runByRun(room[:n], at)
		default:
			moved, err = t.runByRun(room[:n], at)
			part.Unpack(room[:moved], 0)
		}
		done, whole = done+moved, moved == n
	}
	return done, err
}

// worthSieving reports whether one read of a span, gaps and all, beats a read for each run.
func (t *transfer) worthSieving(stripes []datatype.Stripe, span int) bool {
	runs := 0
	for _, s := range stripes {
		runs += int(s.Count)
	}
	if t.file.disk.uncached {
		return span <= (runs-1)*roundTripBytes
	}
	return span <= (runs-1)*callBytes
}

func (t *transfer) runByRun(data []byte, position int) (done int, err error) {
	d := t.file.disk
	if (t.Write || d.direct) && len(data) > 0 {
		switch from, to := t.view.bounds(position, len(data)); {
		case to-from <= len(data):
		case t.Write:
			return d.writeRuns(runsOf(t.view, data, position))
		default:
			return d.overlapped(false, runsOf(t.view, data, position))
		}
	}
	for offset, size := range t.view.Runs(position, len(data)) {
		var n int
		n, err = d.move(t.Write, data[done:][:size], offset)
		if done += n; n < size || err != nil {
			break
		}
	}
	return done, err
}

// runsOf yields each unbroken part of some data, after its offset in the file.
func runsOf(v *view, data []byte, position int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		done := 0
		for offset, size := range v.Runs(position, len(data)) {
			if !yield(offset, data[done:][:size]) {
				return
			}
			done += size
		}
	}
}
