package rma

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A frame is what a faulty origin might send.
type frame struct {
	flags        uint8
	operation, n uint32
	payload      []byte
}

func plainFrame(k kind, e epoch, offset, n int) frame {
	payload := binary.LittleEndian.AppendUint64(nil, uint64(offset))
	return frame{uint8(k) | uint8(e)<<4, onWords(op.Sum).wire, uint32(n), append(payload, bytes.Repeat([]byte{1}, operandBytes(k&^thenFlush, op.Sum, n))...)}
}

func striped(k kind, n int, stripes ...stripe) frame {
	f := plainFrame(k, noCheckLock, 0, n)
	where := make([]byte, stripeBytes*len(stripes))
	for i, s := range stripes {
		s.encode(where[i*stripeBytes:])
	}
	f.payload = append(where, f.payload[offsetBytes:]...)
	return f
}

// The window is two ranges of an array, with guards around and between them. A created one is just the first.
const guardBytes, partBytes, canary = 64, 96, 0xcc

type victim struct {
	*Window
	memory []byte
}

func newVictim(world *comm.Comm, flavor Flavor) victim {
	v := victim{memory: bytes.Repeat([]byte{canary}, 3*guardBytes+2*partBytes)}
	first, second := v.memory[guardBytes:][:partBytes], v.memory[2*guardBytes+partBytes:][:partBytes]
	if clear(first); flavor == Created {
		v.Window = must(New(world, Config{Flavor: flavor, Base: unsafe.Pointer(&first[0]), Size: partBytes, Unit: 1}))
		return v
	}
	clear(second)
	v.Window = must(New(world, Config{Flavor: flavor, Unit: 1}))
	check(v.Attach(unsafe.Pointer(&first[0]), partBytes, 0))
	check(v.Attach(unsafe.Pointer(&second[0]), partBytes, guardBytes+partBytes))
	return v
}

// receive hands the window a frame from rank 1, and returns what it has against that rank's puts.
func (v victim) receive(f frame) (refused error) {
	check(v.dispatcher.port.Enter())
	defer v.dispatcher.port.Leave(false)
	v.dispatcher.spanCount = 0
	v.dispatcher.Receive(&transport.Header{Source: 1, Rank: 1, Context: v.own().id, Flags: f.flags, Tag: int32(f.operation), ID: f.n}, f.payload)
	inside := func(at uintptr, size int) bool {
		offset := int(at-uintptr(unsafe.Pointer(&v.memory[0]))) - guardBytes
		if v.flavor == Dynamic && offset >= guardBytes+partBytes {
			offset -= guardBytes + partBytes
		}
		return offset >= 0 && offset+size <= partBytes
	}
	for _, p := range v.dispatcher.spans[:v.dispatcher.spanCount] { // which is all that a request reads or writes
		require(inside(uintptr(p.start()), p.size) && inside(uintptr(p.start())+uintptr((p.count-1)*p.stride), p.size), "%+v located %+v", f, p)
	}
	for i := range v.memory {
		require(v.memory[i] == canary || inside(uintptr(unsafe.Pointer(&v.memory[i])), 1), "%+v changed byte %d", f, i)
	}
	ch := v.channelTo(1)
	require(ch.deferred.len <= maxAwaited && ch.deferredBytes < maxReplyBytes+v.maxPayload, "%d commands with %d bytes are deferred", ch.deferred.len, ch.deferredBytes)
	refused, ch.refused = ch.refused, nil
	return refused
}

// onVictims runs main on rank 0 of two hosts.
func onVictims(t testing.TB, main func(v victim)) {
	setup{make: onHosts(0, 1)}.run(t, func(world *comm.Comm) {
		for _, flavor := range []Flavor{Created, Dynamic} {
			if v := newVictim(world, flavor); v.rank == 0 {
				main(v)
			}
		}
	})
}

