package pmi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
)

// A Server is the launcher's end of the protocol, as a state machine: no I/O, no clock, no lock.
//
// A rank may be a script that runs several MPI programs in turn on its one descriptor. The nth
// programs of all ranks form the nth round, which has its own keys and barrier.
type Server struct {
	reply   func(rank int, line string)
	initial map[string]string
	ranks   []rankState
	rounds  map[int]*round

	interrupted bool

	size  int        // of the whole job
	toHub func(Note) // nil if that is on this host
}

type rankState struct {
	app       int
	round     int // how many programs have joined
	active    bool
	waiting   bool // for a value from the Hub
	inBarrier bool
	native    bool // the program has asked for CoresKey, as only Sluice does
	foreign   bool // a program has reached a barrier without that

	finalizing bool
	excused    bool // from waiting for the others in Finalize
}

type round struct {
	values    map[string]string
	unshared  map[string]string // those that were put here since the last barrier
	fetching  map[string][]int  // the ranks that wait for each key
	waiting   []int
	finalized int
}

// An Abort is a rank's request to end the job.
type Abort struct {
	Code   int
	Reason string
}

// Error is one line, even if the reason has several, as joined errors do.
func (a *Abort) Error() string {
	if a.Reason == "" {
		return fmt.Sprintf("aborted with code %d", a.Code)
	}
	return fmt.Sprintf("aborted with code %d: %s", a.Code, strings.ReplaceAll(strings.TrimSpace(a.Reason), "\n", "; "))
}

// NewServer serves size ranks. Their keys start as initial, and reply delivers a line to one of them.
func NewServer(size int, initial map[string]string, reply func(rank int, line string)) *Server {
	return &Server{reply: reply, initial: initial, ranks: make([]rankState, size), rounds: map[int]*round{}, size: size}
}

// SetApp says which of the job's programs rank runs. It is 0 by default.
func (s *Server) SetApp(rank, app int) { s.ranks[rank].app = app }

// Active reports whether rank is between init and finalize.
func (s *Server) Active(rank int) bool { return s.ranks[rank].active }

// Foreign reports whether a program has joined as rank through a library other than Sluice.
func (s *Server) Foreign(rank int) bool { return s.ranks[rank].foreign }

// Joined returns how many programs have joined as rank.
func (s *Server) Joined(rank int) int { return s.ranks[rank].round }

// Handle serves one request. An error ends the job: it is an *Abort, or a phrase that says what the rank did wrong.
func (s *Server) Handle(rank int, line string) error {
	request, state := parse(line), &s.ranks[rank]
	command := request["cmd"]
	switch {
	case command == "abort":
		return parseAbort(request)
	case command == "init":
		return s.join(rank, request)
	case !state.active || state.waiting || state.inBarrier && command != "get":
		return fmt.Errorf("sent %.80q on PMI_FD out of turn", line)
	}
	current := s.rounds[state.round]
	switch command {
	case "get_maxes":
		s.reply(rank, "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n")
	case "get_appnum":
		s.reply(rank, fmt.Sprintf("cmd=appnum rc=0 appnum=%d\n", state.app))
	case "get_universe_size":
		s.reply(rank, fmt.Sprintf("cmd=universe_size rc=0 size=%d\n", s.size))
	case "get_my_kvsname":
		s.reply(rank, fmt.Sprintf("cmd=my_kvsname rc=0 kvsname=%s%d\n", spacePrefix, state.round))
	case "put":
		current.values[request["key"]] = request["value"]
		current.unshared[request["key"]] = request["value"]
		s.reply(rank, "cmd=put_result rc=0\n")
	case "get":
		key := request["key"]
		state.native = state.native || key == CoresKey
		if s.answerOfGrace(rank, key) {
			break
		}
		if _, found := current.values[key]; found || s.toHub == nil {
			s.answer(rank, current, key)
		} else {
			s.fetch(rank, current, key)
		}
	case "barrier_in":
		state.foreign = !state.native
		s.enterBarrier(rank, current)
	case "finalize":
		state.active = false
		if current.finalized++; current.finalized == len(s.ranks) {
			delete(s.rounds, state.round)
			if s.toHub != nil {
				s.toHub(Note{Kind: leaveNote, Round: state.round})
			}
		}
		s.reply(rank, "cmd=finalize_ack rc=0\n")
	default:
		return fmt.Errorf("sent %.80q on PMI_FD, which is not a supported PMI-1 request", line)
	}
	return nil
}

func (s *Server) join(rank int, request message) error {
	state := &s.ranks[rank]
	if state.active {
		return errors.New("started a second MPI program before its first called Finalize")
	}
	if request["pmi_version"] != "1" {
		s.reply(rank, "cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1\n")
		return nil
	}
	state.round++
	state.active, state.native, state.finalizing, state.excused = true, false, false, false
	if s.rounds[state.round] == nil {
		values := map[string]string{}
		maps.Copy(values, s.initial)
		s.rounds[state.round] = &round{values: values, unshared: map[string]string{}, fetching: map[string][]int{}}
	}
	s.reply(rank, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n")
	return nil
}

func (s *Server) answer(rank int, current *round, key string) {
	if value, found := current.values[key]; found {
		s.reply(rank, "cmd=get_result rc=0 value="+value+"\n")
	} else {
		s.reply(rank, "cmd=get_result rc=-1 msg=no_such_key\n")
	}
}

func (s *Server) enterBarrier(rank int, current *round) {
	if s.ranks[rank].excused {
		s.reply(rank, "cmd=barrier_out rc=0\n")
		return
	}
	s.ranks[rank].inBarrier = true
	if current.waiting = append(current.waiting, rank); len(current.waiting) < len(s.ranks) {
		return
	}
	note := Note{Kind: barrierNote, Round: s.ranks[rank].round, Values: current.unshared}
	if current.unshared = map[string]string{}; s.toHub == nil {
		s.leaveBarrier(current)
	} else {
		s.toHub(note)
	}
}

func (s *Server) leaveBarrier(current *round) {
	for _, waiter := range current.waiting {
		s.ranks[waiter].inBarrier = false
		s.reply(waiter, "cmd=barrier_out rc=0\n")
	}
	current.waiting = current.waiting[:0]
}

func parseAbort(request message) *Abort {
	code, err := strconv.Atoi(request["exitcode"])
	if err != nil {
		code = 1
	}
	reason, _ := url.QueryUnescape(request["message"]) // a reason that cannot be read is left out
	return &Abort{Code: code, Reason: reason}
}

// ExitStatus returns the status of a process for an abort's code: its low byte, except that a failure stays one.
func ExitStatus(code int) int {
	if code != 0 && code&0xff == 0 {
		return 1
	}
	return code & 0xff
}
