package params

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

const (
	fileFormat  = 1
	fileMarker  = "sluice-paramfile"
	longestFile = 256 * KiB
	// longestQuote is how much of a line a message repeats.
	longestQuote = 60
)

// FileHeader returns the first line of a parameter file. It is a comment, so that a shell can read the file too.
func FileHeader() string { return fmt.Sprintf("# %s %d", fileMarker, fileFormat) }

// FileLine returns the line of a parameter file that gives a setting its value.
func FileLine(name, value string) string {
	switch {
	case !strings.ContainsAny(value, " \t#\"'$`\\;&|<>()"):
	case strings.Contains(value, "'"):
		value = `"` + value + `"`
	default:
		value = "'" + value + "'"
	}
	return name + "=" + value
}

func (l *Loaded) loadFile(path string) error {
	text, err := readFile(path)
	if err != nil {
		return fault.New(fault.Setting, "the parameter file: %w", err)
	}
	assignments, err := parseFile(path, text)
	if err != nil {
		return err
	}
	strangers := map[string]bool{}
	for _, a := range assignments {
		d, known := Lookup(strings.ToUpper(a.Name))
		switch {
		case known:
			err = l.addFromFile(d, a.Assignment)
		case a.exported && libraryOf(a.Name) == "" && !hasPrefixFold(a.Name, prefix):
			l.Exported = append(l.Exported, a.Name+"="+a.Value)
		case !strangers[a.Name]:
			strangers[a.Name] = true
			err = l.addStranger(a.Assignment)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, longestFile+1))
	if len(text) > longestFile {
		return "", fmt.Errorf("%s is longer than the limit of %s", path, FormatSize(longestFile))
	}
	return string(text), err
}

// addFromFile checks a value even if the environment overrides it, since the file outlasts the environment.
func (l *Loaded) addFromFile(d Declaration, a Assignment) error {
	if a.Name = d.Name; a.Value == "" {
		return nil
	}
	if d.Name == paramfileName {
		return a.refusef("a parameter file cannot name another")
	}
	before := l.Settings
	if err := a.apply(d, &l.Settings); err != nil {
		return err
	}
	if earlier := l.Given[d.Name]; earlier != nil && before != l.Settings {
		return a.refusef("%s is %s here, and %s at %s; keep one", d.Name, a.Value, earlier[0].Value, earlier[0].Origin)
	}
	l.Given[d.Name] = []Assignment{a}
	return nil
}

// addStranger refuses a misspelt name. Any other is taken for another library's, whose files have all sorts.
func (l *Loaded) addStranger(a Assignment) error {
	if _, known := topicOf(a.Name); !known && libraryOf(a.Name) == "" {
		if nearest, isSlip := Nearest(a.Name); isSlip || hasPrefixFold(a.Name, prefix) {
			return a.refusef("%.*s is not a setting; the nearest is %s", longestQuote, a.Name, nearest)
		}
	}
	l.Warnings = append(l.Warnings, a.Origin+": "+PeerLine(a.Name, a.Value))
	return nil
}

// A fileEntry is an assignment in a file.
type fileEntry struct {
	Assignment
	exported bool // by -x
}

// parseFile reads lines of NAME=value, and the lines of options that Open MPI's files may have.
func parseFile(path, text string) (assignments []fileEntry, err error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		at := Assignment{Origin: path + ":" + strconv.Itoa(i+1)}
		var found []fileEntry
		switch line = strings.TrimSpace(line); {
		case strings.Contains(line, "\x00"):
			err = at.refusef("this is not UTF-8 text; save the file as UTF-8")
		case line == "":
		case line[0] == '#':
			err = at.checkFormat(line[1:])
		case line[0] == '-':
			found, err = at.parseOptions(line)
		default:
			at, err = at.parseAssignment(line)
			found = []fileEntry{{Assignment: at}}
		}
		if err != nil {
			return nil, err
		}
		assignments = append(assignments, found...)
	}
	return assignments, nil
}

// checkFormat refuses the header of another format. A file without a header is of format 1.
func (a Assignment) checkFormat(comment string) error {
	if words := strings.Fields(comment); len(words) == 2 && strings.EqualFold(words[0], fileMarker) && words[1] != strconv.Itoa(fileFormat) {
		return a.refusef("the file is of format %.*q, and this Sluice reads format %d", longestQuote, words[1], fileFormat)
	}
	return nil
}

func (a Assignment) parseAssignment(line string) (Assignment, error) {
	name, value, found := strings.Cut(line, "=")
	words := strings.Fields(name)
	if len(words) == 2 && strings.EqualFold(words[0], "export") {
		words = words[1:]
	}
	if !found || len(words) != 1 || !isName(words[0]) {
		return a, a.refusef("%.*q is not of the form SLUICE_NAME=value; a comment starts with #", longestQuote, line)
	}
	a.Name = words[0]
	trimmed := strings.TrimSpace(value)
	if trimmed == "" || trimmed[0] != '"' && trimmed[0] != '\'' {
		a.Value = strings.TrimSpace(withoutComment(value))
		return a, nil
	}
	quoted, rest, closed := strings.Cut(trimmed[1:], trimmed[:1])
	if !closed || strings.TrimSpace(withoutComment(" "+rest)) != "" {
		return a, a.refusef("the quotes in %.*q do not enclose the whole value", longestQuote, line)
	}
	a.Value = strings.TrimSpace(quoted)
	return a, nil
}

// withoutComment cuts text at a # that follows a space, as a shell does.
func withoutComment(text string) string {
	afterSpace := false
	for i, r := range text {
		if r == '#' && afterSpace {
			return text[:i]
		}
		afterSpace = unicode.IsSpace(r)
	}
	return text
}

// parseOptions reads any number of "--mca NAME VALUE" and "-x NAME[=VALUE]".
func (a Assignment) parseOptions(line string) (found []fileEntry, err error) {
	for words := strings.Fields(withoutComment(line)); len(words) > 0; {
		switch option := strings.TrimLeft(words[0], "-"); {
		case option == "mca" && len(words) >= 3 && isName(words[1]):
			found, words = append(found, fileEntry{Assignment: Assignment{words[1], strings.Trim(words[2], `"'`), a.Origin}}), words[3:]
		case option == "x" && len(words) >= 2 && isName(words[1]): // ranks inherit it anyway
			words = words[2:]
		case option == "x" && len(words) >= 2:
			if a, err = a.parseAssignment(words[1]); err != nil {
				return nil, err
			}
			found, words = append(found, fileEntry{a, true}), words[2:]
		default:
			return nil, a.refusef("%.*q is none of SLUICE_NAME=value, --mca NAME VALUE and -x NAME=value", longestQuote, line)
		}
	}
	return found, nil
}
