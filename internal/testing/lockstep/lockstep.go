// Package lockstep gives tests the point-to-point layers of ranks that move only when the test steps them.
package lockstep

import (
	"errors"
	"math/rand/v2"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// Ranks share one host. They have no helper and no timer, and the test holds their locks.
type Ranks []*progress.Core

// Tiny returns settings whose rings hold only a few frames.
func Tiny() params.Settings {
	s := params.Default()
	s.InboxSize, s.LaneSize, s.StagingSize, s.ChunkSize = 1<<10, 1<<10, 4<<10, 8<<10
	return s
}

// New returns n connected ranks.
func New(n int, s params.Settings) Ranks {
	return connect(n, s, 1, progress.Config{Crowding: 1, InProcess: true})
}

// Crowded returns n that take themselves for processes on a host with one core. Each may have a lane from every other.
func Crowded(n int, s params.Settings) Ranks {
	return connect(n, s, n-1, progress.Config{Crowding: float64(n)})
}

func connect(n int, s params.Settings, lanes int, config progress.Config) (ranks Ranks) {
	segment := shm.Heap(shm.Config{Ranks: n, InboxSize: s.InboxSize, LaneSize: s.LaneSize, StagingSize: s.StagingSize, Lanes: lanes})
	segment.AddCores([]int{0})
	for rank := range n {
		c := new(progress.Core)
		config.Rank, config.Size, config.Hosts, config.Settings = rank, n, make([]int, n), s
		c.Init(config)
		c.Connect(router.New(segment.Open(rank, shm.Options{Grew: c.Grew})))
		c.Lock()
		c.FailAndUnlock(errors.New("this ends the helper and the timers"))
		<-c.Ended()
		c.Lock()
		c.Err = nil
		ranks = append(ranks, c)
	}
	return ranks
}

// Settle steps the ranks until none has anything to do.
func (ranks Ranks) Settle() {
	for again := true; again; {
		again = false
		for _, c := range ranks {
			again = c.Step() || again
		}
	}
}

// StepAny steps one of the ranks.
func (ranks Ranks) StepAny(random *rand.Rand) { ranks[random.IntN(len(ranks))].Step() }

// To returns the envelope of a message to a rank.
func To(rank, tag int) *eager.Envelope { return &eager.Envelope{Key: From(rank, tag)} }

// From returns the pattern of a receive from a rank.
func From(rank, tag int) match.Key { return match.Key{Source: int32(rank), Tag: int32(tag)} }

// Bytes returns the content of a message, which differs with the seed.
func Bytes(n, seed int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b)
	return b
}
