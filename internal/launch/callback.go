package launch

// The commands of PBS, LSF and Grid Engine cannot carry the link. PBS gives a task no input, and sends its output to
// the job's file; qrsh stalls on much input. So there the head listens for each agent, and the agent connects,
// and makes that connection its standard input and output. The head stops listening once it has.
//
// The link carries the user's environment and commands, so each end first proves that it has the key:
//
//  1. The agent sends a nonce to each of the head's addresses.
//  2. The head answers with a nonce and its proof.
//  3. The agent sends its proof on the first connection that passed, and on no other, so both keep the same one.
//
// The key is random, and reaches the agent as its input. Under PBS it is on the command line, where any user can read
// it, so both ends add PBS_JOBCOOKIE, the secret that PBS gives a job's tasks. A proof also covers the address that was
// dialled, so that whoever answers at one that is not the head's, such as a local docker0, cannot relay it.

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

const (
	nonceSize  = 16
	keyOnInput = "-" // in place of the key, on the agent's command line
)

func withCookie(key string) string { return key + os.Getenv("PBS_JOBCOOKIE") }

// proof shows that one end, "head" or "agent", has the key.
func proof(key, end string, dialled net.Addr, nonces []byte) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintln(mac, end, dialled)
	mac.Write(nonces)
	return mac.Sum(nil)
}

func newNonce() []byte {
	nonce := make([]byte, nonceSize)
	rand.Read(nonce)
	return nonce
}

// A callback is the head's end of the connection from one agent. Read and Write wait for the agent to make it.
type callback struct {
	key       string
	listeners []*net.TCPListener
	waiting   context.Context // ends when the agent has connected, or is no longer awaited
	giveUp    context.CancelFunc
	callers   chan *net.TCPConn // that have proved themselves
	settled   chan struct{}     // closed when conn is final
	conn      *net.TCPConn      // nil if the agent never came
}

// listenForAgent listens on the addresses that interfaces, the value of SLUICE_INTERFACES, allows.
func listenForAgent(interfaces, key string) (*callback, error) {
	addresses, err := tcp.Addresses(strings.Fields(strings.ReplaceAll(interfaces, ",", " ")))
	c := &callback{key: key, callers: make(chan *net.TCPConn), settled: make(chan struct{})}
	for _, address := range addresses {
		if address.IsLoopback() && len(c.listeners) > 0 {
			break // these come last, and lead an agent to its own host
		}
		var listener *net.TCPListener
		if listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0))); err == nil {
			c.listeners = append(c.listeners, listener)
		}
	}
	if len(c.listeners) == 0 {
		return nil, errors.Join(errors.New("this host has no address for the agent to connect to"), err)
	}
	c.waiting, c.giveUp = context.WithCancel(context.Background())
	for _, listener := range c.listeners {
		context.AfterFunc(c.waiting, func() { _ = listener.Close() })
		go c.accept(listener)
	}
	go func() {
		defer close(c.settled)
		defer c.giveUp()
		select {
		case c.conn = <-c.callers:
		case <-c.waiting.Done():
		}
	}()
	return c, nil
}

// addresses returns where it listens, with commas between.
func (c *callback) addresses() string {
	var addresses []string
	for _, listener := range c.listeners {
		addresses = append(addresses, listener.Addr().String())
	}
	return strings.Join(addresses, ",")
}

func (c *callback) accept(listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return // an agent that is left out ends the job by its silence
		}
		_ = conn.SetKeepAlive(false) // the link's heartbeats judge silence
		go func() {
			keep := context.AfterFunc(c.waiting, func() { _ = conn.Close() })
			if c.isAgent(conn) && keep() {
				select {
				case c.callers <- conn:
					return
				case <-c.waiting.Done():
				}
			}
			_ = conn.Close()
		}()
	}
}

func (c *callback) isAgent(conn net.Conn) bool {
	nonces, theirs := slices.Concat(make([]byte, nonceSize), newNonce()), make([]byte, sha256.Size)
	if _, err := io.ReadFull(conn, nonces[:nonceSize]); err != nil {
		return false
	}
	if _, err := conn.Write(slices.Concat(nonces[nonceSize:], proof(c.key, "head", conn.LocalAddr(), nonces))); err != nil {
		return false
	}
	_, err := io.ReadFull(conn, theirs)
	return err == nil && hmac.Equal(theirs, proof(c.key, "agent", conn.LocalAddr(), nonces))
}

