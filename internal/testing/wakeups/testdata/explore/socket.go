package main

import (
	"bytes"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/wakeups/testdata/model"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// sockets stand in for the kernel between two hosts. Each system call is one step on the word.
type sockets struct {
	calls             model.Uint32
	arrived           [2][]byte
	watched, lackRoom [2]bool
	opened, told      [2]bool
}

const socketBuffer = 400

// A socket is one rank's network.Streams.
type socket struct {
	*sockets
	own int32
}

func (s *socket) event() (e network.Event, due bool) {
	other := 1 - s.own
	writable := s.lackRoom[s.own] && len(s.arrived[other]) < socketBuffer || s.opened[s.own] && !s.told[s.own]
	e = network.Event{Peer: other, Readable: len(s.arrived[s.own]) > 0, Writable: writable}
	return e, e.Readable || e.Writable
}

func (s *socket) Poll(bool) []network.Event {
	s.calls.Load()
	e, due := s.event()
	if !due {
		return nil
	}
	s.told[s.own] = true
	return []network.Event{e}
}

func (s *socket) Read(_ int32, first, second []byte) int {
	s.calls.Add(1)
	n := copy(first, s.arrived[s.own])
	n += copy(second, s.arrived[s.own][n:])
	s.arrived[s.own] = s.arrived[s.own][n:]
	return n
}

func (s *socket) Write(to int32, parts [][]byte) int {
	s.calls.Add(1)
	all := bytes.Join(parts, nil)
	n := min(len(all), socketBuffer-len(s.arrived[to]))
	s.arrived[to], s.lackRoom[s.own] = append(s.arrived[to], all[:n]...), n < len(all)
	return n
}

func (s *socket) Wait() bool {
	s.calls.When(func() bool { _, due := s.event(); return due && s.watched[s.own] }, 0)
	s.watched[s.own] = false
	return true
}

func (s *socket) Open(int32)                    { s.calls.Add(1); s.opened = [2]bool{true, true} }
func (s *socket) Watch(on bool)                 { s.calls.Add(1); s.watched[s.own] = on }
func (s *socket) Waited() (time.Duration, bool) { return 0, true }
func (s *socket) Queued(int32) bool             { return false }
func (s *socket) Path(int32) network.Path       { return network.Path{} }
func (s *socket) Drop(_ int32, why error)       { panic(why) }
func (s *socket) Close()                        {}
