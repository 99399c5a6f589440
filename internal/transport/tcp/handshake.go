package tcp

import (
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Each pair of ranks has a secret that both derive from the public keys on their cards, so it crosses no wire,
// not even the launcher's. A connection starts with four steps:
//
//  1. The dialer sends a hello, with a nonce and a seal. A stranger gets no further, and no answer.
//  2. The acceptor sends a nonce of its own, and a seal over both.
//  3. The dialer sends another seal over both, so that a recorded hello is of no use.
//  4. The lower rank says whether to keep the connection. It keeps the first, so both may dial at once.

// magic changes with the format of anything that follows it on a connection.
const magic = "sluice\x00\x02"

const (
	nonceSize = 16
	helloSize = len(magic) + 4 + 4 + nonceSize
	keep      = 1
)

var errStranger = errors.New("what answers there is not this job's rank")

// A contact is what a rank knows of a peer.
type contact struct {
	card
	secret []byte
}

func (s *Streams) contact(rank int32) (*contact, error) {
	p := &s.peers[rank]
	p.once.Do(func() {
		c, err := s.meet(rank)
		p.contact = func() (*contact, error) { return c, err }
	})
	return p.contact()
}

// Meet fetches a peer's card now, so that the peer can be answered while this rank waits for its launcher.
func (s *Streams) Meet(rank int) error {
	_, err := s.contact(int32(rank))
	return err
}

func (s *Streams) meet(rank int32) (*contact, error) {
	text, err := s.config.Card(int(rank))
	if err != nil {
		return nil, err
	}
	c := &contact{}
	if c.card, err = parseCard(text); err != nil {
		return nil, err
	}
	key, err := ecdh.X25519().NewPublicKey(c.key)
	if err != nil {
		return nil, err
	}
	c.secret, err = s.key.ECDH(key)
	return c, err
}

func (c *contact) seal(step byte, transcript ...[]byte) []byte {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write(slices.Concat(append(transcript, []byte{step})...))
	return mac.Sum(nil)
}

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
func (s *Streams) greet(conn io.ReadWriter, rank int32, c *contact) error {
	proof, err := s.sayHello(conn, rank, c)
	if err == nil {
		_, err = conn.Write(proof)
	}
	return err
}

// sayHello is the dialer's part of the first two steps. It returns what to send in the third.
func (s *Streams) sayHello(conn io.ReadWriter, rank int32, c *contact) (proof []byte, err error) {
	hello := binary.LittleEndian.AppendUint32([]byte(magic), uint32(s.config.Rank))
	hello = append(binary.LittleEndian.AppendUint32(hello, uint32(rank)), nonce()...)
	if _, err := conn.Write(slices.Concat(hello, c.seal(1, hello))); err != nil {
		return nil, err
	}
	answer, err := readExactly(conn, nonceSize+sha256.Size)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(answer[nonceSize:], c.seal(2, hello, answer[:nonceSize])) {
		return nil, errStranger
	}
	return c.seal(3, hello, answer[:nonceSize]), nil
}

// readHello is the acceptor's part of the first step.
func (s *Streams) readHello(conn io.Reader) (hello []byte, rank int32, c *contact, err error) {
	sealed, err := readExactly(conn, helloSize+sha256.Size)
	if err != nil {
		return nil, 0, nil, err
	}
	hello = sealed[:helloSize]
	from, to := binary.LittleEndian.Uint32(hello[len(magic):]), binary.LittleEndian.Uint32(hello[len(magic)+4:])
	if string(hello[:len(magic)]) != magic || to != uint32(s.config.Rank) || from >= uint32(s.config.Size) || from == to {
		return nil, 0, nil, errStranger
	}
	if c, err = s.contact(int32(from)); err == nil && !hmac.Equal(sealed[helloSize:], c.seal(1, hello)) {
		err = errStranger
	}
	return hello, int32(from), c, err
}

// challenge is the acceptor's part of the next two.
func challenge(conn io.ReadWriter, hello []byte, c *contact) error {
	own := nonce()
	if _, err := conn.Write(slices.Concat(own, c.seal(2, hello, own))); err != nil {
		return err
	}
	proof, err := readExactly(conn, sha256.Size)
	if err == nil && !hmac.Equal(proof, c.seal(3, hello, own)) {
		err = errStranger
	}
	return err
}

// settle is the last step. If the connection is kept, a copy of its descriptor goes to the poller.
func (s *Streams) settle(conn *os.File, rank int32) error {
	verdict := []byte{keep}
	decides := int32(s.config.Rank) < rank
	if !decides {
		if _, err := io.ReadFull(conn, verdict); err != nil || verdict[0] != keep {
			return err
		}
	}
	var unpolled error
	defer func() { // once the lock is free
		if unpolled != nil {
			s.lose(rank, errors.New("cannot poll the connection to"), unpolled)
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.peers[rank]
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
		unpolled = s.poller.add(fd, rank)
		if endDial := s.dials[rank]; endDial != nil {
			endDial()
			delete(s.dials, rank)
		}
		return nil
	})
}
