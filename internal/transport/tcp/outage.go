package tcp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Only a host's kernel is asked whether the host is there, so a rank may compute or be stopped for any time.
//
// The kernel's own limit, TCP_USER_TIMEOUT, cannot judge that. It ends a connection whose peer answers but reads
// nothing. And retransmissions double their pauses, so a connection may stay silent for twice as long as an outage.
// Instead, when a connection has had a packet unanswered for the timeout, the rank dials the peer's closed port.
// A refusal shows that the outage is over. Unlike the rank's own port, that one has no backlog that could be full.

// answerLimit is how long a host has to refuse. After an outage, ARP alone may take a second to ask again.
const answerLimit = 3 * time.Second

var (
	errCutOff  = errors.New("its host is cut off")
	errBlocked = errors.New("its host answers, but this connection gets nothing through")
	errEnded   = errors.New("its process has ended")
	errLost    = errors.New("lost the connection to")
)

// A health is what the kernel knows of a connection.
type health struct {
	closed     bool
	unanswered int           // retransmissions and probes in a row
	silence    time.Duration // since the last acknowledgement
}

// keepAlive has the kernel probe a connection that is idle.
func (s *Streams) keepAlive(fd int) error {
	if s.config.Timeout == 0 {
		return limitRetransmission(fd, 0)
	}
	const probes, longestInterval = 10, 1 << 14
	interval := min(max(1, int(s.config.Timeout.Seconds())/4), longestInterval)
	return errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, keepIdle, interval),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, interval),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, probes),
		limitRetransmission(fd, s.config.Timeout))
}

// bindClosedPort holds a port on which nothing listens, in both families if the host has both.
func (s *Streams) bindClosedPort() (err error) {
	for _, ip := range []netip.Addr{netip.IPv6Unspecified(), netip.IPv4Unspecified()} {
		if s.closedPort, s.own.closedPort, err = bind(ip, false); err == nil {
			break
		}
	}
	return err
}

// lookEvery is how often a connection's health is read.
func (s *Streams) lookEvery() time.Duration {
	const shortest, longest = 10 * time.Millisecond, 2500 * time.Millisecond
	if s.config.Timeout == 0 {
		return longest
	}
	return min(max(shortest, s.config.Timeout/8), longest)
}

// A watched is a connection, with the address of its peer.
type watched struct {
	*remote
	host netip.Addr
}

// mostLooks bounds the system calls that an idle rank with thousands of peers makes at one time.
const mostLooks = 128

// nextLooks moves mostLooks connections to the back of the queue. It returns those, and one to each other host, so
// that a host that is cut off is noticed as soon as in a small job.
func nextLooks(queue []watched) (looks, rotated []watched) {
	n, seen := min(len(queue), mostLooks), map[netip.Addr]bool{}
	for i, w := range queue {
		if i < n || !seen[w.host] {
			looks, seen[w.host] = append(looks, w), true
		}
	}
	return looks, append(queue[n:], looks[:n]...)
}

// watchConnections reports those that fail, even if nobody polls them.
func (s *Streams) watchConnections() {
	var (
		suspects     sync.Map
		queue, looks []watched
	)
	for queued := make(map[*remote]bool); sleep(s.closing, s.lookEvery()); {
		for _, p := range s.connected() {
			if !queued[p] {
				name, _ := unix.Getpeername(p.descriptor()) // it fails for one that is closed, as its health will show
				queue, queued[p] = append(queue, watched{p, endpointOf(name).Addr()}), true
			}
		}
		queue = slices.DeleteFunc(queue, func(w watched) bool { return w.lost.Load() })
		looks, queue = nextLooks(queue)
		for _, w := range looks {
			fd := w.descriptor()
			if h := healthOf(fd); h.closed {
				s.drop(w.remote, pendingError(fd))
			} else if h.unanswered > 0 {
				if _, known := suspects.LoadOrStore(w.remote, true); !known {
					s.spawn(func() {
						defer suspects.Delete(w.remote)
						s.watchSuspect(w, fd)
					})
				}
			}
		}
	}
}

func (s *Streams) watchSuspect(w watched, fd int) {
	c, _ := w.contact() // the handshake has had it
	if err := s.outlast(s.closing, func() health { return healthOf(fd) }, c, w.host); err != nil {
		s.drop(w.remote, err)
	}
}

// drop is safe from any goroutine. With no cause, the peer has closed the connection.
func (s *Streams) drop(p *remote, why error) {
	switch {
	case why == nil || isHangUp(why):
		why = errEnded
	case errors.Is(why, unix.ETIMEDOUT), errors.Is(why, unix.EHOSTUNREACH), errors.Is(why, unix.ENETUNREACH):
		why = fmt.Errorf("%w (%w)", errCutOff, why)
	}
	s.lose(p, errLost, why)
	s.poller.remove(p.descriptor())
}

// watchHandshake returns why a connection that is not yet settled has failed, or nil when the context ends.
func (s *Streams) watchHandshake(ctx context.Context, conn *os.File, c *contact, host netip.Addr) (err error) {
	look := func() (h health) {
		_ = control(conn, func(fd int) error { h = healthOf(fd); return nil }) // it is closed after the context ends
		return h
	}
	for err == nil && sleep(ctx, s.lookEvery()) {
		if look().unanswered > 0 {
			err = s.outlast(ctx, look, c, host)
		}
	}
	return err
}

// outlast follows a connection that has a packet unanswered. It returns nil if an answer comes, or the context ends.
func (s *Streams) outlast(ctx context.Context, look func() health, c *contact, host netip.Addr) error {
	if s.config.Timeout == 0 {
		return nil
	}
	began := time.Now()
	over := func() bool {
		h := look()
		return h.closed || h.unanswered == 0 || h.silence < time.Since(began) || ctx.Err() != nil
	}
	if sleep(ctx, s.config.Timeout); over() {
		return nil
	}
	if !s.hostAnswers(ctx, c, host) && !over() {
		return fmt.Errorf("%w, with no answer for SLUICE_HOST_TIMEOUT=%v", errCutOff, s.config.Timeout)
	}
	// The second try from now shows that the first, made while the host was there, has had its time.
	for last := look().unanswered + 2; !over(); sleep(ctx, s.lookEvery()) {
		if look().unanswered >= last {
			return errBlocked
		}
	}
	return nil
}

// hostAnswers reports whether a peer's host can be reached now, or that this rank cannot tell.
// It makes several attempts, so being stopped during one does not decide.
func (s *Streams) hostAnswers(ctx context.Context, c *contact, host netip.Addr) bool {
	route := address{prefix: netip.PrefixFrom(host, host.BitLen()), port: c.closedPort}
	for left := answerLimit; left > 0; left -= stagger {
		began, limit := time.Now(), min(left, connectLimit)
		conn, err := s.open(ctx, route, limit)
		if err == nil {
			_ = conn.Close()
		}
		left -= min(time.Since(began), limit)
		if err == nil || errors.Is(err, errRefused) || errors.Is(err, unix.EMFILE) || !sleep(ctx, stagger) {
			return true
		}
	}
	return false
}
