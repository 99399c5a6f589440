// Package rma implements windows for both Go and C. Every method is safe from any goroutine.
//
// The memory that one member exposes is its part. An origin reaches a target's part by one of three routes:
//
//   - Mapped: the part is this rank's own, or was allocated in the host's shared segment. The call loads and stores.
//   - Attach: the part is private memory of a rank on this host, and the kernel copies a contiguous Put or Get.
//   - Active messages: the origin sends commands (origin.go), and the target executes them as they arrive (target.go).
//
// Invariants:
//
//  1. Every accumulate holds the part's accumulate lock, whoever executes it, so all are atomic with each other.
//  2. All accumulates from one origin to one target take the same route, so they keep their order.
//  3. The origin checks the epoch and the range before it touches anything. The target checks both again for
//     each command, and trusts nothing in a frame.
//  4. The lock of MPI_Win_lock lies in the segment of the target's host. Origins on that host queue for it
//     themselves, and the target queues on behalf of the others.
//
// C calls directly the methods that access a window or open and close its epochs, and a target executes commands in
// whichever direct call reads them. So all of that follows the rules of package goruntime, and enters the runtime only
// for errors, requests, queues, RDMA, and some of the work on datatypes with gaps.
package rma
