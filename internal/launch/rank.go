package launch

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// rankPMIFD is one digit, as a POSIX shell needs, and not the 3 or 9 that scripts like to take.
const rankPMIFD = 7

// A rank is one child of the supervisor, and leads a process group. Only the job's loop changes it.
type rank struct {
	number  int
	local   int // its number among the ranks of this host
	input   int // the descriptor of its standard input, if it is rank 0
	program string
	app     *App
	environ []string
	cpus    []int
	static  bool // the program is linked statically; see buffering.go

	pid         int
	mpiPID      int // the process that last called Init as this rank, if known
	socket      *os.File
	status      *syscall.WaitStatus // nil until it is reaped
	socketEnded bool
	judged      bool

	inputPipe uint64 // what pipeOf gives for its standard input
}

// A request is a line from a rank's socket, or with ended set, word that no more will come.
type request struct {
	from   *rank
	line   string
	sender int // the process that wrote it, if known
	ended  bool
}

// checkDescriptors refuses a job whose sockets and pipes the supervisor could not hold.
func checkDescriptors(count int, what string) error {
	const fixed = 32
	each := map[string]int{"ranks": 3, "hosts": 4}[what]
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	if need := uint64(count*each + fixed); need > limit.Cur {
		return failf(StatusUsage, "%d %s need %d open files, but the limit is %d; raise it with \"ulimit -n %[3]d\"", count, what, need, limit.Cur)
	}
	return nil
}

// start starts the rank's process, and the goroutines that read from it.
func (r *rank) start(size, localSize int, out *output, requests chan<- request, take func(piece []byte)) error {
	files, err := r.openFiles(out)
	defer func() {
		for _, fd := range files {
			if int(fd) > unix.Stderr {
				_ = unix.Close(int(fd))
			}
		}
	}()
	if err != nil {
		return err
	}
	if r.number == 0 {
		r.inputPipe = pipeOf(r.input)
	}
	variables := append(r.variables(size, localSize), stdoutVariable(int(files[unix.Stdout])))
	attributes := &syscall.ProcAttr{
		Dir: r.app.Dir, Files: files, Sys: childAttributes(),
		Env: override(r.environ, variables...),
	}
	err = onCPUs(r.cpus, func() (err error) {
		r.pid, err = syscall.ForkExec(r.program, r.app.Argv, attributes)
		return err
	})
	if err == nil {
		go r.readRequests(requests, take)
	}
	return err
}

// openFiles returns the rank's table of descriptors, which is the caller's to close even after an error.
func (r *rank) openFiles(out *output) ([]uintptr, error) {
	const closed = ^uintptr(0)
	files := make([]uintptr, rankPMIFD+1)
	for i := range files {
		files[i] = closed
	}
	open := func(fd int, opener func() (int, error)) error {
		opened, err := opener()
		if err == nil {
			files[fd] = uintptr(opened)
		}
		return err
	}
	return files, errors.Join(
		open(unix.Stdin, func() (int, error) {
			if r.number == 0 {
				return r.input, nil
			}
			return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		}),
		open(unix.Stdout, func() (int, error) { return out.connect(r.number, out.stdout, r.static) }),
		open(unix.Stderr, func() (int, error) {
			if out.stderr == out.stdout { // one pipe keeps the order of the two
				return unix.FcntlInt(files[unix.Stdout], unix.F_DUPFD_CLOEXEC, 0)
			}
			return out.connect(r.number, out.stderr, false)
		}),
		open(rankPMIFD, func() (theirs int, err error) {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			if err != nil {
				return 0, err
			}
			learnSenders(pair[0])
			r.socket, err = keepFirst(pair)
			return pair[1], err
		}),
	)
}

// keepFirst hands the first of a new pair to Go's poller, and hides both from other ranks.
// Only the job's loop forks, so none can inherit them meanwhile.
func keepFirst(pair [2]int) (*os.File, error) {
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	if err := unix.SetNonblock(pair[0], true); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(pair[0]), "rank"), nil
}

// readRequests hands on pieces of the report and the trace itself, not through the job's loop, so
// that writing a trace holds up only the ranks that send it.
func (r *rank) readRequests(requests chan<- request, take func(piece []byte)) {
	reader := &senderReader{socket: r.socket}
	lines := bufio.NewScanner(reader)
	lines.Buffer(make([]byte, 256), pmi.MaxLine)
	var pieces pmi.PieceReader
	for lines.Scan() {
		line := lines.Text()
		if piece, isPart := pieces.Read(line); !isPart || take == nil {
			requests <- request{from: r, line: line, sender: reader.sender}
		} else if piece != nil {
			take(piece)
			r.reply(pmi.PieceReply)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		requests <- request{from: r, line: fmt.Sprintf("a line of over %d bytes", pmi.MaxLine)}
	}
	requests <- request{from: r, ended: true}
}

// reply never waits. A rank reads each reply before its next request, so one whose socket is full is hung up on.
func (r *rank) reply(line string) {
	r.withSocket(func(fd int) {
		if n, _ := unix.Write(fd, []byte(line)); n < len(line) {
			_ = unix.Shutdown(fd, unix.SHUT_RDWR)
		}
	})
}

func (r *rank) stopReading() {
	r.withSocket(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RD) })
}

// withSocket calls use, unless the socket is closed. The descriptor never blocks.
func (r *rank) withSocket(use func(fd int)) {
	if raw, err := r.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
