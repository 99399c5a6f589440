// Package coll runs MPI's collectives on untyped buffers, for both faces.
//
// A [Call] names a collective and its arguments, and a [Team] runs it. The team asks the cost model for
// an algorithm (cost.go). The algorithm writes a schedule (schedule.go): a list of steps that name
// memory and peers but touch neither, so tests can check it for any number of ranks. One executor
// (execute.go) runs the steps of the blocking, nonblocking and persistent forms.
//
// On a team that spans hosts, algorithms also know where the ranks are (placement.go, host_*.go). The ranks of one
// host may share an arena (arena.go): memory in which they pass data in rounds, with no messages (rounds.go),
// or through pipes within one round (stream.go).
// On a team of one host, short calls need neither rounds nor a schedule (short.go).
//
// Data is cut into pieces, and a segment is the part of a schedule that moves one piece. Scratch memory is what a
// segment needs beside the caller's buffers.
//
// Invariants:
//  1. Every rank picks the same algorithm and cuts the data alike. So both depend only on what all ranks
//     know: packed bytes, the element size, the number of ranks, their hosts, the root and the order
//     of calls. Layouts, and whether a rank works in place, may change only that rank's local steps,
//     and whether a host has an arena only the steps within that host.
//  2. Every schedule finishes even if each send waits for its receive.
//  3. A schedule is built one segment at a time, and neither a segment nor its scratch memory grows
//     with the data. Calls in flight share a bounded amount of it (quota.go).
//  4. Every reduction follows the tree that tree.go describes.
package coll
