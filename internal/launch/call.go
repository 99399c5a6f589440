package launch

// This is the agent's end of the connection that callback.go describes.

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The last word of an agent's command line says where its secret is.
const (
	secretOnInput  = "-"
	secretInCookie = "PBS_JOBCOOKIE"
)

// A headContact is what an agent needs to connect to the head.
type headContact struct {
	Addresses []string
	PublicKey string
	Secret    string
}

// IsCallingAgent reports whether a launcher started this process as an agent that must connect to it.
func IsCallingAgent() bool { return len(os.Args) == 6 && os.Args[1] == agentFlag }

// CallingAgent is Agent for such a process. The supervisor makes the connection, since SIGTSTP stops the front.
func CallingAgent() error {
	timeout, err := time.ParseDuration(os.Args[2])
	if err != nil {
		return Usagef("%s is only for the launcher: %w", agentFlag, err)
	}
	head := &headContact{Addresses: strings.Split(os.Args[3], ","), PublicKey: os.Args[4], Secret: os.Getenv(secretInCookie)}
	if os.Args[5] == secretOnInput {
		if _, err := fmt.Scanln(&head.Secret); err != nil {
			return fmt.Errorf("the agent got no key on its standard input: %w; try -launcher ssh", err)
		}
	}
	return front(orders{HostTimeout: timeout, Head: head}, streams{nil, os.Stdout, os.Stderr})
}

// callAndServeHead is the supervisor of such an agent.
func callAndServeHead(given orders, signals <-chan os.Signal) error {
	var (
		conn *secured
		err  error
	)
	// TCP may stay silent for twice an outage. The head waits a little longer, so that it can show this end's error.
	patience := 2*given.HostTimeout + min(given.HostTimeout, 3*time.Second)
	if received := unlessEnded(signals, patience, func(ctx context.Context) { conn, err = given.Head.call(ctx) }); received != nil {
		return interrupted(received)
	}
	if err != nil {
		return err
	}
	if err := serveHead(given, signals, conn, conn); err != nil {
		return err
	}
	// To exit with a heartbeat unread would reset the connection, and drop the output that is still on its way.
	unlessEnded(signals, max(patience, time.Minute), func(ctx context.Context) {
		context.AfterFunc(ctx, func() { _ = conn.socket.Close() })
		_, _ = io.Copy(io.Discard, conn)
	})
	return nil
}

// unlessEnded runs work with a context that ends after limit, unless that is 0, or at a signal, which it returns.
func unlessEnded(signals <-chan os.Signal, limit time.Duration, work func(context.Context)) os.Signal {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if limit > 0 {
		defer time.AfterFunc(limit, cancel).Stop()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	for {
		select {
		case <-done:
			return nil
		case received := <-signals:
			if ends(received) {
				cancel()
				<-done
				return received
			}
		}
	}
}

// call tries all addresses at once, since only some may lead to the head.
func (h *headContact) call(ctx context.Context) (*secured, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	welcomed, failed := make(chan *secured, len(h.Addresses)), make(chan string, len(h.Addresses))
	for _, address := range h.Addresses {
		go func() {
			if conn, err := h.callThroughOutage(ctx, address); err == nil {
				welcomed <- conn
			} else {
				failed <- fmt.Sprintf("%s (%v)", address, err)
			}
		}()
	}
	var causes []string
	for range h.Addresses {
		select {
		case conn := <-welcomed:
			return conn, nil
		case cause := <-failed:
			causes = append(causes, cause)
		}
	}
	return nil, fmt.Errorf("the agent cannot connect to the launcher: tried %s", strings.Join(causes, ", "))
}

// callThroughOutage tries again until ctx ends, after an outage or a head that had too many callers and hung up.
func (h *headContact) callThroughOutage(ctx context.Context, address string) (*secured, error) {
	const longestPause = 500 * time.Millisecond
	passing := []error{
		unix.EHOSTUNREACH, unix.ENETUNREACH, unix.EHOSTDOWN, context.DeadlineExceeded, os.ErrDeadlineExceeded,
		io.EOF, io.ErrUnexpectedEOF, unix.ECONNRESET, unix.EPIPE,
	}
	last := errors.New("no answer")
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		conn, err := h.attempt(ctx, address)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, last
		case !slices.ContainsFunc(passing, func(e error) bool { return errors.Is(err, e) }):
			return conn, err
		}
		last = err
		time.Sleep(pause)
	}
}

func (h *headContact) attempt(ctx context.Context, address string) (*secured, error) {
	// A new attempt repeats sooner than the kernel, which backs off. The link's heartbeats judge silence.
	dialer := net.Dialer{Timeout: 2 * time.Second, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: h.verify} // by its key alone
	conn, answer := &secured{tls.Client(socket, config), socket.(*net.TCPConn)}, make([]byte, 1)
	if _, err = conn.Write(proof(h.Secret, socket.RemoteAddr())); err == nil {
		_, err = io.ReadFull(conn, answer)
	}
	switch {
	case !keep():
		return nil, ctx.Err()
	case err == nil && answer[0] == welcome:
		return conn, nil
	case err == nil:
		err = errors.New("the launcher does not take this task for its agent")
	}
	_ = socket.Close()
	return nil, err
}

func (h *headContact) verify(state tls.ConnectionState) error {
	if key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); hex.EncodeToString(key) != h.PublicKey || key == nil {
		return errors.New("what answers there is not this job's launcher")
	}
	return nil
}
