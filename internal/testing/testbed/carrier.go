//go:build linux

package testbed

// SetCarrier takes the host's port on the switch down or up, which the host sees as a cable that is pulled or plugged.
func (h *Host) SetCarrier(on bool) error {
	state := "down"
	if on {
		state = "up"
	}
	return h.bed.fabric.configure("link set "+h.port()+" "+state+"\n", "")
}
