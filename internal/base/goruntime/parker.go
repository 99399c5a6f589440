package goruntime

import "sync/atomic"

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
			futexWait(&p.state, sleepsOnFutex)
		}
	}
	p.state.Store(noToken)
}

func (p *Parker) parkGoroutine() {
	if p.wake == nil {
		p.wake = make(chan struct{}, 1)
	}
	if p.state.CompareAndSwap(noToken, sleepsOnChannel) {
		<-p.wake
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
