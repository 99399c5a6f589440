package pmix

import (
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/dynlib"
)

// The constants and layouts are those of pmix_common.h, which the tests compare them with.
const (
	libraryName = "libpmix.so.2"

	wholeJob    = math.MaxUint32 - 1
	scopeGlobal = 3

	typeBool   = 1
	typeString = 3
	typeUint32 = 14

	keyJobSize     = "pmix.job.size"
	keyApp         = "pmix.appnum"
	keyHostName    = "pmix.hname"
	keyCollectData = "pmix.collect"
)

// A proc is a pmix_proc_t.
type proc struct {
	namespace [256]byte
	rank      uint32
}

// A value is a pmix_value_t.
type value struct {
	kind uint16
	word uintptr // a pointer into C's heap, or a small number in the low bytes
	_    [2]uintptr
}

// An info is a pmix_info_t.
type info struct {
	key   [512]byte
	flags uint32
	value value
}

func option(key string) *info {
	i := &info{value: value{kind: typeBool, word: 1}}
	copy(i.key[:], key)
	return i
}

type status int32

// A library is the part of libpmix that a rank needs. Its functions are safe from any thread.
type library struct {
	init     func(self *proc, options *info, optionCount uintptr) status
	finalize func(options *info, optionCount uintptr) status
	abort    func(code int32, message string, procs *proc, procCount uintptr) status
	put      func(scope uint8, key string, v *value) status
	commit   func() status
	fence    func(procs *proc, procCount uintptr, options *info, optionCount uintptr) status
	get      func(owner *proc, key string, options *info, optionCount uintptr, v **value) status
	explain  func(status) string
	strdup   func(text string) uintptr
	free     func(address uintptr)
}

func load() (*library, error) {
	l := &library{}
	return l, dynlib.Load(libraryName, dynlib.Functions{
		"PMIx_Init": &l.init, "PMIx_Finalize": &l.finalize, "PMIx_Abort": &l.abort, "PMIx_Put": &l.put,
		"PMIx_Commit": &l.commit, "PMIx_Fence": &l.fence, "PMIx_Get": &l.get, "PMIx_Error_string": &l.explain,
		"strdup": &l.strdup, "free": &l.free,
	})
}

func (l *library) check(function string, s status) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s returned %s", function, l.explain(s))
}

// putText publishes text, which holds no zero byte.
func (l *library) putText(key, text string) error {
	v := &value{kind: typeString, word: l.strdup(text)}
	defer l.free(v.word)
	return l.check("PMIx_Put", l.put(scopeGlobal, key, v))
}

// fetch hands a value of the given kind to read. The key must exist, or the launcher may wait for it:
// asked to answer at once, Open MPI's denies values that it has.
func (l *library) fetch(owner proc, key string, kind uint16, read func(*value)) error {
	var v *value
	if err := l.check("PMIx_Get of "+key, l.get(&owner, key, nil, 0, &v)); err != nil {
		return err
	}
	defer l.free(uintptr(unsafe.Pointer(v)))
	if v.kind != kind {
		return fmt.Errorf("PMIx_Get of %s returned a value of type %d, not %d", key, v.kind, kind)
	}
	read(v)
	return nil
}

func (l *library) getNumber(owner proc, key string) (n int, err error) {
	err = l.fetch(owner, key, typeUint32, func(v *value) { n = int(uint32(v.word)) })
	return n, err
}

func (l *library) getText(owner proc, key string) (text string, err error) {
	err = l.fetch(owner, key, typeString, func(v *value) {
		text = unix.BytePtrToString(*(**byte)(unsafe.Pointer(&v.word)))
		l.free(v.word)
	})
	return text, err
}
