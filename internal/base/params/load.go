package params

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

const (
	prefix        = "SLUICE_"
	paramfileName = "SLUICE_PARAMFILE"
	// warnedName is no setting. It lists the variables that a launcher has warned of, so that its ranks do not.
	warnedName = "SLUICE_WARNED"
	// TrialName is no setting either. With it, "sluice tune" asks each rank for its time and memory.
	TrialName = "SLUICE_TRIAL"
)

// The origins of a value, other than a line of a file.
const (
	FromDefault     = "default"
	FromEnvironment = "environment"
	FromCommandLine = "command line"
)

// An Assignment is a value that was given to a name.
type Assignment struct {
	Name, Value string
	Origin      string // FromEnvironment, FromCommandLine, or FILE:LINE
}

// Loaded is the settings of a job, with where they came from.
type Loaded struct {
	Settings Settings
	// Given holds the assignments to each setting. The last one counts, and overrides the others.
	Given map[string][]Assignment
	// Warnings has a sentence for each name that is misspelt, or another MPI library's.
	Warnings []string
	// Exported has the program's own variables that the file sets with -x, as NAME=value. They are for the launcher to set.
	Exported []string

	warned []string // the variables that Warnings, or an earlier launcher, told of
}

// Default returns the settings of an empty environment.
func Default() Settings {
	var s Settings
	for _, d := range declarations() {
		if err := d.Set(&s, d.Default); err != nil {
			panic(err)
		}
	}
	return s
}

// FromEnviron is Load for a process with no command line of a launcher.
func FromEnviron(environ []string) (Settings, error) {
	loaded, err := Load(environ, nil)
	if err != nil {
		return Settings{}, err
	}
	return loaded.Settings, nil
}

// Load reads the settings. The NAME=value words of a command line override environ, which overrides the
// parameter file that either names. An empty value counts as unset. Errors are of class fault.Setting.
func Load(environ, commandLine []string) (*Loaded, error) {
	l := &Loaded{Settings: Default(), Given: map[string][]Assignment{}}
	variables := map[string][]Assignment{}
	addVariables(variables, environ, FromEnvironment)
	addVariables(variables, commandLine, FromCommandLine)
	if path := last(variables[paramfileName]).Value; path != "" {
		if err := l.loadFile(path); err != nil {
			return nil, err
		}
	}
	l.warned = strings.Fields(last(variables[warnedName]).Value)
	delete(variables, warnedName)
	delete(variables, TrialName)
	for _, d := range declarations() {
		if given := variables[d.Name]; given != nil {
			l.Given[d.Name] = append(l.Given[d.Name], given...)
			delete(variables, d.Name)
		}
		if given := l.Given[d.Name]; len(given) > 0 {
			if err := last(given).apply(d, &l.Settings); err != nil {
				return nil, err
			}
		}
	}
	l.Settings.EagerLimitGiven = l.Origin("SLUICE_EAGER_LIMIT") != FromDefault
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !l.Settings.Quiet || libraryOf(name) == "" {
			l.warnOf(name, strangerLine(last(variables[name])))
		}
	}
	return l, l.checkTogether()
}

// checkTogether checks the settings that limit each other.
func (l *Loaded) checkTogether() error {
	s := &l.Settings
	if s.BudgetMax != 0 && s.BudgetMax < s.Budget {
		a := last(l.Given["SLUICE_BUDGET_MAX"])
		return a.locate(refuse(a.Name, a.Value, problem("less than SLUICE_BUDGET"), "0, or at least "+FormatSize(s.Budget)))
	}
	if a := last(l.Given["SLUICE_EAGER_LIMIT"]); a.Origin != FromDefault && s.LongestEager() < s.EagerLimit && s.Uses("shm") {
		l.warnOf(a.Name, fmt.Sprintf("SLUICE_EAGER_LIMIT=%s acts as %s, half of the smallest ring; also set %s",
			FormatSize(s.EagerLimit), FormatSize(s.LongestEager()), strings.Join(s.ringsForEagerLimit(), " ")))
	}
	return nil
}

func (l *Loaded) warnOf(name, warning string) {
	if warning != "" && !slices.Contains(l.warned, name) {
		l.Warnings, l.warned = append(l.Warnings, warning), append(l.warned, name)
	}
}

// addVariables adds the entries that may concern MPI. An empty one unsets those before it.
func addVariables(variables map[string][]Assignment, entries []string, origin string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if !hasPrefixFold(name, prefix) && libraryOf(name) == "" {
			continue
		}
		if value = strings.TrimSpace(value); value == "" {
			delete(variables, name)
		} else {
			variables[name] = append(variables[name], Assignment{name, value, origin})
		}
	}
}

func last(given []Assignment) Assignment {
	if len(given) == 0 {
		return Assignment{Origin: FromDefault}
	}
	return given[len(given)-1]
}

func (a Assignment) apply(d Declaration, s *Settings) error {
	if err := d.Set(s, a.Value); err != nil {
		return a.locate(err)
	}
	return nil
}

// locate adds the file and line, if the assignment is from one, to an error.
func (a Assignment) locate(err error) error {
	if a.Origin == FromEnvironment || a.Origin == FromCommandLine {
		return err
	}
	return fmt.Errorf("%s: %w", a.Origin, err)
}

func (a Assignment) refusef(format string, args ...any) error {
	return a.locate(fault.New(fault.Setting, format, args...))
}

// Origin says where the value of a setting came from.
func (l *Loaded) Origin(name string) string { return last(l.Given[name]).Origin }

// Warn prints the warnings.
func (l *Loaded) Warn(to io.Writer) {
	for _, warning := range l.Warnings {
		_, _ = fmt.Fprintln(to, "sluice: warning:", warning)
	}
}

// Handover returns the variables that give a rank these settings in any folder and on any host, without the file.
func (l *Loaded) Handover() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(l.Given)) {
		value := last(l.Given[name]).Value
		if name == paramfileName {
			value = ""
		}
		entries = append(entries, name+"="+value)
	}
	if len(l.warned) > 0 {
		entries = append(entries, warnedName+"="+strings.Join(l.warned, " "))
	}
	return entries
}

// SplitLine divides a command into the NAME=value words before the program, as a shell would, and the rest.
func SplitLine(argv []string) (assignments, rest []string) {
	for i, word := range argv {
		if name, _, found := strings.Cut(word, "="); !found || !isName(name) {
			return argv[:i:i], argv[i:]
		}
	}
	return argv, nil
}

func isName(text string) bool {
	return text != "" && strings.Trim(strings.ToUpper(text), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

func hasPrefixFold(text, start string) bool {
	return len(text) >= len(start) && strings.EqualFold(text[:len(start)], start)
}
