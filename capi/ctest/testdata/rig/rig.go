package face

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// The steps of rig.c.
const (
	rigDirect = iota
	rigEnter
	rigClock
	rigBlock
	rigPark
	rigUnpark
	rigGoroutine
	rigName
	rigCallBack
	rigError
	rigIndex
	rigNil
	rigPanic
	rigPanicInside
)

var (
	rigParkers [2]goruntime.Parker
	rigAnswers atomic.Int64
	rigNumbers []int
	rigNowhere *int
)

// DirectRig stands in for DirectTypeGetExtent in a test's own build of the core. It takes a step of rig.c in place of
// the datatype, and a word in place of the lower bound.
func DirectRig(a Arguments, _ bool) error {
	word, result := a.Int(1), at[int](a.Address(2))
	switch a.Int(0) {
	case rigDirect:
		*result = flag(goruntime.Direct())
	case rigEnter:
		sum := 0
		goruntime.Enter(func() {
			if word > 0 {
				runtime.GC()
			}
			sum = word + 1 + flag(goruntime.Direct())
		})
		*result = sum
	case rigClock:
		*result = int(goruntime.Now())
	case rigBlock:
		_, errno := goruntime.Block(syscall.SYS_NANOSLEEP, uintptr(word), 0, 0, 0)
		*result = int(errno)
	case rigPark:
		rigParkers[word].Park()
		*result = int(rigAnswers.Load())
	case rigUnpark:
		rigAnswers.Add(1)
		rigParkers[word].Unpark()
	case rigGoroutine:
		goruntime.Enter(func() { go rigAnswer(word) })
	case rigName:
		goruntime.Enter(func() { Chars(word).put(rigCaller(), 64) })
	case rigCallBack:
		goruntime.Enter(func() { *result = callC(Address(word)) })
	case rigError:
		err := goruntime.NewError(func() error { return fault.New(fault.Truncate, "number %d", word) })
		goruntime.Enter(rigChurn)
		return err
	case rigIndex:
		*result = rigNumbers[word]
	case rigNil:
		*result = *rigNowhere
	case rigPanic:
		panic("broken")
	case rigPanicInside:
		goruntime.Enter(func() { *result = rigNumbers[word] })
	default:
		return ErrDeclined
	}
	return nil
}

func rigAnswer(rounds int) {
	for range rounds {
		rigParkers[1].Park()
		time.Sleep(10 * time.Microsecond)
		rigAnswers.Add(1)
		rigParkers[0].Unpark()
	}
}

func rigCaller() string {
	var stack callers.Stack
	stack.Capture()
	return stack.Site().Name
}

// rigChurn reuses the memory of an error that the collector has freed.
func rigChurn() {
	runtime.GC()
	runtime.GC()
	for i := range 1000 {
		_ = fault.New(fault.Tag, "spoilt %d", i)
	}
}
