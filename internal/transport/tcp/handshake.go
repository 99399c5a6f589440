package tcp

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/auth"
)

// Each pair of ranks derives a secret from the public keys on their cards. A connection starts with four steps:
//
//  1. The dialer sends a hello, with the names of both ends, a nonce and a seal. A stranger gets no further, and no answer.
//  2. The acceptor sends a nonce of its own, and a seal over both.
//  3. The dialer sends another seal over both, so that a recorded hello is of no use.
//  4. The end with the lower name says whether to keep the connection. It keeps the first, so both may dial at once.

// magic changes with the format of anything that follows it on a connection.
const magic = "sluice\x00\x03"

const (
	nonceSize = 16
	helloSize = len(magic) + 2*peer.NameSize + nonceSize
	keep      = 1
)

var errStranger = errors.New("what answers there is not this job's rank")

// A contact is what a rank knows of a peer.
type contact struct {
	card
	secret auth.Secret
}

// Meet fetches a peer's card now, so that the peer can be answered while this rank waits for its launcher.
func (s *Streams) Meet(id peer.ID) error {
	_, err := s.remote(id).contact()
	return err
}

func (s *Streams) meet(name peer.Name) (*contact, error) {
	text, err := s.config.Card(name)
	if err != nil {
		return nil, err
	}
	c := &contact{}
	if c.card, err = parseCard(text); err != nil {
		return nil, err
	}
	c.secret, err = s.key.Secret(c.key)
	return c, err
}

// Each seal also covers the number of its step, so that none can stand in for another.
var step1, step2, step3 = []byte{1}, []byte{2}, []byte{3}

func nonce() []byte {
	b := make([]byte, nonceSize)
	_, _ = rand.Read(b) // it never fails
	return b
}

func readExactly(conn io.Reader, n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(conn, b)
	return b, err
}

// greet is the dialer's part of the first three steps.
func (s *Streams) greet(conn io.ReadWriter, to peer.Name, c *contact) error {
	proof, err := s.sayHello(conn, to, c)
	if err == nil {
		_, err = conn.Write(proof)
	}
	return err
}

// sayHello is the dialer's part of the first two steps. It returns what to send in the third.
func (s *Streams) sayHello(conn io.ReadWriter, to peer.Name, c *contact) (proof []byte, err error) {
	hello := append(to.Append(s.config.Name.Append([]byte(magic))), nonce()...)
	if _, err := conn.Write(slices.Concat(hello, c.secret.Seal(hello, step1))); err != nil {
		return nil, err
	}
	answer, err := readExactly(conn, nonceSize+auth.SealSize)
	if err != nil {
		return nil, err
	}
	if !c.secret.Sealed(answer[nonceSize:], hello, answer[:nonceSize], step2) {
		return nil, errStranger
	}
	return c.secret.Seal(hello, answer[:nonceSize], step3), nil
}

// readHello is the acceptor's part of the first step.
func (s *Streams) readHello(conn io.Reader) (hello []byte, p *remote, c *contact, err error) {
	sealed, err := readExactly(conn, helloSize+auth.SealSize)
	if err != nil {
		return nil, nil, nil, err
	}
	hello = sealed[:helloSize]
	from, known := s.config.Peer(peer.ParseName(hello[len(magic):]))
	if string(hello[:len(magic)]) != magic || !known || peer.ParseName(hello[len(magic)+peer.NameSize:]) != s.config.Name {
		return nil, nil, nil, errStranger
	}
	p = s.remote(from)
	if c, err = p.contact(); err == nil && !c.secret.Sealed(sealed[helloSize:], hello, step1) {
		err = errStranger
	}
	return hello, p, c, err
}

// challenge is the acceptor's part of the next two.
func challenge(conn io.ReadWriter, hello []byte, c *contact) error {
	own := nonce()
	if _, err := conn.Write(slices.Concat(own, c.secret.Seal(hello, own, step2))); err != nil {
		return err
	}
	proof, err := readExactly(conn, auth.SealSize)
	if err == nil && !c.secret.Sealed(proof, hello, own, step3) {
		err = errStranger
	}
	return err
}

// settle is the last step. If the connection is kept, a copy of its descriptor goes to the poller.
func (s *Streams) settle(conn *os.File, p *remote) error {
	verdict := []byte{keep}
	decides := s.config.Name.Before(p.name)
	if !decides {
		if _, err := io.ReadFull(conn, verdict); err != nil || verdict[0] != keep {
			return err
		}
	}
	var unpolled error
	defer func() { // once the lock is free
		if unpolled != nil {
			s.lose(p, errors.New("cannot poll the connection to"), unpolled)
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.descriptor() >= 0 {
		verdict[0] = 0
	}
	if decides {
		if _, err := conn.Write(verdict); err != nil {
			return err
		}
	}
	if verdict[0] != keep {
		return nil
	}
	return control(conn, func(fd int) error {
		fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		name, _ := unix.Getpeername(fd)
		p.loopback = endpointOf(name).Addr().Unmap().IsLoopback()
		p.fd.Store(int32(fd + 1))
		unpolled = s.poller.add(fd, p.id)
		if p.endDial != nil {
			p.endDial()
			p.endDial = nil
		}
		return nil
	})
}
