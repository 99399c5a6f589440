package cpuset

import (
	"runtime"
	"slices"
	"testing"
)

func TestAMoveKeepsTheThreadsCPUs(t *testing.T) {
	runtime.LockOSThread() // never undone, so the thread ends with the test
	before, err := Allowed()
	if err != nil {
		t.Fatal(err)
	}
	first, last := before[0], before[len(before)-1]
	Move(last)
	if after, _ := Allowed(); !slices.Equal(after, before) {
		t.Errorf("the thread had CPUs %v, and has %v", before, after)
	}
	if err := Bind([]int{first}); err != nil {
		t.Fatal(err)
	}
	if Move(last); Current() != first || !Allows(first) || Allows(last) != (first == last) {
		t.Errorf("a thread that is bound to CPU %d runs on %d", first, Current())
	}
}
