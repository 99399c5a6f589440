package main

import (
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch"
)

// A scope says which programs of a job an option holds for. Each option has the scope that its own launcher gives it.
type scope int

const (
	wholeJob     scope = iota // wherever it stands; two programs may not give it different values
	everyProgram              // wherever it stands, and each use adds to the others
	ownProgram                // the one that it stands before
	firstForAll               // the same, but the first program's are the defaults of the others, as in Open MPI 5
	ownOrOnward               // ownProgram under other launchers' names; under sluice run, the later programs too
)

// A use is an option with its value.
type use struct {
	*option
	value string
}

// scopes is what the options of the programs so far mean for those that follow.
type scopes struct {
	uses      []use              // of the program being read
	inherited []use              // applied to each program before its own
	fileWide  []use              // those beside --app, which are applied after the inherited
	jobValues map[*option]string // of the wholeJob options
}

// give applies an option of the program being read.
func (l *commandLine) give(o *option, value string) error {
	l.uses = append(l.uses, use{o, value})
	return o.apply(l, value)
}

// giveAs is give for an option that is short for another.
func (l *commandLine) giveAs(name, value string) error { return l.give(optionsByName[name], value) }

// closeScopes ends a program's options, and gives the next program those that reach it.
func (l *commandLine) closeScopes() error {
	last := map[*option]string{}
	for _, u := range l.uses {
		switch last[u.option] = u.value; {
		case u.scope == firstForAll && len(l.spec.Apps) == 1:
			l.inherited = append(l.inherited, u)
		case u.scope == ownOrOnward && !l.isPeer():
			l.inherited = append(slices.DeleteFunc(l.inherited, func(old use) bool { return old.option == u.option }), u)
		}
	}
	if l.jobValues == nil {
		l.jobValues = map[*option]string{}
	}
	for _, u := range l.uses {
		if u.scope != wholeJob || u.option.value == "" {
			continue
		}
		value := last[u.option]
		if earlier, given := l.jobValues[u.option]; given && earlier != value {
			return launch.Usagef("--%s holds for the whole job, so its programs cannot have both %.80q and %.80q; give it once",
				strings.Fields(u.names)[0], earlier, value)
		}
		l.jobValues[u.option] = value
	}
	l.uses = nil
	for _, u := range slices.Concat(l.inherited, l.fileWide) {
		if err := u.apply(l, u.value); err != nil {
			return err
		}
	}
	return nil
}

// spreadOverFile makes the variables and the directory that stand beside --app the defaults of all its lines.
func (l *commandLine) spreadOverFile() {
	for _, u := range l.uses {
		if u.scope == firstForAll || u.scope == ownOrOnward {
			l.fileWide = append(l.fileWide, u)
		}
	}
}

// isPeer reports whether the command has the name of another launcher, and so takes that one's side where they differ.
func (l *commandLine) isPeer() bool { return !strings.HasPrefix(l.command, "sluice ") }
