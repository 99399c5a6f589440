package shm

// HasReadOwn reports whether this rank has consumed every frame that it sent to itself. Those go through its inbox.
func (t *Transport) HasReadOwn() bool {
	p := t.peers.Get(t.id)
	return p == nil || len(t.late) == 0 && p.inbox.head-t.inbox.tail-1 >= t.inbox.size()
}
