// Package fault holds the classes of error that every layer reports and both faces expose.
package fault

import "fmt"

// A Class is a kind of failure. Errors made by New match their class under errors.Is.
type Class string

func (c Class) Error() string { return string(c) }

// The classes follow MPI's, so that the C face only has to number them.
const (
	Argument    Class = "invalid argument"
	Buffer      Class = "invalid buffer"
	Cancelled   Class = "request was cancelled"
	Comm        Class = "invalid communicator"
	Count       Class = "invalid count"
	Dims        Class = "invalid dimensions"
	Finalized   Class = "called after Finalize"
	Group       Class = "invalid group"
	Keyval      Class = "invalid attribute key"
	Launch      Class = "cannot join the job"
	Limit       Class = "limit exceeded"
	Mismatch    Class = "ranks disagree"
	Op          Class = "invalid operation"
	Rank        Class = "invalid rank"
	Request     Class = "invalid request"
	Root        Class = "invalid root"
	Setting     Class = "invalid setting"
	Tag         Class = "invalid tag"
	Topology    Class = "invalid topology"
	Truncate    Class = "message truncated"
	Type        Class = "invalid type"
	Unsupported Class = "unsupported operation"
)

// New returns an error of the class. Its text should say what was wrong and what is allowed.
func New(class Class, format string, args ...any) error {
	return fmt.Errorf("%w: %w", class, fmt.Errorf(format, args...))
}
