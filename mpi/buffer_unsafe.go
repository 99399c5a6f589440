package mpi

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// typeHeader is how the runtime's description of every type begins. Package reflect can answer
// "are there pointers?" only by walking the fields; a test holds the two answers together.
type typeHeader struct {
	_            uintptr
	pointerBytes uintptr
}

// pointerHeader describes a pointer type.
type pointerHeader struct {
	_       [48]byte
	element *typeHeader
}

func hasPointers[T any]() bool {
	var pointer any = (*T)(nil)
	return (*(**pointerHeader)(unsafe.Pointer(&pointer))).element.pointerBytes != 0
}

func sizeOf[T any]() int {
	var element *T
	return int(unsafe.Sizeof(*element))
}

// bytesOf views a slice whose type is known to have no pointers.
func bytesOf[T any](buf []T) datatype.Buffer {
	return datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(buf)), Len: len(buf) * sizeOf[T]()}
}

// bufferOf views a slice as bytes. If T has pointers, the error recommends the call named instead.
func bufferOf[T any](buf []T, instead string) (datatype.Buffer, error) {
	if hasPointers[T]() {
		return datatype.Buffer{}, pointerError[T](instead)
	}
	return bytesOf(buf), nil
}

// checkPlain is bufferOf's check, for a call that has no slice yet.
func checkPlain[T any](instead string) error {
	if hasPointers[T]() {
		return pointerError[T](instead)
	}
	return nil
}

func pointerError[T any](instead string) error {
	t := reflect.TypeFor[T]()
	culprit := "holds a pointer"
	if path, field := firstPointer(t); path != "" {
		culprit = fmt.Sprintf("holds a pointer in %s%s (%v)", t.Name(), path, field)
	}
	return fault.New(fault.Type, "%v %s, which means nothing to another rank; use a type without pointers, or %s",
		t, culprit, instead)
}

// firstPointer returns the selectors that lead from t to its first part with a pointer, and that
// part's type, which is nil if there is none.
func firstPointer(t reflect.Type) (path string, part reflect.Type) {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if path, part := firstPointer(field.Type); part != nil {
				return "." + field.Name + path, part
			}
		}
	case reflect.Array:
		if path, part := firstPointer(t.Elem()); part != nil && t.Len() > 0 {
			return "[0]" + path, part
		}
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer, reflect.Slice,
		reflect.String, reflect.UnsafePointer:
		return "", t
	default:
	}
	return "", nil
}
