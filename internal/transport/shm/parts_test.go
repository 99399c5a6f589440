package shm

import (
	"math/rand/v2"
	"testing"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// pairWithLanes returns two ranks of a host whose other lanes a test may mark as lent.
func pairWithLanes() (ranks [2]*Transport) {
	segment := Heap(Config{Ranks: 2, InboxSize: 64 << 10, LaneSize: 256 << 10, StagingSize: 512 << 10, Lanes: 8})
	for rank := range ranks {
		ranks[rank] = segment.Open(rank, Options{Grew: func() {}})
	}
	for i := range 4 * framesForLane {
		ranks[i%2].Reserve(int32(1-i%2), 0, false)
		ranks[i%2].Publish(transport.Routine)
		consume(ranks[1-i%2], 2)
	}
	return ranks
}

func consume(t *Transport, most int) {
	for h, _ := t.Next(); h != nil && most > 0; h, _ = t.Next() {
		t.Consume()
		most--
	}
}

// ReservePart panics if it finds no room.
func TestRoomThatWasPromisedSurvivesOtherLanesOpening(t *testing.T) {
	ranks, random := pairWithLanes(), rand.New(rand.NewPCG(1, 1))
	writer, promises := ranks[0], 0
	for range 2000 {
		if n := 1 + random.IntN(256<<10); writer.HasRoom(1, n, false) {
			for promises++; n > 0; n -= writer.LongestPart() {
				ranks[1].own.lanesLent.Store(1 | random.Uint64N(256)&random.Uint64N(256))
				writer.ReservePart(1, min(n, writer.LongestPart()))
				writer.PublishEarly()
			}
		}
		consume(ranks[1], random.IntN(6))
	}
	if promises < 500 || promises == 2000 {
		t.Errorf("%d of 2000 messages had room", promises)
	}
}

func TestAPayloadGoesInTheCellThatCameWithItsLength(t *testing.T) {
	ranks, lengths := pairWithLanes(), []int{32 << 10, 5000, 500}
	for round := range 6 {
		for from, rank := range ranks {
			for i := range lengths {
				rank.Reserve(int32(1-from), lengths[(i+round)%len(lengths)], false)
				if round > 0 && !rank.Relayed() {
					t.Fatalf("round %d: payload %d of rank %d is in a cell that came with a shorter one", round, i, from)
				}
				rank.Publish(transport.Routine)
			}
		}
		for _, rank := range ranks {
			consume(rank, len(lengths))
		}
	}
}

func TestFramesAreSplitOnlyBetweenRanksThatTakeTurns(t *testing.T) {
	ranks := pairWithLanes()
	send := func(from int) (split bool) {
		ranks[from].Reserve(int32(1-from), 20_000, false)
		defer ranks[from].Publish(transport.Routine)
		return ranks[from].ShouldSplit()
	}
	for turn := range 6 {
		if !send(turn%2) && turn >= 2 {
			t.Errorf("turn %d is not split", turn)
		}
		consume(ranks[1-turn%2], 1)
	}
	for exchange := range 3 {
		if first, second := send(0), send(1); exchange > 0 && (first || second) {
			t.Errorf("exchange %d is split", exchange)
		}
		consume(ranks[0], 1)
		consume(ranks[1], 1)
	}
}

func TestARankThatIsAboutToSleepIsNotAhead(t *testing.T) {
	writer := pairWithLanes()[0]
	for range cellsOfRank {
		if writer.Ahead(1) {
			t.Fatal("it is ahead while it has a cell")
		}
		writer.Reserve(1, writer.LongestPart(), true)
		writer.PublishPart()
	}
	if !writer.Ahead(1) || !writer.Nudge() {
		t.Error("it is not ahead, or would not nudge its reader")
	}
	if writer.Arm(transport.Caller, transport.OnAnything); writer.Ahead(1) {
		t.Error("it would sleep with room in the ring")
	}
}
