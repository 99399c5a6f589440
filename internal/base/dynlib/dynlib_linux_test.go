package dynlib

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestALibraryCannotTakeTheProgramsSignals(t *testing.T) {
	var signal func(number int32, handler uintptr) uintptr
	if err := Load("libc.so.6", Functions{"signal": &signal}); err != nil {
		t.Fatal(err)
	}
	const ignore = 1
	var before, during, after action
	var blocked unix.Sigset_t
	sigaction(int(unix.SIGUSR1), nil, &before)
	Shielded(func() {
		signal(int32(unix.SIGUSR1), ignore)
		sigaction(int(unix.SIGUSR1), nil, &during)
		_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &blocked)
	})
	sigaction(int(unix.SIGUSR1), nil, &after)
	if during[0] != ignore || after != before {
		t.Errorf("the action was %x, then %x, then %x", before, during, after)
	}
	if blocked.Val[0]>>(unix.SIGTERM-1)&1 == 0 {
		t.Errorf("a new thread would inherit the mask %x", blocked.Val[0])
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	var function func()
	for library, missing := range map[string]string{"libabsent.so.1": "libabsent.so.1", "libc.so.6": "absent_function"} {
		if err := Load(library, Functions{"absent_function": &function}); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("%s: got %v, want a mention of %s", library, err, missing)
		}
	}
}
