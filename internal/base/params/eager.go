package params

import "math/bits"

// LongestEager returns the eager limit as far as the rings in shared memory allow it.
func (s *Settings) LongestEager() int {
	return min(s.EagerLimit, s.InboxSize/2, s.LaneSize/2, s.StagingSize/2)
}

// LongestInvited returns the longest message that may go eagerly within a host, if its receiver invites that.
// It is copied in one step, and must leave room in the ring for the next.
func (s *Settings) LongestInvited() int {
	if s.EagerLimitGiven || s.Copy != "auto" {
		return 0
	}
	return min(16*s.EagerLimit, s.ChunkSize, s.StagingSize/2)
}

// ForEagerLimit returns the entries that change the defaults so that messages of up to limit bytes are eager.
func ForEagerLimit(limit int) []string {
	s := Default()
	s.EagerLimit = limit
	return append([]string{"SLUICE_EAGER_LIMIT=" + FormatSize(limit)}, s.ringsForEagerLimit()...)
}

// ringsForEagerLimit returns an entry for each ring that is too small for the eager limit.
func (s *Settings) ringsForEagerLimit() (entries []string) {
	for _, name := range [...]string{"SLUICE_INBOX_SIZE", "SLUICE_LANE_SIZE", "SLUICE_STAGING_SIZE"} {
		if d, _ := Lookup(name); d.Value(s).(int) < 2*s.EagerLimit {
			entries = append(entries, name+"="+FormatSize(min(largestRing, 1<<bits.Len(uint(2*s.EagerLimit-1)))))
		}
	}
	return entries
}
