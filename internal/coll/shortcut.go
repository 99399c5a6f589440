package coll

import "github.com/sluice-mpi/sluice/internal/datatype"

// A blocking Barrier or a short Allreduce in shared memory costs about one cache-line transfer, which is
// less than it takes to interpret its schedule. So once the team has such a schedule at hand, this file
// takes the same steps in straight code. Peers cannot tell: each rank may take the shortcut or not.

// shortRow is the most bytes that all ranks' operands together may have.
const shortRow = 512

// Barrier is Run for Barrier(), with less to pass.
func (t *Team) Barrier() error {
	t.mu.Lock()
	if f, p := t.shortcut(planKey{kind: barrier, valid: true}); p != nil && p.algorithm == &sharedBarrier {
		t.calls++
		f.round()
		err := f.end()
		t.unlock()
		return err
	}
	defer t.unlock()
	return t.runSchedule(&Call{kind: barrier})
}

// Allreduce is Run for Allreduce(in, out, op), with less to pass.
func (t *Team) Allreduce(in, out datatype.Buffer, op Op) error {
	t.mu.Lock()
	defer t.unlock()
	operand := in
	if in.Len < 0 {
		operand = out
	}
	pitch := newRow(ref{}, out.Len).pitch
	if operand.Len == out.Len && operand.Layout == nil && out.Layout == nil && op.Shape == nil && op.Func != nil && t.size*pitch <= shortRow {
		key := planKey{bytes: out.Len, element: op.Size, kind: allreduce, inPlace: operand.Base == out.Base, valid: true}
		if f, p := t.shortcut(key); p != nil && p.algorithm == &sharedReduce {
			t.calls++
			f.allreduce(operand.Contiguous(), out.Contiguous(), pitch, op)
			return f.end()
		}
	}
	call := Allreduce(in, out, op)
	return t.runSchedule(&call)
}

// shortcut returns the remembered schedule of a call, if nothing has to come before it.
func (t *Team) shortcut(key planKey) (*foreground, *plan) {
	f := t.foreground
	if f == nil || t.arena == nil || t.freed.Load() || t.runtime.check || t.last.Load() != nil || !t.arena.settled {
		return nil, nil
	}
	return f, f.cached(key)
}

// round is one round.
func (f *foreground) round() {
	if f.join(0) {
		f.complete()
	} else {
		f.awaitRound()
	}
}

func (f *foreground) allreduce(in, out []byte, pitch int, op Op) {
	size, a := f.size, f.arena
	bank := f.commonBank(size * pitch)
	shared := a.commonArea[bank.off+a.front*int(bank.index):][:bank.len]
	copy(shared[f.rank*pitch:], in)
	f.kind, f.bytes = allreduce, len(in)
	f.postLength()
	f.round()
	if f.checkLength(); f.err != nil {
		return
	}
	if f.row == nil {
		f.row = make([]byte, shortRow)
	}
	operands, count := f.row, 1
	copy(operands, shared)
	if len(in) != op.Size {
		count = len(in) / op.Size
	}
	// A block's value is kept at its last rank.
	for distance := 1; distance < size; distance *= 2 {
		for left := distance - 1; left < size-1; left += 2 * distance {
			right := min(left+distance, size-1)
			op.Func.Combine(datatype.Bytes(operands[left*pitch:]).Base, datatype.Bytes(operands[right*pitch:]).Base, count)
		}
	}
	copy(out, operands[(size-1)*pitch:])
}
