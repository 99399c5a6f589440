package pmi

// These keys are defined only by Server. They serve the grace period, in which ranks that have caught a signal finish.
const (
	// InterruptedKey is "1" once that period has begun.
	InterruptedKey = "sluice_interrupted"
	// FinalizingKey has no value of interest. A rank asks for it to say that it has entered Finalize.
	FinalizingKey = "sluice_finalizing"
)

// Interrupt sets InterruptedKey.
func (s *Server) Interrupt() { s.interrupted = true }

// Finalizing reports whether rank is inside Finalize.
func (s *Server) Finalizing(rank int) bool { return s.ranks[rank].active && s.ranks[rank].finalizing }

// EndFinalize lets the ranks that are inside Finalize through its barrier, to which some others will never come.
// They can then close their files and exit.
func (s *Server) EndFinalize() {
	for rank := range s.ranks {
		if state := &s.ranks[rank]; s.Finalizing(rank) {
			state.excused = true
			s.leaveBarrier(s.rounds[state.round])
		}
	}
}

// answerOfGrace answers a request for one of these keys, and reports whether it was one.
func (s *Server) answerOfGrace(rank int, key string) bool {
	if key != InterruptedKey && key != FinalizingKey {
		return false
	}
	s.ranks[rank].finalizing = s.ranks[rank].finalizing || key == FinalizingKey
	value := "0"
	if s.interrupted {
		value = "1"
	}
	s.reply(rank, "cmd=get_result rc=0 value="+value+"\n")
	return true
}
