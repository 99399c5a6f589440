package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/spinlock"
)

// naming keeps an object's name from the collector while a direct call copies it.
var naming spinlock.Mutex

func rename(name *atomic.Pointer[string], text string) {
	naming.Lock()
	defer naming.Unlock()
	name.Store(&text)
}

func (c Chars) putName(name *atomic.Pointer[string]) int {
	var text string
	naming.Lock()
	if set := name.Load(); set != nil {
		text = *set
	}
	length := c.put(text, abi.maxObjectName)
	naming.Unlock()
	return length
}

// putNullName is for a handle that names no object. The null one has a name too, as MPI asks.
func (c Chars) putNullName(kind *handleKind, h Handle, argument string) (int, error) {
	if h != kind.null {
		return 0, blame(argument, kind.invalid(h))
	}
	return c.put(kind.nullName, abi.maxObjectName), nil
}
