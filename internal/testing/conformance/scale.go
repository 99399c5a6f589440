//go:build !race

package conformance

// Slowdown divides the large counts, to pay for the race detector.
const Slowdown = 1
