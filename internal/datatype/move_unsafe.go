package datatype

import (
	"math/bits"
	"unsafe"
)

// Nothing here recurses or allocates, so a direct call from C may pack and unpack.

// Small cells are copied in batches, one run of every cell at a time. That turns an array of structs into
// a few strided copies, over memory that stays in the level-1 cache.
const (
	batchCells     = 64
	smallCellBytes = 256
)

// move copies between packed and the layout's stream from byte skip on. It looks up each part that nests at most
// once from the top, and so needs no stack.
func (l *Layout) move(base unsafe.Pointer, skip int, packed []byte, packing bool) {
	for len(packed) > 0 {
		part, offset, within, n := l, 0, skip, len(packed)
		for part != nil && part.nesting > 1 {
			offset, within = offset+within/part.size*part.stride, within%part.size
			i := part.blockAt(within)
			b := &part.blocks[i]
			part, offset, within, n = b.layout, offset+b.offset, within-start(part.blocks, i), min(n, b.end-within)
		}
		switch {
		case part == nil:
			moveRun(unsafe.Add(base, offset+within), packed[:n], packing)
		case part.nesting == 0:
			part.moveFlat(unsafe.Add(base, offset), within, packed[:n], packing)
		default:
			part.moveNested(unsafe.Add(base, offset), within, packed[:n], packing)
		}
		skip, packed = skip+n, packed[n:]
	}
}

// locate returns the offset of the cell that holds a packed byte, and the packed bytes before it in that cell.
func (l *Layout) locate(position int) (offset, within int) {
	if position < l.size {
		return 0, position
	}
	return position / l.size * l.stride, position % l.size
}

// inColumns reports whether so many packed bytes are best copied by moveColumns: more cells than a cell has words.
func (l *Layout) inColumns(bytes int) bool {
	return l.size <= smallCellBytes && bytes >= l.size*(l.size/8+1)
}

// moveFlat is move for a layout whose cells hold only runs.
func (l *Layout) moveFlat(base unsafe.Pointer, skip int, packed []byte, packing bool) {
	for offset, within := l.locate(skip); len(packed) > 0; within = 0 {
		cell, cells, n := unsafe.Add(base, offset), 1, min(len(packed), l.size-within)
		switch {
		case n == l.size && l.blocks == nil:
			cells = len(packed) / n
			l.moveColumn(cell, unsafe.Pointer(&packed[0]), n, cells, packing)
		case n == l.size && l.inColumns(len(packed)):
			cells = min(len(packed)/n, batchCells)
			l.moveColumns(l, n, cell, unsafe.Pointer(&packed[0]), cells, packing)
		case l.blocks == nil:
			moveRun(unsafe.Add(cell, within), packed[:n], packing)
		case l.words != nil:
			l.words.move(cell, within, packed[:n], packing)
		default:
			l.moveRuns(cell, within, packed[:n], packing)
		}
		offset, packed = offset+cells*l.stride, packed[cells*n:]
	}
}

// moveNested is move for a layout whose cells hold runs and flat layouts.
func (l *Layout) moveNested(base unsafe.Pointer, skip int, packed []byte, packing bool) {
	for offset, within := l.locate(skip); len(packed) > 0; within = 0 {
		cell, cells, n := unsafe.Add(base, offset), 1, min(len(packed), l.size-within)
		switch rows := l.blocks[0].layout; {
		case n == l.size && l.inColumns(len(packed)):
			cells = min(len(packed)/n, batchCells)
			for i, b := range l.blocks {
				from := start(l.blocks, i)
				l.moveColumns(b.layout, b.end-from, unsafe.Add(cell, b.offset), unsafe.Pointer(&packed[from]), cells, packing)
			}
		case n == l.size && len(l.blocks) == 1 && rows.blocks == nil: // planes of a box
			cells = len(packed) / n
			for i, count := 0, n/rows.size; i < cells; i++ {
				rows.moveColumn(unsafe.Add(cell, i*l.stride), unsafe.Pointer(&packed[i*n]), rows.size, count, packing)
			}
		default:
			l.moveBlocks(cell, within, packed[:n], packing)
		}
		offset, packed = offset+cells*l.stride, packed[cells*n:]
	}
}

