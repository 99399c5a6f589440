package engine

// Turn returns a request for an operation that is queued behind others of this rank, which GiveTurn finishes. Being a
// request, it tells the search for cycles whom the operation waits for: any of the peers in blame.
func (e *Engine) Turn(blame []int32) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	q := e.core.Tasks.Turn(OwnContextID, blame)
	e.core.Leave()
	return q, nil
}

// GiveTurn must be called just once for each request from Turn.
func (e *Engine) GiveTurn(q Request) {
	if e.core.Enter() != nil {
		return // whoever waits gets the rank's error
	}
	attended := e.core.Tasks.GiveTurn(q)
	if e.core.Leave(); !attended {
		e.Wake(int32(e.Rank()))
	}
}
