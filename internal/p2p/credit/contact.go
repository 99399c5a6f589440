package credit

// Contacted reports whether this rank has ever had a message for the peer. Every frame of the protocol
// between two ranks follows from one that either had for the other.
func (f *Flow) Contacted(peer int32) bool {
	o := &f.to[peer]
	return o.credit != o.window || o.grants != 0 || o.reported || o.backlog.Head != 0
}
