package goruntime

import (
	"sync/atomic"
	"time"
)

// A Parker lets one waiter sleep until it is given a token. Either side may be a goroutine or a direct call.
// The zero value has no token. A Parker must not be copied, nor lie in memory that the collector does not manage.
type Parker struct {
	state atomic.Uint32
	wake  chan struct{} // made by the first goroutine that sleeps
}

// Only Unpark stores hasToken, and only the waiter stores the others.
const (
	noToken = iota
	hasToken
	sleepsOnFutex
	sleepsOnChannel
)

// Park takes the token, and sleeps until there is one. Signals do not end the sleep.
func (p *Parker) Park() {
	if !Direct() {
		Enter(p.parkGoroutine)
	} else if p.state.CompareAndSwap(noToken, sleepsOnFutex) {
		for p.state.Load() == sleepsOnFutex {
			futexWait(&p.state, sleepsOnFutex, 0)
		}
	}
	p.state.Store(noToken)
}

func (p *Parker) parkGoroutine() {
	if p.sleepOnChannel() {
		<-p.wake
	}
}

// sleepOnChannel announces that, unless there is a token.
func (p *Parker) sleepOnChannel() bool {
	if p.wake == nil {
		p.wake = make(chan struct{}, 1)
	}
	return p.state.CompareAndSwap(noToken, sleepsOnChannel)
}

// ParkFor is Park that gives up after a time, or perhaps sooner. It reports whether it took a token.
func (p *Parker) ParkFor(limit time.Duration) bool {
	if !Direct() {
		Enter(func() { p.parkGoroutineFor(limit) })
	} else if p.state.CompareAndSwap(noToken, sleepsOnFutex) {
		futexWait(&p.state, sleepsOnFutex, limit)
	}
	return p.state.Swap(noToken) == hasToken
}

func (p *Parker) parkGoroutineFor(limit time.Duration) {
	if !p.sleepOnChannel() {
		return
	}
	select {
	case <-p.wake:
	case <-time.After(limit):
		if !p.state.CompareAndSwap(sleepsOnChannel, noToken) {
			<-p.wake // which Unpark is about to send
		}
	}
}

// Asleep reports whether the waiter sleeps, or is about to.
func (p *Parker) Asleep() bool { return p.state.Load() >= sleepsOnFutex }

// UnparkIfAsleep spares a waiter that is awake the token, in most cases.
func (p *Parker) UnparkIfAsleep() {
	if p.Asleep() {
		p.Unpark()
	}
}

// Unpark gives the token, and never waits. Tokens do not add up.
func (p *Parker) Unpark() {
	switch p.state.Swap(hasToken) {
	case sleepsOnFutex:
		futexWake(&p.state)
	case sleepsOnChannel:
		Enter(func() { p.wake <- struct{}{} })
	}
}
