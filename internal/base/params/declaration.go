package params

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// A Type says how a setting is written, and which Go type holds it.
type Type string

// The types of setting.
const (
	Size     Type = "size"     // int
	Count    Type = "count"    // int
	Duration Type = "duration" // time.Duration
	Switch   Type = "switch"   // bool
	Choice   Type = "choice"   // string
	Text     Type = "text"     // string
)

// A Declaration describes one setting.
type Declaration struct {
	Name    string // of the environment variable
	Type    Type
	Unit    string // of the value that Value returns; empty if it has none
	Default string // as a user would write it
	Allowed string // the range, as a phrase
	Help    string
	Trades  string // what is gained and lost by changing it
	When    string // to change it
	Agreed  bool   // all ranks of a job must have the same value

	value func(*Settings) any
	set   func(*Settings, string) error
}

// Value returns the setting's field of s.
func (d Declaration) Value(s *Settings) any { return d.value(s) }

// Spell returns the setting's field of s as a user would write it.
func (d Declaration) Spell(s *Settings) string {
	switch value := d.Value(s).(type) {
	case int:
		if d.Type == Size {
			return FormatSize(value)
		}
		return strconv.Itoa(value)
	case time.Duration:
		return strings.Replace(value.String(), "µ", "u", 1)
	case bool:
		if value {
			return "1"
		}
		return "0"
	default:
		return fmt.Sprint(value)
	}
}

// Set parses text into the setting's field of s, which an error leaves unchanged.
func (d Declaration) Set(s *Settings, text string) error {
	return d.set(s, strings.TrimSpace(text))
}

// declarations saves building the list for each name that is looked up.
var declarations = sync.OnceValue(Declarations)

// Lookup returns the declaration of a setting.
func Lookup(name string) (Declaration, bool) {
	for _, d := range declarations() {
		if d.Name == name {
			return d, true
		}
	}
	return Declaration{}, false
}

func (d Declaration) advise(trades, when string) Declaration {
	d.Trades, d.When = trades, when
	return d
}

func (d Declaration) agreed() Declaration {
	d.Agreed = true
	return d
}

func declare[T any](d Declaration, field func(*Settings) *T, parse func(string) (T, error)) Declaration {
	d.value = func(s *Settings) any { return *field(s) }
	d.set = func(s *Settings, text string) error {
		value, err := parse(text)
		if err != nil {
			return refuse(d.Name, text, err, d.Allowed)
		}
		*field(s) = value
		return nil
	}
	return d
}

func size(name string, field func(*Settings) *int, initial string, least, most int, help string) Declaration {
	allowed := fmt.Sprintf("a size from %s to %s", FormatSize(least), FormatSize(most))
	d := Declaration{Name: name, Type: Size, Unit: "bytes", Default: initial, Allowed: allowed, Help: help}
	return declare(d, field, within(ParseSize, least, most))
}

const largestRing = GiB

func ring(name string, field func(*Settings) *int, initial, help string) Declaration {
	const least, most = KiB, largestRing
	allowed := fmt.Sprintf("a power of two from %s to %s", FormatSize(least), FormatSize(most))
	d := Declaration{Name: name, Type: Size, Unit: "bytes", Default: initial, Allowed: allowed, Help: help}
	return declare(d, field, func(text string) (int, error) {
		n, err := within(ParseSize, least, most)(text)
		if err == nil && n&(n-1) != 0 {
			err = problem("not a power of two")
		}
		return n, err
	})
}

func count(name string, field func(*Settings) *int, initial string, least, most int, help string) Declaration {
	allowed := fmt.Sprintf("a whole number from %d to %d", least, most)
	d := Declaration{Name: name, Type: Count, Default: initial, Allowed: allowed, Help: help}
	return declare(d, field, within(failingAs("not a whole number", strconv.Atoi), least, most))
}

func duration(name string, field func(*Settings) *time.Duration, initial string, most time.Duration, help string) Declaration {
	allowed := fmt.Sprintf("a time from 0 to %v, in ns, us, ms or s", most)
	d := Declaration{Name: name, Type: Duration, Unit: "nanoseconds", Default: initial, Allowed: allowed, Help: help}
	parse := func(text string) (time.Duration, error) { return time.ParseDuration(squeeze(text)) }
	return declare(d, field, within(failingAs("not a time with a unit", parse), 0, most))
}

// toggle declares a switch that is off by default.
func toggle(name string, field func(*Settings) *bool, help string) Declaration {
	d := Declaration{Name: name, Type: Switch, Default: "0", Allowed: "1, true, yes, on, 0, false, no or off", Help: help}
	return declare(d, field, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "1", "true", "yes", "on":
			return true, nil
		case "0", "false", "no", "off":
			return false, nil
		}
		return false, problem("neither on nor off")
	})
}

// choice declares a setting whose default is the first of its choices.
func choice(name string, field func(*Settings) *string, choices []string, help string) Declaration {
	last := len(choices) - 1
	allowed := strings.Join(choices[:last], ", ") + " or " + choices[last]
	d := Declaration{Name: name, Type: Choice, Default: choices[0], Allowed: allowed, Help: help}
	return declare(d, field, func(text string) (string, error) {
		text = strings.ToLower(text)
		if !slices.Contains(choices, text) {
			return "", problem("not one of the choices")
		}
		return text, nil
	})
}

// text declares a setting that is empty by default. check, if not nil, holds its grammar.
func text(name string, field func(*Settings) *string, allowed string, check func(string) error, help string) Declaration {
	d := Declaration{Name: name, Type: Text, Allowed: allowed, Help: help}
	return declare(d, field, func(text string) (string, error) {
		if check == nil {
			return text, nil
		}
		return text, check(text)
	})
}

// A problem is what is wrong with a value, as a phrase.
type problem string

func (p problem) Error() string { return string(p) }

func failingAs[T any](p problem, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err != nil {
			return value, p
		}
		return value, nil
	}
}

func within[T int | time.Duration](parse func(string) (T, error), least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		switch {
		case err != nil:
			return 0, err
		case value < least:
			return 0, problem("too small")
		case value > most:
			return 0, problem("too large")
		}
		return value, nil
	}
}

func refuse(name, text string, why error, allowed string) error {
	return fault.New(fault.Setting, "%s=%q: %w; allowed: %s", name, text, why, allowed)
}
