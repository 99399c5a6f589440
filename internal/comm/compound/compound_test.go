package compound_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/comm/compound"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// onTwoRanks gives each rank contexts over both, by ID.
func onTwoRanks(t *testing.T, main func(e *engine.Engine, context func(id uint32) *engine.Context) error) {
	t.Helper()
	members, err := job.Local(2, params.Default())
	if err != nil {
		t.Fatal(err)
	}
	var ranks sync.WaitGroup
	for rank, member := range members {
		ranks.Go(func() {
			err := main(member.Engine, func(id uint32) *engine.Context {
				return &engine.Context{ID: id, Rank: int32(rank), Peers: []int32{0, 1}}
			})
			if err == nil {
				err = member.Finalize()
			}
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
				member.Abort(1, "the test failed")
			}
		})
	}
	ranks.Wait()
}

func pattern(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(b)
	return b
}

func await(e *engine.Engine, r engine.Request, err error) error {
	if err == nil {
		_, err = e.Wait(r)
	}
	return err
}

var errWrongBytes = errors.New("wrong bytes")

func TestReplaceSwapsTheBuffers(t *testing.T) {
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) error {
		peer := 1 - e.Rank()
		for _, n := range []int{0, 8, 1 << 20} {
			data := pattern(e.Rank(), n)
			r, err := compound.IsendrecvReplace(e, context(0), datatype.Bytes(data), peer, 0, peer, 0)
			if err := await(e, r, err); err != nil {
				return err
			}
			if !bytes.Equal(data, pattern(peer, n)) {
				return errWrongBytes
			}
		}
		return nil
	})
}

func TestAnAttachedBufferIsBoundedAndEmptiesOnFlush(t *testing.T) {
	const n = 1 << 20
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) error {
		c, peer, buffer := context(0), 1-e.Rank(), compound.NewAttachedBuffer(e, n+96)
		for round := range 3 {
			data := pattern(2*round+e.Rank(), n)
			if err := buffer.Send(c, datatype.Bytes(data), peer, 0); err != nil {
				return err
			}
			if err := buffer.Send(c, datatype.Bytes(data), peer, 0); !errors.Is(err, fault.Buffer) {
				t.Errorf("a send into a full buffer gave %v", err)
			}
			_, met := e.Sendrecv(c, datatype.Buffer{}, peer, 1, datatype.Buffer{}, peer, 1)
			_, err := e.Recv(c, datatype.Bytes(data), peer, 0)
			if err := errors.Join(met, err, buffer.Flush()); err != nil {
				return err
			}
			if !bytes.Equal(data, pattern(2*round+peer, n)) {
				return errWrongBytes
			}
		}
		return nil
	})
}

func TestAFlushWaitsForTheMessagesBeforeItAndNoOthers(t *testing.T) {
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) (err error) {
		c, data := context(0), datatype.Bytes(make([]byte, 100_000))
		buffer := compound.NewAttachedBuffer(e, compound.Unlimited)
		var flushes [4]engine.Request
		for tag := range flushes {
			err = errors.Join(err, buffer.Send(c, data, e.Rank(), tag))
			flushes[tag], _ = buffer.StartFlush()
		}
		for _, step := range []struct{ tag, flushed int }{{1, 0}, {0, 2}, {3, 2}, {2, 4}} {
			_, received := e.Recv(c, data, e.Rank(), step.tag)
			err = errors.Join(err, received)
			for i, flush := range flushes {
				if i < step.flushed {
					err = errors.Join(err, e.Await(t.Context(), flush))
				} else if state, _ := e.Peek(flush); state != engine.Pending {
					t.Errorf("after tag %d, flush %d has finished", step.tag, i)
				}
			}
		}
		return err
	})
}

// Rank 0 learns of each receipt through a channel, which is faster than its engine.
func TestAnAttachedBufferHasRoomOnceAMessageIsReceived(t *testing.T) {
	received := make(chan error, 1)
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) (err error) {
		data := datatype.Bytes(make([]byte, 100_000))
		buffer := compound.NewAttachedBuffer(e, data.Len*3/2)
		for round := 0; err == nil && round < 500; round++ {
			if e.Rank() == 1 {
				_, err = e.Recv(context(0), data, 0, 0)
				received <- err
			} else if err = buffer.Send(context(0), data, 1, 0); err == nil {
				err = <-received
			}
		}
		return errors.Join(err, buffer.Flush())
	})
}

// Rank 1 makes no call until rank 0 has its error.
func TestAFullAttachedBufferFailsWhileItsReceiversCompute(t *testing.T) {
	refused := make(chan struct{})
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) error {
		c, data := context(0), datatype.Bytes(make([]byte, 100_000))
		buffer := compound.NewAttachedBuffer(e, data.Len*5/2)
		if e.Rank() == 0 {
			if err := errors.Join(buffer.Send(c, data, 0, 0), buffer.Send(c, data, 1, 0)); err != nil {
				t.Error(err)
			}
			for range 100 {
				if err := buffer.Send(c, data, 1, 0); !errors.Is(err, fault.Buffer) {
					t.Errorf("a send into a full buffer gave %v", err)
				}
			}
			close(refused)
		}
		<-refused
		_, err := e.Recv(c, data, 0, 0)
		return errors.Join(err, buffer.Flush())
	})
}

var tagRanges compound.TagRanges

func sendRounds(p compound.Partitioned, rounds int) error {
	sender, err := p.Sender(&tagRanges)
	for round := 0; err == nil && round < rounds; round++ {
		copy(p.Buffer.Contiguous(), pattern(round, p.Buffer.Len))
		r, started := sender.Start()
		errs := make([]error, p.Partitions)
		var workers sync.WaitGroup
		for _, partition := range rand.New(rand.NewPCG(1, uint64(round))).Perm(p.Partitions) {
			workers.Go(func() { errs[partition] = sender.Ready(partition, partition) })
		}
		workers.Wait()
		err = await(p.Engine, r, errors.Join(append(errs, started)...))
	}
	return err
}

func receiveRounds(p compound.Partitioned, rounds int) error {
	receiver, err := p.Receiver()
	for round := 0; err == nil && round < rounds; round++ {
		want, size := pattern(round, p.Buffer.Len), p.Buffer.Len/p.Partitions
		var r engine.Request
		r, err = receiver.Start()
		for partition := 0; err == nil && partition < p.Partitions; {
			arrived, failed := receiver.Arrived(partition)
			err = errors.Join(failed, p.Engine.Poll(r))
			if !arrived {
				continue
			}
			if !bytes.Equal(p.Buffer.Contiguous()[partition*size:][:size], want[partition*size:][:size]) {
				return errWrongBytes
			}
			partition++
		}
		err = await(p.Engine, r, err)
	}
	return err
}

func TestPartitionIsWholeOnceItHasArrived(t *testing.T) {
	onTwoRanks(t, func(e *engine.Engine, context func(uint32) *engine.Context) error {
		for _, partitions := range [][2]int{{1, 1}, {3, 7}, {7, 3}, {130, 21}, {2, 130}} {
			p := compound.Partitioned{
				Engine: e, Setup: *context(0), Data: *context(1), Peer: 1 - e.Rank(),
				Buffer: datatype.Bytes(make([]byte, 130*21*40)), Partitions: partitions[e.Rank()],
			}
			if err := []func(compound.Partitioned, int) error{sendRounds, receiveRounds}[e.Rank()](p, 3); err != nil {
				return err
			}
		}
		return nil
	})
}
