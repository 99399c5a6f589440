package main

import (
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch"
)

// addVariable takes NAME=VALUE as one word or as two.
func (l *commandLine) addVariable(environ *[]string, entry string) error {
	if entry == "" || entry[0] == '=' {
		return launch.Usagef("a variable needs a name, as in -genv NAME VALUE")
	}
	if !strings.Contains(entry, "=") {
		value, err := l.next("the variable " + entry)
		if err != nil {
			return err
		}
		entry += "=" + value
	}
	*environ = append(*environ, entry)
	return nil
}

// export is Open MPI's -x. With no value it passes on the launcher's, even one that stays behind unasked, such as DISPLAY.
func (l *commandLine) export(environ *[]string, entry string) error {
	if strings.Contains(entry, "=") {
		return l.addVariable(environ, entry)
	}
	*environ = append(*environ, ownVariables(entry)...)
	return nil
}

// ownVariables returns the launcher's variables of these names, which have commas between them and may end in "*".
func ownVariables(names string) (entries []string) {
	for name := range strings.SplitSeq(names, ",") {
		start, isPattern := strings.CutSuffix(name, "*")
		if !isPattern {
			start += "="
		}
		entries = append(entries, slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, start) })...)
	}
	return entries
}

// A forwarding is Hydra's choice of the launcher's variables that go to other hosts: all, or only some.
type forwarding struct {
	all  bool
	only []string // NAME=value
}

// forwardOnly returns the forwarding of these names, in addition to any that earlier has.
func forwardOnly(earlier *forwarding, names string) *forwarding {
	if earlier == nil {
		earlier = &forwarding{}
	}
	return &forwarding{only: append(earlier.only, ownVariables(names)...)}
}
