package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A counter is a field of the engine's Stats, as a performance variable.
type counter struct {
	name, class, help string
	read              func(*engine.Stats) int64
}

const classPrefix = "MPI_T_PVAR_CLASS_"

var counters = []counter{
	{"eager_messages", "COUNTER", "Messages sent without waiting for their receive.", func(s *engine.Stats) int64 { return s.Eager.Messages }},
	{"eager_bytes", "AGGREGATE", "Bytes of those eager messages.", func(s *engine.Stats) int64 { return s.Eager.Bytes }},
	{"staged_messages", "COUNTER", "Messages received through the staging ring.", func(s *engine.Stats) int64 { return s.Staged.Messages }},
	{"staged_bytes", "AGGREGATE", "Bytes of those staged messages.", func(s *engine.Stats) int64 { return s.Staged.Bytes }},
	{"attached_messages", "COUNTER", "Messages received by cross-memory attach.", func(s *engine.Stats) int64 { return s.Attached.Messages }},
	{"attached_bytes", "AGGREGATE", "Bytes of those attached messages.", func(s *engine.Stats) int64 { return s.Attached.Bytes }},
	{"memory", "LEVEL", "Bytes of requests, envelopes, payloads and scratch.", func(s *engine.Stats) int64 { return s.Memory }},
	{"memory", "HIGHWATERMARK", "The peak of memory since MPI started.", func(s *engine.Stats) int64 { return s.PeakMemory }},
	{"held", "LEVEL", "Bytes of messages that have arrived and are not yet matched.", func(s *engine.Stats) int64 { return s.Held }},
	{"held", "HIGHWATERMARK", "The peak of held since MPI started.", func(s *engine.Stats) int64 { return s.PeakHeld }},
	{"stretched", "LEVEL", "Bytes of blocked sends copied beyond the budget.", func(s *engine.Stats) int64 { return s.Stretched }},
	{"stretched", "HIGHWATERMARK", "The peak of stretched since MPI started.", func(s *engine.Stats) int64 { return s.PeakStretched }},
	{"credit_stall", "TIMER", "Nanoseconds for which sends have waited for credit.", func(s *engine.Stats) int64 { return int64(s.CreditStall) }},
}

// isGauge reports whether the counter tells a state, and so is continuous and read-only. The others add up
// while their handle is started.
func (c counter) isGauge() bool { return c.class == "LEVEL" || c.class == "HIGHWATERMARK" }

// A meter is one handle's view of a counter.
type meter struct {
	counter
	started bool
	total   int64 // less the counter's value when it was started, while it is
}

func (m *meter) value(now *engine.Stats) int64 {
	if m.started {
		return m.total + m.read(now)
	}
	return m.total
}

func (m *meter) set(now *engine.Stats, started bool, value int64) {
	m.started, m.total = started, value
	if started {
		m.total -= m.read(now)
	}
}

type toolSession map[Address]*meter

// allMeters is MPI_T_PVAR_ALL_HANDLES, in both ABIs.
const allMeters = 1

func TPvarGetNum() (int, error) { return len(counters), toolReady() }

func TPvarGetIndex(name string, class int) (int, error) {
	return toolIndex(counters, func(c counter) bool { return c.name == name && constant(classPrefix+c.class) == class })
}

func TPvarGetInfo(index int, name Chars, nameLength Ref, help Chars, helpLength Ref) (
	verbosity, class int, t *Datatype, enumeration Address, bind int, readOnly, continuous, atomic bool, err error,
) {
	c, err := toolItem(counters, index)
	if err != nil {
		return 0, 0, nil, 0, 0, false, false, false, err
	}
	name.putSized(c.name, nameLength)
	help.putSized(c.help, helpLength)
	return constant("MPI_T_VERBOSITY_USER_BASIC"), constant(classPrefix + c.class), namedTypes["UNSIGNED_LONG_LONG"], 0,
		constant("MPI_T_BIND_NO_OBJECT"), c.isGauge(), c.isGauge(), !c.isGauge(), nil
}

