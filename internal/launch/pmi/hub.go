package pmi

import "maps"

// In a job on several hosts each has a Server, and one Hub joins them. A barrier carries each host's new
// values to the Hub. Few values come back with its end; many would cost hosts times ranks, so they stay
// there, and the first Get of one brings a host all that were put along with it.
const broadcastLimit = 64 << 10

// A Note passes between a Server and the Hub.
type Note struct {
	Kind   noteKind
	Round  int
	Key    string
	Values map[string]string
}

type noteKind int

const (
	barrierNote noteKind = iota // the host's ranks are in the barrier; in reply, all are
	fetchNote                   // the host lacks Key; in reply, Values holds it if anyone has put it
	leaveNote                   // the host's ranks have finalized; no reply
)

// A Hub is the launcher's part of a job on several hosts, as a state machine like Server.
type Hub struct {
	hosts  int
	send   func(host int, note Note)
	rounds map[int]*hubRound
}

type hubRound struct {
	batches       map[string]map[string]string // for each key, what its host put before that barrier
	fresh         map[string]string            // put since the last barrier, while under broadcastLimit
	freshBytes    int
	waiting, left int
}

// NewHub joins the Servers of hosts. Send delivers a note to one of them.
func NewHub(hosts int, send func(host int, note Note)) *Hub {
	return &Hub{hosts: hosts, send: send, rounds: map[int]*hubRound{}}
}

// Receive takes a note from a host's Server.
func (h *Hub) Receive(host int, note Note) {
	current := h.rounds[note.Round]
	if current == nil {
		current = &hubRound{batches: map[string]map[string]string{}, fresh: map[string]string{}}
		h.rounds[note.Round] = current
	}
	switch note.Kind {
	case barrierNote:
		for key, value := range note.Values {
			current.batches[key] = note.Values
			if current.freshBytes += len(key) + len(value); current.freshBytes <= broadcastLimit {
				current.fresh[key] = value
			}
		}
		if current.waiting++; current.waiting == h.hosts {
			h.release(note.Round, current)
		}
	case fetchNote:
		h.send(host, Note{Kind: fetchNote, Round: note.Round, Key: note.Key, Values: current.batches[note.Key]})
	case leaveNote:
		if current.left++; current.left == h.hosts {
			delete(h.rounds, note.Round)
		}
	}
}

func (h *Hub) release(number int, current *hubRound) {
	note := Note{Kind: barrierNote, Round: number}
	if current.freshBytes <= broadcastLimit {
		note.Values = current.fresh
	}
	current.fresh, current.freshBytes, current.waiting = map[string]string{}, 0, 0
	for host := range h.hosts {
		h.send(host, note)
	}
}

// Span makes the Server one host of a job of size ranks, and send delivers its notes to the Hub.
// The Server still numbers its own ranks from 0.
func (s *Server) Span(size int, send func(Note)) { s.size, s.toHub = size, send }

// Receive takes a note from the Hub.
func (s *Server) Receive(note Note) {
	current := s.rounds[note.Round]
	if current == nil {
		return
	}
	maps.Copy(current.values, note.Values)
	switch note.Kind {
	case barrierNote:
		s.leaveBarrier(current)
	case fetchNote:
		for _, rank := range current.fetching[note.Key] {
			s.ranks[rank].waiting = false
			s.answer(rank, current, note.Key)
		}
		delete(current.fetching, note.Key)
	}
}

// fetch has rank wait for the Hub's word on key.
func (s *Server) fetch(rank int, current *round, key string) {
	s.ranks[rank].waiting = true
	if current.fetching[key] = append(current.fetching[key], rank); len(current.fetching[key]) == 1 {
		s.toHub(Note{Kind: fetchNote, Round: s.ranks[rank].round, Key: key})
	}
}
