package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/launch/hosts"
)

// A commandLine is that of sluice run or mpiexec, as far as it has been read.
type commandLine struct {
	command  string // for messages
	spec     launch.Spec
	environ  []string    // for every app
	words    []string    // NAME=value, for this app and those after it
	forward  *forwarding // for the apps that have none of their own
	apps     []appLine   // beside those of spec
	warnings []string
	rest     []string

	app appLine // the one being read
	scopes
	programFile programFile
}

// An appLine is the options of one program.
type appLine struct {
	ranks    int
	dir      string
	hosts    []string // lists of them
	exported []string // by -x
	environ  []string // by -env
	forward  *forwarding
}

// An option is a flag under all of its names. One dash or two may precede any of them.
type option struct {
	names string
	value string // the name of its value; empty if it takes none
	scope scope
	help  string
	apply func(line *commandLine, value string) error
}

// optionsByName has the rows of options and peersOptions. init fills it, because some of those look up others.
var optionsByName = map[string]*option{}

func init() {
	for _, table := range [][]option{options, peersOptions} {
		for i := range table {
			for name := range strings.FieldsSeq(table[i].names) {
				optionsByName[name] = &table[i]
			}
		}
	}
}

const runName, rshName = "sluice run", "mpirun_rsh"

var errHelp, errVersion = errors.New("help"), errors.New("version")

// parse reads options and programs, with colons between the programs.
func (l *commandLine) parse(args []string) error {
	for l.rest = args; ; l.rest = l.rest[1:] {
		literal, err := l.readOptions()
		if err == nil && l.programFile.unread {
			if err = l.readPrograms(); err == nil {
				literal, err = l.readOptions()
			}
		}
		if err != nil {
			return err
		}
		end := slices.Index(l.rest, ":")
		if end < 0 || literal && l.command == runName || l.command == rshName && l.programFile.name == "" {
			end = len(l.rest)
		}
		if err := l.addApp(l.rest[:end]); err != nil {
			return err
		}
		if l.rest = l.rest[end:]; len(l.rest) == 0 {
			return nil
		}
	}
}

// readOptions reads up to a program, and reports whether "--" stood before it.
func (l *commandLine) readOptions() (literal bool, err error) {
	for len(l.rest) > 0 && err == nil {
		word := l.rest[0]
		switch assignment, _ := params.SplitLine(l.rest[:1]); {
		case word == "--":
			l.rest = l.rest[1:]
			return true, nil
		case strings.HasPrefix(word, "-"):
			l.rest = l.rest[1:]
			err = l.readOption(word)
		case len(assignment) > 0:
			l.words, l.rest = append(l.words, word), l.rest[1:]
		case l.command == rshName && l.spec.HostFile == "" && len(l.app.hosts) < l.app.ranks:
			l.app.hosts, l.rest = append(l.app.hosts, word), l.rest[1:] // one for each rank
		default:
			return false, nil
		}
	}
	return false, err
}

var joinedRanks = regexp.MustCompile(`^-n\d+$`)

func (l *commandLine) readOption(word string) (err error) {
	name, value, attached := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	if joinedRanks.MatchString(word) {
		name, value, attached = "n", word[len("-n"):], true
	}
	if name == "v" && l.command == rshName {
		name = "version"
	}
	o := optionsByName[name]
	switch {
	case o == nil:
		return launch.Usagef("unknown flag: %.80s; see \"%s --help\"", word, l.command)
	case o.value == "" && attached:
		return launch.Usagef("%.80s: --%s takes no value", word, name)
	case o.value == "":
		value = word
	case !attached:
		if value, err = l.next(word); err != nil {
			return err
		}
	}
	if l.isPeer() && slices.Contains(hostsInOrder, name) {
		l.spec.Dealing.InOrder = true
	}
	return l.give(o, value)
}

// next takes the value of an option.
func (l *commandLine) next(option string) (string, error) {
	if len(l.rest) == 0 {
		return "", launch.Usagef("%s needs a value", option)
	}
	value := l.rest[0]
	l.rest = l.rest[1:]
	return value, nil
}

// addApp ends the app that is being read.
func (l *commandLine) addApp(argv []string) (err error) {
	if len(argv) == 0 {
		return launch.Usagef("no program was named; see \"%s --help\"", l.command)
	}
	app := launch.App{Ranks: l.app.ranks, Argv: argv, Dir: l.app.dir, Env: slices.Concat(l.app.exported, l.words, l.app.environ)}
	if l.app.hosts != nil {
		if app.Hosts, err = parseHosts(strings.Join(l.app.hosts, ",")); err != nil {
			return err
		}
	}
	l.spec.Apps, l.apps, l.app = append(l.spec.Apps, app), append(l.apps, l.app), appLine{}
	return l.closeScopes()
}

// job returns the job that has been read.
func (l *commandLine) job() launch.Spec {
	spec := l.spec
	spec.Apps = slices.Clone(spec.Apps)
	for i := range spec.Apps {
		app, forward := &spec.Apps[i], cmp.Or(l.apps[i].forward, l.forward, &forwarding{all: true})
		app.Env, app.NoForwarding = slices.Concat(forward.only, l.environ, app.Env), !forward.all
	}
	// Hosts that are named only before the first program are the whole job's.
	first := &spec.Apps[0]
	if spec.Hosts == nil && !slices.ContainsFunc(spec.Apps[1:], func(app launch.App) bool { return app.Hosts != nil }) {
		spec.Hosts, first.Hosts = first.Hosts, nil
	}
	spec.PoolAppHosts = l.isPeer()
	spec.Dealing.Cyclic = l.command == rshName
	spec.Dealing.InOrder = spec.Dealing.InOrder || l.command == rshName
	return spec
}

// run runs the job that has been read.
func (l *commandLine) run() error {
	launch.Warn(l.warnings...)
	return launch.Run(l.job())
}

func (l *commandLine) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

func parseHosts(list string) ([]hosts.Host, error) {
	named, err := hosts.ParseList(list)
	if err != nil {
		if _, missing := os.Stat(list); missing == nil {
			return nil, launch.Usagef("--host takes names, and %q is a file; use --hostfile", list)
		}
		return nil, launch.Usagef("--host: %w", err)
	}
	return named, nil
}
