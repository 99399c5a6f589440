package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

func same[T comparable](what string, have, want T) {
	if have != want {
		panic(fmt.Sprintf("%s is %+v; want %+v", what, have, want))
	}
}

// refused expects an error of the class, whose text has all of the words.
func refused(err, class error, words ...any) {
	expect(errors.Is(err, class), "got %v; want %v", err, class)
	for _, word := range words {
		expect(strings.Contains(err.Error(), fmt.Sprint(word)), "%q does not mention %v", err, word)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func status(source, tag, count int) mpi.Status {
	return mpi.Status{Source: source, Tag: tag, Count: count}
}

var (
	emptyStatus = status(mpi.AnySource, mpi.AnyTag, 0)
	nullStatus  = status(mpi.ProcNull, mpi.AnyTag, 0)
)

// pattern returns n bytes that differ for each seed and at each offset.
//
//go:norace
func pattern(seed, n int) []byte {
	const odd = 0x9e3779b97f4a7c15
	b := make([]byte, 0, n+8)
	for word := uint64(seed+1) << 32; len(b) < n; word++ {
		mixed := word * odd
		b = binary.LittleEndian.AppendUint64(b, mixed^mixed>>32)
	}
	return b[:n:n]
}

func hasPattern(buf []byte, seed int) {
	want := pattern(seed, len(buf))
	if bytes.Equal(buf, want) {
		return
	}
	at := 0
	for buf[at] == want[at] {
		at++
	}
	panic(fmt.Sprintf("message %d of %d bytes is wrong from byte %d", seed, len(buf), at))
}

// recvPattern receives a message of exactly n bytes, and checks it.
func (r *Rank) recvPattern(source, tag, seed, n int) mpi.Status {
	buf := make([]byte, n)
	s := got(mpi.Recv(r.Comm, buf, source, tag))
	same("the count", s.Count, n)
	hasPattern(buf, seed)
	return s
}

func (r *Rank) sendInt(value, dest, tag int) { must(mpi.Send(r.Comm, []int{value}, dest, tag)) }

func (r *Rank) isendInt(value, dest, tag int) mpi.Request {
	return mpi.Isend(r.Comm, []int{value}, dest, tag)
}

func (r *Rank) recvInt(source, tag int) int {
	buf := make([]int, 1)
	same("the count", got(mpi.Recv(r.Comm, buf, source, tag)).Count, 1)
	return buf[0]
}

// expectNothingLeft is collective. It checks that every message has been received.
func (r *Rank) expectNothingLeft() {
	r.barrier()
	s, found, err := mpi.Iprobe[byte](r.Comm, mpi.AnySource, mpi.AnyTag)
	must(err)
	expect(!found, "a stray message: %+v", s)
	r.barrier()
}

func pending(request mpi.Request) bool {
	_, done, err := request.Test()
	must(err)
	return !done
}

// until polls for an event that nothing announces. The runner's deadline ends a wait in vain.
func until(happened func() bool) {
	for !happened() {
		time.Sleep(100 * time.Microsecond)
	}
}

// inParallel runs n goroutines, and passes on the first panic without waiting for the rest.
func inParallel(n int, body func(i int)) {
	ended := make(chan string, n)
	for i := range n {
		go func() {
			defer func() {
				failure := ""
				if cause := recover(); cause != nil {
					failure = fmt.Sprintf("goroutine %d: %v\n%s", i, cause, debug.Stack())
				}
				ended <- failure
			}()
			body(i)
		}()
	}
	for range n {
		failure := <-ended
		expect(failure == "", "%s", failure)
	}
}
