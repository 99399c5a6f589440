// Package wakeups checks that no rank sleeps through work that only it can do, and that an idle one stops its timers.
//
// It explores the real engine, rings and network. Its tests make a copy of their sources in which atomics, futexes,
// timers and the lock are those of testdata/model, and build testdata/explore with that as an overlay.
// docs/internals/testing.md says what is covered.
package wakeups