// moveColumns copies the same part of each of count cells: size bytes that are a run, or the start of a flat layout.
func (l *Layout) moveColumns(part *Layout, size int, memory, packed unsafe.Pointer, count int, packing bool) {
	if part == nil {
		l.moveColumn(memory, packed, size, count, packing)
		return
	}
	for offset, done := 0, 0; done < size; offset, done = offset+part.stride, done+part.size {
		if part.blocks == nil {
			l.moveColumn(unsafe.Add(memory, offset), unsafe.Add(packed, done), part.size, count, packing)
		}
		from := 0
		for _, b := range part.blocks {
			l.moveColumn(unsafe.Add(memory, offset+b.offset), unsafe.Add(packed, done+from), b.end-from, count, packing)
			from = b.end
		}
	}
}

// moveColumn copies the same run of size bytes in each of count cells.
func (l *Layout) moveColumn(memory, packed unsafe.Pointer, size, count int, packing bool) {
	if packing {
		copyStrided(packed, l.size, memory, l.stride, size, count)
	} else {
		copyStrided(memory, l.stride, packed, l.size, size, count)
	}
}

// moveRuns copies within one cell of runs, from its packed byte skip on.
func (l *Layout) moveRuns(cell unsafe.Pointer, skip int, packed []byte, packing bool) {
	for i := l.blockAt(skip); ; i++ {
		b := &l.blocks[i]
		n := min(b.end-skip, len(packed))
		moveRun(unsafe.Add(cell, b.offset+skip-start(l.blocks, i)), packed[:n], packing)
		done, end := moveShortRuns(cell, l.blocks[i+1:], b.end, packed[n:], packing)
		if i, skip, packed = i+done, end, packed[n+end-b.end:]; len(packed) == 0 {
			return
		}
	}
}

// moveBlocks copies within one cell of runs and flat layouts, from its packed byte skip on.
func (l *Layout) moveBlocks(cell unsafe.Pointer, skip int, packed []byte, packing bool) {
	for i := l.blockAt(skip); len(packed) > 0; i++ {
		b := &l.blocks[i]
		n, within := min(b.end-skip, len(packed)), skip-start(l.blocks, i)
		if b.layout == nil {
			moveRun(unsafe.Add(cell, b.offset+within), packed[:n], packing)
		} else {
			b.layout.moveFlat(unsafe.Add(cell, b.offset), within, packed[:n], packing)
		}
		skip, packed = b.end, packed[n:]
	}
}

func (w *words) move(base unsafe.Pointer, skip int, packed []byte, packing bool) {
	shift := bits.TrailingZeros(uint(w.size)) & 3
	offsets := w.offsets[skip>>shift:]
	if within := skip & (w.size - 1); within > 0 {
		n := min(len(packed), w.size-within)
		moveRun(unsafe.Add(base, int(offsets[0])+within), packed[:n], packing)
		offsets, packed = offsets[1:], packed[n:]
	}
	whole := len(packed) >> shift
	switch {
	case w.size == 8 && packing:
		gatherWords[[8]byte](packed, base, offsets[:whole])
	case w.size == 8:
		scatterWords[[8]byte](packed, base, offsets[:whole])
	case packing:
		gatherWords[[4]byte](packed, base, offsets[:whole])
	default:
		scatterWords[[4]byte](packed, base, offsets[:whole])
	}
	if rest := packed[whole*w.size:]; len(rest) > 0 {
		moveRun(unsafe.Add(base, offsets[whole]), rest, packing)
	}
}

// moveShortRuns copies whole blocks for as long as they are runs of 4 to 32 bytes, and returns their number
// and where they end; at is where they start. It calls nothing, so its state stays in registers.
func moveShortRuns(base unsafe.Pointer, blocks []block, at int, packed []byte, packing bool) (done, end int) {
	stream, first, limit := unsafe.Pointer(unsafe.SliceData(packed)), at, at+len(packed)
	for i := range blocks {
		b := &blocks[i]
		n := b.end - at
		if b.layout != nil || b.end > limit || n < 4 || n > 32 {
			return i, at
		}
		dst, src := unsafe.Add(base, b.offset), unsafe.Add(stream, at-first)
		if packing {
			dst, src = src, dst
		}
		switch {
		case n > 16:
			copyRunEnds[[16]byte](dst, src, n)
		case n >= 8:
			copyRunEnds[[8]byte](dst, src, n)
		default:
			copyRunEnds[[4]byte](dst, src, n)
		}
		at = b.end
	}
	return len(blocks), at
}

func moveRun(memory unsafe.Pointer, packed []byte, packing bool) {
	if run := unsafe.Slice((*byte)(memory), len(packed)); packing {
		copy(packed, run)
	} else {
		copy(run, packed)
	}
}
