package progress_test

import (
	"bytes"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/testing/lockstep"
)

func TestAWaitTakesAtOnceOnlyTheMessageThatMatchingWouldGiveIt(t *testing.T) {
	const size, tag = 100, 3
	for name, c := range map[string]struct {
		older, own, room int // the tags of an earlier receive and of the one that is waited for, and the room of that
		flags            request.Flags
		taken            bool
	}{
		"its message":                {own: tag, room: size, taken: true},
		"any tag":                    {own: match.Any, room: size + 1, taken: true},
		"another tag":                {own: tag + 1, room: size},
		"too long":                   {own: tag, room: size - 1},
		"an older receive wants it":  {older: tag, own: tag, room: size},
		"its sender needs an answer": {own: tag, room: size, flags: request.Synchronous},
	} {
		ranks, out, in := lockstep.New(2, params.Default()), lockstep.Bytes(size, 1), make([]byte, c.room)
		receiver := ranks[1]
		if c.older != 0 {
			receiver.Eager.Receive(lockstep.From(0, c.older), datatype.Bytes(make([]byte, size)))
		}
		q, _ := receiver.Eager.Receive(lockstep.From(0, c.own), datatype.Bytes(in))
		ranks[0].Eager.Send(lockstep.To(1, tag), datatype.Bytes(out), c.flags)
		switch status, taken := receiver.WaitAtOnce(q); {
		case taken != c.taken || taken == receiver.Router.Host.Ready():
			t.Errorf("%s: taken is %t", name, taken)
		case taken && (status != request.Status{Tag: tag, Bytes: size} || !bytes.Equal(in[:size], out)):
			t.Errorf("%s: the bytes or the status %+v are wrong", name, status)
		case taken && (receiver.Requests.Pending != 0 || receiver.Requests.Pool.Live() != 0 || !receiver.Eager.Flow.Empty()):
			t.Errorf("%s: the receive is not gone", name)
		}
	}
}
