package launch

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/launch/link"
)

// exitGrace is how long ssh or srun may take to exit once its output has ended.
const exitGrace = 500 * time.Millisecond

// A remote is the head's state for one agent. Only the head's loop changes it.
type remote struct {
	*node
	number      int
	command     *exec.Cmd // nil until it is started
	commandName string    // the name of that command
	stdout      io.Closer // the reading end of the agent's standard output
	link        *link.Link[message]
	stderr      stderrTail
	exited      chan struct{} // closed when the command has, and stderr is complete

	dialed, firstDialed time.Time // when this command was started, and the first for its host
	ready, done         bool
}

// start runs the remote's command. Deliver gets each message, and then ended is called.
func (r *remote) start(timeout time.Duration, deliver func(message), ended func()) error {
	connect := r.openPipes
	if r.Route == overRemoteShell {
		connect = r.openCallback
	}
	r.command.Stderr, r.command.SysProcAttr, r.command.WaitDelay = &r.stderr, childAttributes(), exitGrace/2
	r.exited = make(chan struct{})
	fromAgent, toAgent, err := connect()
	if err != nil {
		return err
	}
	r.stdout = fromAgent
	go func() {
		_ = r.command.Wait() // cause reads its state
		close(r.exited)
	}()
	r.link = link.Open(link.Launcher, fromAgent, toAgent, timeout, deliver)
	go func() {
		if errors.Is(r.link.Err(), io.EOF) {
			select {
			case <-r.exited:
			case <-time.After(exitGrace):
			}
		}
		ended()
	}()
	return nil
}

// openPipes starts a command that carries the agent's standard input and output.
func (r *remote) openPipes() (io.ReadCloser, io.WriteCloser, error) {
	// The reading end is not StdoutPipe's, which would be closed at the exit, before its last bytes were read.
	fromAgent, stdout, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdout.Close()
	toAgent, err := r.command.StdinPipe()
	if err == nil {
		r.command.Stdout = stdout
		err = r.command.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, fromAgent.Close())
	}
	return fromAgent, toAgent, nil
}

// openCallback starts a scheduler's command, and tells the agent where to connect.
func (r *remote) openCallback() (io.ReadCloser, io.WriteCloser, error) {
	secret, source := os.Getenv(secretInCookie), secretInCookie
	if r.Shell.HasInput {
		secret, source = rand.Text(), secretOnInput
		r.command.Stdin = strings.NewReader(secret + "\n")
	} else if secret == "" {
		return nil, nil, fmt.Errorf("%s needs %s, which is not set; try -launcher ssh", r.commandName, secretInCookie)
	}
	call, err := listenForAgent(r.Interfaces, secret)
	if err != nil {
		return nil, nil, err
	}
	r.command.Args, r.command.Stdout = append(r.command.Args, r.Shell.word(call.addresses()), call.publicKey, source), &r.stderr
	if err := r.command.Start(); err != nil {
		return nil, nil, errors.Join(err, call.Close())
	}
	go func() {
		<-r.exited
		call.giveUp()
	}()
	return call, callbackWriter{call}, nil
}

func (r *remote) send(m message) {
	if r.link != nil {
		r.link.Send(m)
	}
}

// kill ends ssh, or srun, which cancels its step if given the time. An agent that this cuts off ends its ranks by itself.
func (r *remote) kill() {
	_ = r.command.Process.Signal(unix.SIGTERM) // it may have exited
	time.AfterFunc(exitGrace, func() {
		_ = r.command.Process.Kill()
		_ = r.stdout.Close() // the link must end even if the command was a script, whose ssh lives on
	})
}

// cause says why the link has ended before the agent was done.
func (r *remote) cause(timeout time.Duration) string {
	var cause string
	switch err := r.link.Err(); {
	case errors.Is(err, link.ErrSilent):
		cause = fmt.Sprintf("no answer for %v (SLUICE_HOST_TIMEOUT)", timeout)
	case !errors.Is(err, io.EOF):
		return err.Error()
	default:
		select {
		case <-r.exited:
			cause = fmt.Sprintf("%s ended with %v", r.commandName, r.command.ProcessState)
		default:
			cause = r.commandName + " closed the connection"
		}
	}
	if shortage := r.stderr.shortages.elsewhere("the agent"); shortage != "" {
		r.stderr.take(r.Name) // only stacks
		cause += ": " + shortage
	} else if last := r.stderr.takeLast(); last != "" {
		cause += ": " + strings.TrimPrefix(last, "sluice: ")
	}
	return cause
}

// A stderrTail holds the end of what ssh or srun, and the agent behind it, write to standard error.
type stderrTail struct {
	shortages shortageWatch

	mu   sync.Mutex
	text []byte
}

func (k *stderrTail) Write(p []byte) (int, error) {
	const kept = 16 << 10
	k.mu.Lock()
	defer k.mu.Unlock()
	k.text = append(k.text, p...)
	k.text = k.text[max(0, len(k.text)-kept):]
	return k.shortages.Write(p)
}

func (k *stderrTail) takeLast() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	text := bytes.TrimSpace(k.text)
	start := bytes.LastIndexByte(text, '\n') + 1
	k.text = text[:start]
	return string(text[start:])
}

// take returns the lines so far, each behind the host's name.
func (k *stderrTail) take(host string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var lines strings.Builder
	for line := range bytes.Lines(k.text) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			fmt.Fprintf(&lines, "%s: %s\n", host, line)
		}
	}
	k.text = nil
	return lines.String()
}
