package launch

// The commands of PBS, LSF and Grid Engine cannot carry the link. PBS gives a task no input, and sends its output to
// the job's file; qrsh stalls on much input. So there the head listens for each agent until that has connected.
// This file is the head's end, and call.go is the agent's.
//
// The link carries the user's environment and commands, so it runs over TLS:
//
//  1. The agent dials each of the head's addresses. It knows the head by a public key on its command line.
//  2. It sends a proof that it has a secret, which is never on a command line: a line of its input, or PBS_JOBCOOKIE.
//  3. The head welcomes the first connection with a good proof, and hangs up on the others.
//
// The head sends nothing that is made from the secret, since OpenPBS's cookie is weak enough to be searched for.

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/auth"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

// The head answers a proof with one of these.
const (
	refusal byte = iota
	welcome
)

// mostStrangers is how many callers a callback keeps, beside one for each of its addresses.
const mostStrangers = 8

// proof covers the address that was dialled, so that whoever answers at one that is not the head's, such as a local
// docker0, cannot become a relay.
func proof(secret string, dialled net.Addr) []byte {
	return auth.Secret(secret).Seal([]byte(dialled.String()))
}

// A secured is a connection that ends as a pair of pipes would. It sends no closing alert, which could wait for a
// full socket; the link's last message shows that nothing was cut off.
type secured struct {
	tls    *tls.Conn
	socket *net.TCPConn
}

func (s *secured) Read(p []byte) (int, error) {
	n, err := s.tls.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) {
		err = io.EOF
	}
	return n, err
}

func (s *secured) Write(p []byte) (int, error) { return s.tls.Write(p) }

// Close ends only the direction that Write uses.
func (s *secured) Close() error { return s.socket.CloseWrite() }

// A callback is the head's end of the connection from one agent. Read and Write wait for the agent to make it.
type callback struct {
	publicKey string
	secret    string
	config    *tls.Config
	listeners []*net.TCPListener
	waiting   context.Context // ends when the agent has connected, or is no longer awaited
	giveUp    context.CancelFunc
	proved    chan *secured
	settled   chan struct{} // closed when conn is final
	conn      *secured      // nil if the agent never came
	callers   auth.Callers
}

// listenForAgent listens on the addresses that interfaces, the value of SLUICE_INTERFACES, allows.
func listenForAgent(interfaces, secret string) (*callback, error) {
	c := &callback{secret: secret, proved: make(chan *secured), settled: make(chan struct{})}
	if err := c.makeKey(); err != nil {
		return nil, err
	}
	addresses, err := tcp.Addresses(strings.Fields(strings.ReplaceAll(interfaces, ",", " ")))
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
		case c.conn = <-c.proved:
			_, _ = c.conn.Write([]byte{welcome}) // Read reports a broken connection
		case <-c.waiting.Done():
		}
	}()
	return c, nil
}

// makeKey makes a certificate that only carries the key, so its names and dates are empty.
func (c *callback) makeKey() error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	c.publicKey, c.config = hex.EncodeToString(public), &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
	}
	return err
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
	const pause = 10 * time.Millisecond // for a descriptor to come free
	for c.waiting.Err() == nil {
		if socket, err := listener.AcceptTCP(); err == nil {
			caller := &auth.Caller{HangUp: func() { _ = socket.Close() }}
			c.callers.Admit(caller, mostStrangers+len(c.listeners))
			go c.answer(socket, caller)
		} else {
			time.Sleep(pause)
		}
	}
}

func (c *callback) answer(socket *net.TCPConn, caller *auth.Caller) {
	_ = socket.SetKeepAlive(false) // the link's heartbeats judge silence
	keep := context.AfterFunc(c.waiting, caller.HangUp)
	conn := &secured{tls.Server(socket, c.config), socket}
	isAgent := c.isAgent(conn)
	if stayed, kept := c.callers.Remove(caller), keep(); isAgent && stayed && kept {
		select {
		case c.proved <- conn:
			return
		case <-c.waiting.Done():
		}
	}
	_ = socket.Close()
}

func (c *callback) isAgent(conn *secured) bool {
	theirs := make([]byte, auth.SealSize)
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return false
	}
	good := subtle.ConstantTimeCompare(theirs, proof(c.secret, conn.socket.LocalAddr())) == 1
	if !good {
		_, _ = conn.Write([]byte{refusal})
	}
	return good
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
	return c.conn.socket.Close()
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
	return w.from.conn.Close()
}