func TPvarSessionCreate() (session Address, err error) {
	err = tool(func() error {
		session = newToolHandle()
		tools.sessions[session] = toolSession{}
		return nil
	})
	return session, err
}

func inToolSession(session Address, call func(toolSession) error) error {
	return tool(func() error {
		if s := tools.sessions[session]; s != nil {
			return call(s)
		}
		return toolError("INVALID_SESSION")
	})
}

func TPvarSessionFree(session Ref) error {
	return inToolSession(Address(session.get()), func(toolSession) error {
		delete(tools.sessions, Address(session.get()))
		session.set(0)
		return nil
	})
}

func TPvarHandleAlloc(session Address, index int, _ Address) (handle Address, count int, err error) {
	c, err := toolItem(counters, index)
	if err != nil {
		return 0, 0, err
	}
	err = inToolSession(session, func(s toolSession) error {
		handle = newToolHandle()
		s[handle] = &meter{counter: c, started: c.isGauge()}
		return nil
	})
	return handle, 1, err
}

func TPvarHandleFree(session Address, handle Ref) error {
	return inToolSession(session, func(s toolSession) error {
		if s[Address(handle.get())] == nil {
			return toolError("INVALID_HANDLE")
		}
		delete(s, Address(handle.get()))
		handle.set(0)
		return nil
	})
}

// useMeter calls use on a handle's meter, or on each of the session's that is no gauge. If a refusal is
// named, a gauge gets that error.
func useMeter(session, handle Address, refusal string, use func(m *meter, now *engine.Stats)) error {
	var now engine.Stats
	if e := startedEngine(); e != nil {
		now = e.Stats()
	}
	return inToolSession(session, func(s toolSession) error {
		switch m := s[handle]; {
		case handle == allMeters:
			for _, m := range s {
				if !m.isGauge() {
					use(m, &now)
				}
			}
		case m == nil:
			return toolError("INVALID_HANDLE")
		case m.isGauge() && refusal != "":
			return toolError(refusal)
		default:
			use(m, &now)
		}
		return nil
	})
}

// accessMeter is useMeter for the calls that take one handle and a value.
func accessMeter(session, handle, buf Address, refusal string, use func(m *meter, now *engine.Stats, value *int64)) error {
	if err := cmp.Or(toolCheck(handle != allMeters, "INVALID_HANDLE"), Array{address: buf}.need(1)); err != nil {
		return err
	}
	return useMeter(session, handle, refusal, func(m *meter, now *engine.Stats) { use(m, now, at[int64](buf)) })
}

func TPvarStart(session, handle Address) error {
	return useMeter(session, handle, "PVAR_NO_STARTSTOP", func(m *meter, now *engine.Stats) { m.set(now, true, m.value(now)) })
}

func TPvarStop(session, handle Address) error {
	return useMeter(session, handle, "PVAR_NO_STARTSTOP", func(m *meter, now *engine.Stats) { m.set(now, false, m.value(now)) })
}

func TPvarReset(session, handle Address) error {
	return useMeter(session, handle, "PVAR_NO_WRITE", func(m *meter, now *engine.Stats) { m.set(now, m.started, 0) })
}

func TPvarRead(session, handle, buf Address) error {
	return accessMeter(session, handle, buf, "", func(m *meter, now *engine.Stats, value *int64) { *value = m.value(now) })
}

func TPvarWrite(session, handle, buf Address) error {
	return accessMeter(session, handle, buf, "PVAR_NO_WRITE", func(m *meter, now *engine.Stats, value *int64) {
		m.set(now, m.started, *value)
	})
}

func TPvarReadreset(session, handle, buf Address) error {
	return accessMeter(session, handle, buf, "PVAR_NO_WRITE", func(m *meter, now *engine.Stats, value *int64) {
		*value = m.value(now)
		m.set(now, m.started, 0)
	})
}
