// Command offenders is only compiled. Each function named bad... breaks one rule of direct calls.
package main

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

type node struct{ next *node }

type wire interface{ send(int) int }

type plain struct{ sent int }

func (p *plain) send(n int) int { p.sent += n; return p.sent }

type growing struct{ sent []int }

func (g *growing) send(n int) int { g.sent = append(g.sent, n); return n }

var (
	head, tail *node
	shared     atomic.Pointer[node]
	counter    atomic.Int64
	table      map[int]int
	queue      chan int
	mutex      sync.Mutex
	wires      = []wire{&plain{}, &growing{}}
	function   func(int) int
	from, to   []byte
	failure    error
)

//go:noinline
func allocate() *node { return new(node) }

//go:noinline
func middle() *node { return allocate() }

//go:noinline
func wide(n int) int {
	var room [4000]byte
	copy(room[n:], from)
	return int(room[n/2])
}

//go:noinline
func wider(n int) int {
	var room [4000]byte
	copy(room[n:], from)
	return int(room[wide(n)])
}

func badAllocation(int) int { _ = middle(); return 0 }
func badBarrier(int) int    { head = tail; return 0 }
func badAtomic(int) int     { shared.Store(tail); return 0 }
func badMap(n int) int      { return table[n] }
func badChannel(int) int    { return <-queue }
func badInterface(n int) int {
	return wires[n].send(n)
}
func badFunction(n int) int { return function(n) }
func badMutex(int) int      { mutex.Lock(); return 0 }
func badClock(int) int      { return time.Now().Nanosecond() }
func badSyscall(int) int    { _, _, e := syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0); return int(e) }
func badStack(n int) int    { return wider(n) }

func badDefer(n int) int {
	defer counter.Add(1)
	return int(from[n])
}

//go:noinline
func badRecursion(n int) int {
	if n == 0 {
		return 0
	}
	return badRecursion(n-1) + 1
}

func good(n int) int {
	switch n { // enough cases for a table
	case 0:
		return copy(to, from)
	case 1:
		clear(to)
	case 2:
		return bytes.IndexByte(from, 1) + bytes.Compare(from, to)
	case 3:
		return int(counter.Add(1)) / len(to)
	case 4:
		panic("a broken invariant")
	case 5:
		goruntime.Enter(func() { head = allocate() })
	case 6:
		goruntime.YieldCore()
	case 7:
		return int(goruntime.Now())
	case 8:
		return wide(n)
	case 9:
		if failure == io.EOF || bytes.Equal(from, to) {
			return 1
		}
	}
	return 0
}

func main() {
	for _, f := range []func(int) int{
		good, badAllocation, badBarrier, badAtomic, badMap, badChannel, badInterface, badFunction, badMutex, badClock,
		badSyscall, badStack, badDefer, badRecursion,
	} {
		function = f
		f(0)
	}
}
