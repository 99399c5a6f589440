package engine

// Ping returns a request that finishes when a rank's engine has answered, which it does also while its program computes.
// The answer follows all that the rank had to tell of the messages that it had received. The result means nothing.
func (e *Engine) Ping(jobRank int32) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	defer e.leave()
	q, _, _ := e.newOperation(kindManual, stageOver)
	// No counter is numbered zero, so this adds to none.
	e.tellPeer(jobRank, &note{kind: frameAdd, urgent: true, body: body{address: uint64(q)}})
	return q, nil
}

// Unmatched reports whether a send is pending, and no receive is known to have matched it.
func (e *Engine) Unmatched(send Request) bool {
	e.lock()
	defer e.unlock()
	_, r, state := e.resolve(send)
	return state == Pending && r.stage <= stageSent
}
