package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/peer"
)

const (
	// stagger is the head start of each address over the next. A firewall that drops gives no refusal to wait for.
	stagger = 250 * time.Millisecond
	// An address that has taken the connection is most likely the right one, and gets a longer head start.
	connectedStagger = 15 * stagger
	// longestPause lies between the attempts at one address.
	longestPause = 500 * time.Millisecond
)

// ErrUnreachable marks the loss of a peer to which there has never been a connection.
var ErrUnreachable = errors.New("cannot reach")

// A call is a rank's effort to get through to a peer.
type call struct {
	*contact
	// converse runs on each connection that is made, with no deadline: the peer may be stopped in a debugger.
	converse func(conn *os.File) error
}

// dial ends no attempt before a connection is settled, since the peer may be keeping any of them.
func (s *Streams) dial(p *remote) {
	ctx, cancel := context.WithCancel(s.closing)
	defer cancel()
	if !s.beginDial(p, cancel) {
		return
	}
	c, err := p.contact()
	if err == nil {
		err = s.tryRoutes(ctx, call{c, func(conn *os.File) error {
			if err := s.greet(conn, p.name, c); err != nil {
				return err
			}
			return s.settle(conn, p)
		}})
	}
	if err != nil && p.descriptor() < 0 {
		s.lose(p, ErrUnreachable, err)
	}
}

// beginDial reports whether a dial is needed.
func (s *Streams) beginDial(p *remote, cancel context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.endDial != nil || p.descriptor() >= 0 {
		return false
	}
	p.endDial = cancel
	return true
}

// Ping returns nil once a peer's process has answered, and keeps no connection. It waits for a peer that is stopped,
// and fails as a dial does if the peer's host cannot be reached. It is safe from any goroutine, and ends with Close.
func (s *Streams) Ping(id peer.ID) error {
	p := s.remote(id)
	c, err := p.contact()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.closing)
	defer cancel()
	return s.tryRoutes(ctx, call{c, func(conn *os.File) error {
		_, err := s.sayHello(conn, p.name, c)
		if err == nil {
			cancel()
		}
		return err
	}})
}

// tryRoutes returns nil if a conversation went well at some address, or the context has ended.
func (s *Streams) tryRoutes(ctx context.Context, c call) error {
	routes := s.own.routesTo(&c.card)
	if len(routes) == 0 {
		var has []string
		for _, a := range c.addresses {
			has = append(has, a.prefix.Addr().String())
		}
		return fmt.Errorf("each of its addresses leads back to this host: %s", strings.Join(has, ", "))
	}
	var attempts sync.WaitGroup
	failures := make([]error, len(routes))
	for i := 0; i < len(routes) && ctx.Err() == nil; i++ {
		passed, pass := context.WithCancel(ctx)
		headStart := time.AfterFunc(stagger, pass)
		attempts.Go(func() {
			failures[i] = s.tryRoute(ctx, c, routes[i], func() { headStart.Reset(connectedStagger) }, pass)
		})
		<-passed.Done()
	}
	attempts.Wait()
	var tried []string
	for i, err := range failures {
		if err == nil {
			return nil
		}
		tried = append(tried, fmt.Sprintf("%v (%v)", routes[i].endpoint(), err))
	}
	return fmt.Errorf("tried %s; SLUICE_INTERFACES chooses among a host's networks", strings.Join(tried, ", "))
}

// tryRoute dials one address again and again, since an outage may show as silence or as almost any error, and a
// rank hangs up when it has too many callers. It calls faltered when the next address should not wait for this one.
//
// After the timeout it goes on only if the host answers. Silence then means a rank that is stopped, with its
// backlog full. An error may be the last of an outage that has just ended, so it is excused once.
func (s *Streams) tryRoute(ctx context.Context, c call, route address, connected, faltered func()) error {
	var (
		failing            time.Duration // which leaves out most of the time for which this rank was stopped
		wasSilent, excused bool
	)
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := s.attempt(ctx, c, route, connected)
		if err == nil || ctx.Err() != nil {
			break
		}
		if isHangUp(err) {
			err = errHungUp
		} else if faltered(); isFinal(err) {
			return explain(err)
		}
		wasSilent = wasSilent || errors.Is(err, errSilent) || errors.Is(err, errBlocked)
		if failing += min(time.Since(began), connectLimit) + pause; s.config.Timeout > 0 && failing > s.config.Timeout {
			if excused && !wasSilent || !s.hostAnswers(ctx, c.contact, route.prefix.Addr()) {
				faltered()
				return fmt.Errorf("%w for SLUICE_HOST_TIMEOUT=%v", err, s.config.Timeout)
			}
			failing, wasSilent, excused = 0, false, true
		}
		sleep(ctx, pause)
	}
	return nil
}

var errHungUp = errors.New("what answers there hung up")

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// isFinal reports whether dialing again is of no use.
func isFinal(err error) bool {
	for _, final := range []error{errRefused, errStranger, errCutOff, errNoSource, unix.EMFILE, unix.EAFNOSUPPORT} {
		if errors.Is(err, final) {
			return true
		}
	}
	return false
}

func (s *Streams) attempt(ctx context.Context, c call, route address, connected func()) error {
	conn, err := s.open(ctx, route, connectLimit)
	if err != nil {
		return err
	}
	defer conn.Close()
	connected()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(s.watchHandshake(ctx, conn, c.contact, route.prefix.Addr())) }()
	defer interrupt(ctx, conn)()
	if err = c.converse(conn); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