func (c *callback) Read(p []byte) (int, error) {
	if <-c.settled; c.conn == nil {
		return 0, io.EOF
	}
	return c.conn.Read(p)
}

func (c *callback) Close() error {
	c.giveUp()
	if <-c.settled; c.conn == nil {
		return nil
	}
	return c.conn.Close()
}

// callbackWriter is the direction to the agent, which closes by itself as a pipe would.
type callbackWriter struct{ from *callback }

func (w callbackWriter) Write(p []byte) (int, error) {
	if <-w.from.settled; w.from.conn == nil {
		return 0, io.ErrClosedPipe
	}
	return w.from.conn.Write(p)
}

func (w callbackWriter) Close() error {
	if <-w.from.settled; w.from.conn == nil {
		return nil
	}
	return w.from.conn.CloseWrite()
}

// IsCallingAgent reports whether a launcher started this process as an agent that must connect to it.
func IsCallingAgent() bool { return len(os.Args) == 5 && os.Args[1] == agentFlag }

// CallingAgent is Agent for such a process.
func CallingAgent() error {
	timeout, err := time.ParseDuration(os.Args[2])
	if err != nil {
		return Usagef("%s is only for the launcher: %w", agentFlag, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if timeout > 0 {
		time.AfterFunc(timeout, cancel)
	}
	key := withCookie(os.Args[4])
	if os.Args[4] == keyOnInput {
		if _, err := fmt.Scanln(&key); err != nil {
			return fmt.Errorf("the agent got no key on its standard input: %w; try -launcher ssh", err)
		}
	}
	conn, err := callHead(ctx, strings.Split(os.Args[3], ","), key)
	if err != nil {
		return err
	}
	socket, err := conn.File()
	if err == nil {
		fd := int(socket.Fd())
		err = errors.Join(unix.Dup2(fd, unix.Stdin), unix.Dup2(fd, unix.Stdout), socket.Close())
	}
	if err != nil {
		return err
	}
	err = Agent()

	// To close with a heartbeat unread would reset the connection, and drop the output that is still on its way.
	_ = conn.CloseWrite() // it fails if the head has gone
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(drained)
	}()
	if err == nil {
		select {
		case <-drained:
		case <-time.After(max(timeout, time.Minute)):
		}
	}
	return err
}

// callHead tries all addresses at once, since only some may lead to the head.
func callHead(ctx context.Context, addresses []string, key string) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn   net.Conn
		nonces []byte
		keep   func() bool
		err    error
	}
	outcomes := make(chan outcome, len(addresses))
	for _, address := range addresses {
		go func() {
			var o outcome
			if o.conn, o.err = dialThroughOutage(ctx, address); o.err == nil {
				o.keep = context.AfterFunc(ctx, func() { _ = o.conn.Close() })
				o.nonces, o.err = greetHead(o.conn, key)
			}
			outcomes <- o
		}()
	}
	var causes []string
	for range addresses {
		o := <-outcomes
		if o.err == nil && o.keep() {
			_, err := o.conn.Write(proof(key, "agent", o.conn.RemoteAddr(), o.nonces))
			return o.conn.(*net.TCPConn), err
		}
		causes = append(causes, errors.Join(o.err, ctx.Err()).Error())
	}
	return nil, fmt.Errorf("the agent cannot connect to the launcher: %s", strings.ReplaceAll(strings.Join(causes, "; "), "\n", ": "))
}

// dialThroughOutage tries again while there is no route, until ctx ends.
func dialThroughOutage(ctx context.Context, address string) (net.Conn, error) {
	const pause = 500 * time.Millisecond
	for dialer := (net.Dialer{KeepAlive: -1}); ; { // the link's heartbeats judge silence
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if !errors.Is(err, unix.EHOSTUNREACH) && !errors.Is(err, unix.ENETUNREACH) {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pause):
		}
	}
}

// greetHead returns both nonces, if the other end proves to be the head.
func greetHead(conn net.Conn, key string) ([]byte, error) {
	own, answer := newNonce(), make([]byte, nonceSize+sha256.Size)
	if _, err := conn.Write(own); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, answer); err != nil {
		return nil, fmt.Errorf("%v: %w", conn.RemoteAddr(), err)
	}
	nonces := slices.Concat(own, answer[:nonceSize])
	if !hmac.Equal(answer[nonceSize:], proof(key, "head", conn.RemoteAddr(), nonces)) {
		return nil, fmt.Errorf("%v is not this job's launcher", conn.RemoteAddr())
	}
	return nonces, nil
}
