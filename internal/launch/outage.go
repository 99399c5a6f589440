package launch

// hurry gives up sooner on hosts that are silent, once the job has failed by itself. A rank has most likely found
// one of them cut off. After a signal, ranks may still be writing a checkpoint.
func (h *head) hurry() {
	if h.impatient {
		return
	}
	for _, r := range h.remotes[:h.begun] {
		r.link.Hurry()
	}
}
