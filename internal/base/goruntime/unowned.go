package goruntime

import "unsafe"

// An Unowned is a pointer that the collector does not see, so storing it needs no write barrier and works in a
// direct call. Something else must keep the object reachable, and it must not lie on a goroutine's stack.
type Unowned[T any] struct{ address uintptr }

// Set takes nil too.
func (u *Unowned[T]) Set(p *T) { u.address = uintptr(unsafe.Pointer(p)) }

// Get returns what Set stored.
func (u *Unowned[T]) Get() *T { return *(**T)(unsafe.Pointer(&u.address)) }

// Forget stores nil with no write barrier. The barrier protects whoever has copied the pointer from there and still
// uses it, so nobody may have.
func Forget(p *unsafe.Pointer) { *(*uintptr)(unsafe.Pointer(p)) = 0 }

// SetUnowned stores a pointer with no write barrier, in a variable that lies on the caller's stack.
func SetUnowned[T any](variable **T, p *T) { (*Unowned[T])(unsafe.Pointer(variable)).Set(p) }

// CopyUnowned copies a value with no write barrier. Neither value may hold the only pointer to an object of Go's.
func CopyUnowned[T any](dst, src *T) {
	n := unsafe.Sizeof(*src)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(dst)), n), unsafe.Slice((*byte)(unsafe.Pointer(src)), n))
}
