package active_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

// A mailbox keeps what its channel has received, by sender.
type mailbox struct {
	active.Channel
	got [3][][]byte
}

func open(c *progress.Core, id active.ID) *mailbox {
	m := new(mailbox)
	c.Active.Open(id, &m.Channel, func(from peer.ID, message []byte) { m.got[from] = append(m.got[from], message) })
	return m
}

func TestEachHandlerGetsItsMessagesWholeAndInOrderEvenIfItComesLate(t *testing.T) {
	ranks, random := lockstep.New(3, lockstep.Tiny()), rand.New(rand.NewPCG(1, 1))
	var senders [active.Monitor + 1][2]*mailbox
	var sent [active.Monitor + 1][2][][]byte
	var receivers [active.Monitor + 1]*mailbox
	for id := range senders {
		senders[id] = [2]*mailbox{open(ranks[0], active.ID(id)), open(ranks[1], active.ID(id))}
	}
	const messages = 400
	left := 0
	for i := range messages {
		if id := i / 50; id < len(receivers) && receivers[id] == nil {
			receivers[id] = open(ranks[2], active.ID(id))
		}
		id, from, message := random.IntN(len(senders)), random.IntN(2), lockstep.Bytes(random.IntN(1<<random.IntN(12)), i)
		senders[id][from].Send(2, &active.Message{Bytes: message, Left: func() { left++ }})
		sent[id][from] = append(sent[id][from], message)
		ranks.StepAny(random)
	}
	if ranks.Settle(); left != messages {
		t.Errorf("%d of %d messages have left", left, messages)
	}
	for id := range sent {
		for from, want := range sent[id] {
			if !slices.EqualFunc(receivers[id].got[from], want, bytes.Equal) {
				t.Errorf("handler %d got other messages than rank %d sent", id, from)
			}
		}
	}
}

func TestNothingOfAWithdrawnMessageIsDelivered(t *testing.T) {
	ranks := lockstep.New(2, lockstep.Tiny())
	sender, receiver := open(ranks[0], active.Monitor), open(ranks[1], active.Monitor)
	long := &active.Message{Bytes: make([]byte, 10_000)}
	sender.Send(1, long)
	sender.Send(1, &active.Message{Bytes: []byte("next")})
	sender.Withdraw(1, long)
	if ranks.Settle(); len(long.Bytes) == 10_000 || !slices.EqualFunc(receiver.got[0], [][]byte{[]byte("next")}, bytes.Equal) {
		t.Errorf("%d bytes had not left, and %q arrived", len(long.Bytes), receiver.got[0])
	}
}

func TestAnActiveMessageStaysBehindQueuedControlFrames(t *testing.T) {
	ranks := lockstep.New(2, lockstep.Tiny())
	sender, receiver := open(ranks[0], active.Counter), open(ranks[1], active.Counter)
	for !ranks[0].Outbox.Congested(1) {
		ranks[0].Outbox.Send(1, &outbox.Control{Kind: outbox.Cancel})
	}
	ranks[1].Step() // which makes room
	sender.Send(1, &active.Message{})
	if ranks[1].Step(); len(receiver.got[0]) != 0 {
		t.Error("it passed them")
	}
	if ranks.Settle(); len(receiver.got[0]) != 1 {
		t.Error("it did not follow them")
	}
}

func TestOnlyTheMessagesOfDiagnosisLeaveARankIdle(t *testing.T) {
	for id := range active.Monitor + 1 {
		c := lockstep.New(2, lockstep.Tiny())[0]
		open(c, id).Send(1, &active.Message{Bytes: make([]byte, 10_000)})
		if diagnosis := id >= active.Search; c.Idle() != diagnosis || (c.Active.DiagnosisFrames == c.Outbox.Frames) != diagnosis {
			t.Errorf("handler %d: idle is %t, with %d frames of diagnosis", id, c.Idle(), c.Active.DiagnosisFrames)
		}
	}
}
