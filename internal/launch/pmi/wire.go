// Package pmi speaks the PMI-1 wire protocol, as Flux RFC 13 specifies it, from both ends.
//
// A message is one line of name=value fields. The client sends a request and waits for its reply.
package pmi

import "strings"

// MaxLine bounds a message at either end, so that a stranger on the descriptor cannot take unbounded memory.
const MaxLine = 64 << 10

// Keys that the launcher defines.
const (
	MappingKey    = "PMI_process_mapping"
	CoresKey      = "sluice_cores"       // only from Server: the CPUs that the launcher has on the rank's host
	SpareCoresKey = "sluice_spare_cores" // only from Server: those of them to which no rank is bound
)

// spacePrefix starts the names of Server's key spaces, which is how a client knows it.
const spacePrefix = "sluice-"

type message map[string]string

func parse(line string) message {
	m := message{}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		m[name] = value
	}
	return m
}
