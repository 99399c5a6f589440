package coll

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Between cores that share a cache, data is best left in it. Between those that do not, a writer that bypasses its cache
// is up to twice as fast, and so is its reader. A virtual machine hides which is the case, and moves its cores.
// So the start of a pipe is always written to the cache, and the time of that decides for the rest of the next block.
// The time of bypassing does not depend on the reader, and needs only a rare trial.

const (
	sampleBytes      = 8 << 10
	shortestBypassed = 3 * sampleBytes
	// A trial goes twice through each bank, since the first pass finds the lines where the other way left them.
	trialBlocks, trialEvery = 4, 512
)

// A route has the times that sampleBytes took on their way to one reader. Interruptions only ever add to those.
type route struct {
	blocks   int
	cached   [2]time.Duration // the last two
	bypassed time.Duration    // about the least of late
}

// isTimed reports whether writing src has a route to choose.
func (o *operation) isTimed(reader int32, src datatype.Buffer) bool {
	return src.Len >= shortestBypassed && reader != everyPeer && src.Layout == nil && o.crowding <= 1 && cacheline.CanStream()
}

func (o *operation) routeTo(reader int32) *route {
	if o.arena.stream.routes == nil {
		o.arena.stream.routes = make([]route, o.size)
	}
	return &o.arena.stream.routes[reader]
}

// bypassesNext chooses for a block. The margin is for the reader, which is slower to read memory than the writer is to write it.
func (r *route) bypassesNext() bool {
	r.blocks++
	return (r.blocks-1)%trialEvery < trialBlocks || 3*min(r.cached[0], r.cached[1]) > 4*r.bypassed
}

// sample writes the start of a pipe, and returns when it was done.
func (r *route) sample(dst, src []byte) time.Duration {
	start := goruntime.Now()
	cacheline.Copy(dst[:sampleBytes], src[:sampleBytes])
	end := goruntime.Now()
	r.cached = [2]time.Duration{end - start, r.cached[0]}
	return end
}

// noteBypassed follows so many bytes that have bypassed the cache since start.
func (r *route) noteBypassed(bytes int, start time.Duration) {
	took := (goruntime.Now() - start) * sampleBytes / time.Duration(bytes)
	if r.bypassed += r.bypassed / 16; r.bypassed == 0 || took < r.bypassed {
		r.bypassed = took
	}
}
