package tcp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// An address is one that an interface of a host has.
type address struct {
	prefix    netip.Prefix // with the host's bits
	name      string
	speed     int // in Mbit/s, if known
	port      uint16
	noCarrier bool
}

func (a address) endpoint() netip.AddrPort { return netip.AddrPortFrom(a.prefix.Addr(), a.port) }

// A card tells how to reach a rank.
type card struct {
	host       string
	stack      string // equal for ranks that share a loopback interface
	key        []byte // public
	closedPort uint16 // at which its host refuses connections
	addresses  []address
}

// mostAddresses keeps a card short on a host that has one for each container.
const mostAddresses = 32

func ownCard(allowed []string) (c card, err error) {
	all, err := hostAddresses()
	if err != nil {
		return c, fmt.Errorf("listing the network interfaces: %w", err)
	}
	if c.host, err = os.Hostname(); err != nil {
		return c, err
	}
	c.stack = stackID()
	c.addresses, err = usable(all, allowed)
	if err != nil {
		return c, fmt.Errorf("%s %w", c.host, err)
	}
	return c, nil
}

// usable returns the addresses to offer, the fastest first.
func usable(all []address, allowed []string) ([]address, error) {
	// A link-local address means nothing without its interface, which differs from host to host.
	all = slices.DeleteFunc(all, func(a address) bool { return a.prefix.Addr().Is6() && a.prefix.Addr().IsLinkLocalUnicast() })
	kept := slices.DeleteFunc(slices.Clone(all), func(a address) bool {
		return len(allowed) > 0 && !slices.ContainsFunc(allowed, a.matches)
	})
	// A host whose only link is down for the moment will be reached there.
	if slices.ContainsFunc(kept, func(a address) bool { return !a.noCarrier && !a.prefix.Addr().IsLoopback() }) {
		kept = slices.DeleteFunc(kept, func(a address) bool { return a.noCarrier })
	}
	if len(all) == 0 {
		return nil, errors.New("has no network interface that is up")
	}
	if len(kept) == 0 {
		var has []string
		for _, a := range all {
			has = append(has, a.name+" "+a.prefix.String())
		}
		return nil, fmt.Errorf("has no address in SLUICE_INTERFACES=%s; it has %s", strings.Join(allowed, ","), strings.Join(has, ", "))
	}
	slices.SortStableFunc(kept, func(a, b address) int {
		return cmp.Or(first(a.prefix.Addr().IsLoopback(), b.prefix.Addr().IsLoopback()), b.speed-a.speed, first(a.prefix.Addr().Is4(), b.prefix.Addr().Is4()))
	})
	return kept[:min(len(kept), mostAddresses)], nil
}

// first orders what has a quality before what lacks it.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (a address) matches(word string) bool {
	if prefix, err := netip.ParsePrefix(word); err == nil {
		return prefix.Contains(a.prefix.Addr())
	}
	return word == a.name || word == a.prefix.Addr().String()
}

// routesTo returns a peer's addresses in the order to try them.
func (c *card) routesTo(peer *card) []address {
	routes := slices.Clone(peer.addresses)
	if c.stack == peer.stack {
		return routes
	}
	// An address that this host has too leads back to it, as that of docker0 does.
	routes = slices.DeleteFunc(routes, func(a address) bool {
		return a.prefix.Addr().IsLoopback() || slices.ContainsFunc(c.addresses, func(own address) bool { return own.prefix.Addr() == a.prefix.Addr() })
	})
	slices.SortStableFunc(routes, func(a, b address) int {
		return first(c.source(a).prefix.Contains(a.prefix.Addr()), c.source(b).prefix.Contains(b.prefix.Addr()))
	})
	return routes
}

// source returns the best of this card's addresses from which to dial another, or the zero address.
func (c *card) source(to address) (best address) {
	target := to.prefix.Addr()
	for _, own := range c.addresses {
		if own.prefix.Contains(target) {
			return own
		}
		if ip := own.prefix.Addr(); !best.prefix.IsValid() && ip.Is4() == target.Is4() && !ip.IsLoopback() {
			best = own
		}
	}
	return best
}

func (c *card) String() string {
	lines := []string{c.host, c.stack, hex.EncodeToString(c.key), strconv.Itoa(int(c.closedPort))}
	for _, a := range c.addresses {
		lines = append(lines, a.endpoint().String())
	}
	return strings.Join(lines, "\n")
}

func parseCard(text string) (c card, err error) {
	lines := strings.Split(text, "\n")
	if len(lines) < 4 {
		return c, fmt.Errorf("its address %q is cut short", text)
	}
	c.host, c.stack = lines[0], lines[1]
	if c.key, err = hex.DecodeString(lines[2]); err != nil {
		return c, err
	}
	port, err := strconv.ParseUint(lines[3], 10, 16)
	if err != nil {
		return c, err
	}
	c.closedPort = uint16(port)
	for _, line := range lines[4:] {
		endpoint, err := netip.ParseAddrPort(line)
		if err != nil {
			return c, err
		}
		c.addresses = append(c.addresses, address{prefix: netip.PrefixFrom(endpoint.Addr(), endpoint.Addr().BitLen()), port: endpoint.Port()})
	}
	return c, nil
}
