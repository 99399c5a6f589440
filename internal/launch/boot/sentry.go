package boot

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A sentry is a shell that holds the launcher's socket too, and sends one request for a rank once that has gone.
// The request is the last line that the rank wrote to it, and an empty line dismisses it. There are two uses:
//
//   - Slurm's pmi2 plug-in lets a job run on when a rank dies, and the other ranks would wait until its time ran out.
//   - Hydra and Slurm close the socket of a rank that finalizes, which a later session would need. So the rank
//     leaves that request to the sentry, which sends it however the process ends.
//
// Slurm sends SIGTERM to the sentry when it does to the ranks. Some may then still write a checkpoint after others have
// gone, so the sentry tells its rank, and holds back a request to abort until the step is over or sentryGrace has passed.
//
// It is an orphan, so that the program's own wait(2) never meets it.
// It prints nothing: srun names the task that died, and a sentry cannot tell that from the ones killed after it.
type sentry struct{ socket }

const sentryGrace = time.Minute

const sentryScript = `trap '' HUP INT QUIT TERM USR1 USR2 PIPE
{
	request=$1
	trap 'signalled=1 again=1; echo >&4' TERM
	while again=; do
		if read -r line <&4; then request=$line; elif [ ! "$again" ]; then break; fi
	done
	trap '' TERM
	if [ "$signalled" ] && [ "$request" = "` + abortRequest + `" ]; then
		sleep "$2" & pause=$!
		{ read -r reply <&3; kill -9 $pause; } &
		wait $pause
	fi
	[ "$request" ] && echo "$request" >&3 && read -r reply <&3
} &`

const abortRequest, finalizeRequest = "cmd=abort exitcode=1", "cmd=finalize"

func needsSentry(env map[string]string) bool {
	return env["SLURM_STEP_ID"] != "" && env["PMI_JOBID"] != ""
}

// postSentry returns nil where there is no shell.
func postSentry(launcher *socket, request string) *sentry {
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil
	}
	s, theirs := &sentry{socket{file: os.NewFile(uintptr(pair[0]), "sentry")}}, os.NewFile(uintptr(pair[1]), "rank")
	defer theirs.Close()
	// A nil file is closed in the shell, which would otherwise keep the program's pipes open.
	files := make([]*os.File, max(5, highestDescriptor()+1))
	files[3], files[4] = launcher.file, theirs
	argv := []string{"sh", "-c", sentryScript, "sh", request, strconv.Itoa(int(sentryGrace.Seconds()))}
	shell, err := os.StartProcess("/bin/sh", argv, &os.ProcAttr{Env: []string{}, Files: files})
	if err != nil {
		_ = s.Close()
		return nil
	}
	_, _ = shell.Wait() // a handler of SIGCHLD may have been first
	return s
}

func highestDescriptor() (highest int) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		highest = max(highest, fd)
	}
	return highest
}

// entrust replaces the request.
func (s *sentry) entrust(request string) {
	if s != nil {
		_, _ = s.Write([]byte(request + "\n")) // fails only if it was killed
	}
}

// signalled reports whether the sentry has had SIGTERM.
func (s *sentry) signalled() bool {
	if s == nil {
		return false
	}
	n, _, _ := unix.Recvfrom(int(s.descriptor()), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n > 0
}

func (s *sentry) descriptor() int32 {
	if s == nil {
		return -1
	}
	return int32(s.file.Fd())
}

func (s *sentry) dismiss() {
	if s != nil {
		s.entrust("")
		_ = s.Close()
	}
}