var wrongFrames = []struct {
	frame
	class   fault.Class
	numbers string
}{
	{plainFrame(putFrame, noCheckLock, 89, 8), fault.Range, "96"},
	{plainFrame(accumulateFrame, noCheckLock, -8, 16), fault.Range, "-8"},
	{plainFrame(putFrame, noCheckLock, 1<<63-1, 8), fault.Range, "9223372036854775807"},
	{plainFrame(accumulateFrame, noCheckLock, 0, 12), fault.Range, "12"},
	{plainFrame(putFrame, noEpoch, 0, 8), fault.Epoch, "for rank 1, which accessed 8 bytes"},
	{plainFrame(putFrame, fenceEpoch, 0, 8), fault.Epoch, "rank 1"},
	{plainFrame(putFrame, startEpoch, 0, 8), fault.Epoch, "rank 1"},
	{plainFrame(putFrame, exclusiveLock, 0, 8), fault.Epoch, "rank 1"},
	{striped(putFrame, 24, stripe{0, 8, 1, 0}, stripe{80, 8, 2, 16}), fault.Range, "rank 1"},
	{striped(putFrame, 24, stripe{0, 8, 3, -1 << 63}), fault.Range, "stride"},
	{striped(putFrame, 24, stripe{0, 8, 2, 8}), fault.Range, "without a place is 8"},
	{striped(putFrame, 8, stripe{0, 1 << 31, 1 << 31, 0}), fault.Range, "2147483648"},
	{frame{uint8(accumulateFrame) | uint8(noCheckLock)<<4, 15, 8, make([]byte, 16)}, fault.Type, "0 bytes"},
	{frame{uint8(putFrame) | uint8(noCheckLock)<<4, 0, 8, make([]byte, 3)}, fault.Range, "length is 3"},
}

func TestATargetRefusesWrongFramesWhole(t *testing.T) {
	onVictims(t, func(v victim) {
		before := slices.Clone(v.memory)
		for _, wrong := range wrongFrames {
			refused(v.receive(wrong.frame), wrong.class, wrong.numbers)
		}
		require(bytes.Equal(v.memory, before), "a refused frame changed the window")
		check(v.receive(plainFrame(putFrame, noCheckLock, 88, 8)))
		require(v.memory[guardBytes+95] == 1, "a good frame changed nothing")
	})
}

func seedFrames() []frame {
	var seeds []frame
	for k := range localFlush {
		seeds = append(seeds, plainFrame(k, noCheckLock, 88, 8), plainFrame(k, exclusiveLock, 0, 16),
			striped(k, 32, stripe{90, 2, 8, -10}, stripe{0, 8, 2, guardBytes + partBytes}))
	}
	seeds = append(seeds, plainFrame(putFrame|thenFlush, noCheckLock, 0, 8))
	for _, wrong := range wrongFrames {
		seeds = append(seeds, wrong.frame)
	}
	return seeds
}

func TestMutatedFramesStayInTheWindow(t *testing.T) {
	seeds := seedFrames()
	onVictims(t, func(v victim) {
		random := rand.New(rand.NewPCG(2, 0))
		for range 10_000 {
			f := seeds[random.IntN(len(seeds))]
			f.payload = slices.Clone(f.payload)
			switch random.IntN(8) {
			case 0:
				f.flags ^= 1 << random.IntN(8)
			case 1:
				f.operation ^= 1 << random.IntN(32)
			case 2:
				f.n ^= 1 << random.IntN(32)
			default:
				f.payload[random.IntN(len(f.payload))] ^= 1 << random.IntN(8)
			}
			_ = v.receive(f) // any reply will do
		}
	})
}

func FuzzFrames(f *testing.F) {
	for _, s := range seedFrames() {
		f.Add(s.flags, s.operation, s.n, s.payload)
	}
	// The fuzzer calls from a goroutine of its own, so the ranks only make the windows, and wait.
	victims, over := make(chan victim, 2), make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		onVictims(f, func(v victim) {
			if victims <- v; v.flavor == Dynamic {
				<-over
			}
		})
	}()
	both := []victim{<-victims, <-victims}
	f.Cleanup(func() {
		close(over)
		<-stopped
	})
	f.Fuzz(func(_ *testing.T, flags uint8, operation, n uint32, payload []byte) {
		for _, v := range both {
			_ = v.receive(frame{flags, operation, n, payload})
		}
	})
}
