package face

import (
	"encoding/hex"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/comm/info"
)

// An Info is a set of hints.
type Info struct {
	object
	info.Hints
}

var (
	infos           registry[Info, *Info]
	environmentInfo = &Info{}
)

func defineInfos() {
	infos.open(infoKind, "info object", "MPI_INFO_NULL", "MPI_ERR_INFO")
	infos.define("MPI_INFO_ENV", environmentInfo)
	describeEnvironment(environmentInfo, nil)
}

// newInfo takes keys and values in turn.
func newInfo(pairs ...string) (*Info, error) {
	i := &Info{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		i.Set(pairs[0], pairs[1])
	}
	return infos.add(i)
}

// hint returns a key's value. The Info may be nil.
func (i *Info) hint(key string) (string, bool) {
	if i == nil {
		return "", false
	}
	return i.Get(key)
}

func checkKey(key string) error {
	if key != "" && len(key) <= abi.maxInfoKey {
		return nil
	}
	return goruntime.NewError(func() error {
		return blame("key", fail("MPI_ERR_INFO_KEY", "it has %d bytes, and must have from 1 to %d", len(key), abi.maxInfoKey))
	})
}

// InfoCreate takes any spare, since freeing empties it.
func InfoCreate() (i *Info, err error) {
	const anyInfo, infoBytes = 0, 32 << 10
	if i, h := infos.reuse(anyInfo); i != nil {
		i.handle = h
		return i, nil
	}
	err = goruntime.NewError(func() (err error) {
		if i, err = newInfo(); err == nil {
			infos.keep(i.handle, anyInfo, infoBytes)
		}
		return err
	})
	return i, err
}

func InfoCreateEnv(argc int, argv Address) (*Info, error) {
	var arguments []string
	for i := 0; argv != 0 && i < argc; i++ {
		arguments = append(arguments, at[Address](argv+Address(8*i)).text())
	}
	i := &Info{}
	describeEnvironment(i, arguments)
	return infos.add(i)
}

func InfoDup(old *Info) (*Info, error) {
	i := &Info{}
	i.Merge(&old.Hints)
	return infos.add(i)
}

var errEnvironmentInfo = fail("MPI_ERR_INFO", "MPI_INFO_ENV cannot be freed")

func InfoFree(i *Info) error {
	if i == environmentInfo {
		return errEnvironmentInfo
	}
	i.Reset()
	infos.remove(i)
	return nil
}

func InfoSet(i *Info, key, value string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if limit := abi.maxInfoValue; len(value) > limit {
		return goruntime.NewError(func() error {
			return blame("value", fail("MPI_ERR_INFO_VALUE", "it has %d bytes, and may have at most %d", len(value), limit))
		})
	}
	i.Set(key, value)
	return nil
}

func XInfoSetHex(i *Info, key string, value Address, size int) error {
	if size > 0 && value == 0 {
		return blame("value", ErrNullArgument)
	}
	return InfoSet(i, key, strings.ToUpper(hex.EncodeToString(value.bytes(min(size, constant("MPI_MAX_INFO_VAL"))))))
}

func InfoDelete(i *Info, key string) error {
	err := checkKey(key)
	if err == nil && !i.Delete(key) {
		return blame("key", fail("MPI_ERR_INFO_NOKEY", "%q is not set", key))
	}
	return err
}

func InfoGet(i *Info, key string, length int, into Chars) (bool, error) {
	if length < 0 {
		return false, goruntime.NewError(func() error {
			return blame("valuelen", fault.New(fault.Argument, "it is %d, and must not be negative", length))
		})
	}
	_, ok := i.readInto(into, length+1, key)
	return ok, checkKey(key)
}

// readInto is Chars.put for a key's value, and returns its whole length.
func (i *Info) readInto(into Chars, capacity int, key string) (length int, ok bool) {
	if into == 0 || capacity <= 0 {
		return i.Read(key, nil)
	}
	room := Address(into).bytes(capacity)
	if length, ok = i.Read(key, room[:capacity-1]); ok {
		room[min(length, capacity-1)] = 0
	}
	return length, ok
}

func InfoGetString(i *Info, key string, capacity Ref, into Chars) (bool, error) {
	length, ok := i.readInto(into, capacity.get(), key)
	if ok {
		capacity.set(length + 1)
	}
	return ok, checkKey(key)
}

func InfoGetValuelen(i *Info, key string, into Ref) (bool, error) {
	length, ok := i.Read(key, nil)
	if ok {
		into.set(length)
	}
	return ok, checkKey(key)
}

func InfoGetNkeys(i *Info) (int, error) { return i.Len(), nil }

func InfoGetNthkey(i *Info, n int, into Chars) error {
	key, ok := i.Key(n)
	if !ok {
		return blame("n", fault.New(fault.Argument, "it is %d, and there are %d keys", n, i.Len()))
	}
	into.put(key, len(key)+1)
	return nil
}
