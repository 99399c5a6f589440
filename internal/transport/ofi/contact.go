package ofi

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// A provider takes datagrams from anyone, and does not say from whom. So each pair of ranks derives a token for
// each direction from the public keys on their cards, and the launcher never sees it.

// version changes with the format of a card or a datagram.
const version = "sluice-ofi-3"

// A card tells how to reach a rank.
type card struct {
	host, provider, ip string
	key                []byte // public
	name               []byte
}

// where names an endpoint for the user. Not every provider has IP addresses.
func (c *card) where() string {
	if _, err := netip.ParseAddr(c.ip); err != nil {
		return c.host
	}
	return c.ip
}

// Card returns what peers need to reach this rank and know it. It holds no secret.
func (s *Streams) Card() string {
	c := &s.own
	return strings.Join([]string{version, c.host, c.provider, c.ip, hex.EncodeToString(c.key), hex.EncodeToString(c.name)}, "\n")
}

func parseCard(text string) (c card, err error) {
	lines := strings.Split(text, "\n")
	if len(lines) != 6 || lines[0] != version {
		return c, fmt.Errorf("its address %q is not of the format %s", text, version)
	}
	var errs [2]error
	c.host, c.provider, c.ip = lines[1], lines[2], lines[3]
	c.key, errs[0] = hex.DecodeString(lines[4])
	c.name, errs[1] = hex.DecodeString(lines[5])
	return c, errors.Join(errs[:]...)
}

// Suits returns why this rank could not talk to one with the card, if it could not.
func (s *Streams) Suits(text string) error {
	_, err := s.readCard(text)
	return err
}

func (s *Streams) readCard(text string) (card, error) {
	c, err := parseCard(text)
	if err == nil && (c.provider != s.own.provider || len(c.name) != len(s.own.name)) {
		err = fmt.Errorf("%s has the provider %s at %s, and %s has %s at %s; set FI_PROVIDER and SLUICE_INTERFACES so that they agree",
			c.host, c.provider, c.ip, s.own.host, s.own.provider, s.own.ip)
	}
	return c, err
}

// A contact is what a rank knows of a peer.
type contact struct {
	card
	ours, theirs uint64 // tokens
}

type meeting struct {
	peer    *remote
	contact *contact
	err     error
}

// peerOf asks for a peer's card on first use. The launcher may be slow to answer, so a goroutine waits for it.
func (s *Streams) peerOf(id peer.ID) *remote {
	if p := s.peers.Get(id); p != nil {
		return p
	}
	p := s.peers.Add(id, &remote{id: id, who: s.config.Directory.Name(id)})
	if !s.closed {
		s.goroutines.Go(func() {
			c, err := s.meet(p.who)
			s.meetings.Add(1)
			s.waiter.wake()
			select {
			case s.met <- meeting{p, c, err}:
			case <-s.done:
			}
		})
	}
	return p
}

func (s *Streams) meet(name peer.Name) (*contact, error) {
	text, err := s.config.Card(name)
	if err != nil {
		return nil, err
	}
	c, err := s.readCard(text)
	if err != nil {
		return nil, err
	}
	secret, err := s.key.Secret(c.key)
	token := func(sender peer.Name) uint64 {
		return binary.LittleEndian.Uint64(secret.Seal(sender.Append([]byte(version))))
	}
	return &contact{card: c, ours: token(s.config.Name), theirs: token(name)}, err
}

// welcome opens a stream, and judges the datagrams that came before the card.
func (s *Streams) welcome(m meeting) {
	p := m.peer
	if m.err == nil {
		p.address, m.err = s.endpoint.Resolve(m.contact.name)
	}
	if p.contact = m.contact; m.err != nil {
		s.lose(p, "cannot reach", m.err)
		return
	}
	s.expectConnect(p)
	early := slices.Clone(p.inbox)
	p.inbox = p.inbox[:0]
	for _, d := range early {
		s.admit(p, d)
	}
	s.events = append(s.events, network.Event{Peer: p.id, Writable: true})
}
