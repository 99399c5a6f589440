package pace

import "sync/atomic"

// A tally counts the members that have been seen in this period or the last. So those of a rank that has stopped
// drop out by themselves. Each word has a period in its high half and a count in its low half.
type tally [2]atomic.Uint64

// A membership is one more than the period in which a member was counted, or zero.
type membership uint32

func (t *tally) count(period uint32) (n int) {
	for i := range t {
		if word := t[i].Load(); period-uint32(word>>32) < 2 {
			n += int(uint32(word))
		}
	}
	return n
}

// see counts a member, once.
func (t *tally) see(m *membership, period uint32) {
	if *m == membership(period+1) {
		return
	}
	t.remove(m)
	*m = membership(period + 1)
	for word := &t[period%2]; ; {
		old, fresh := word.Load(), uint64(period)<<32+1
		if uint32(old>>32) == period {
			fresh = old + 1
		}
		if word.CompareAndSwap(old, fresh) {
			return
		}
	}
}

func (t *tally) remove(m *membership) {
	for period := uint32(*m) - 1; *m != 0; {
		word := &t[period%2]
		if old := word.Load(); uint32(old>>32) != period || uint32(old) == 0 || word.CompareAndSwap(old, old-1) {
			*m = 0
		}
	}
}
