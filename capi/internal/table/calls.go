package table

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

//go:embed calls.txt
var callsText string

// A Row is a line of calls.txt: a family of C functions that one Go function serves.
type Row struct {
	Name    string // in full, as in MPI_Send
	Section string
	Server  string // the row whose Go function serves this one; usually its own name
	Returns string // the C type of the result
	Flags   []string
	Params  []Param
}

var knownFlags = []string{
	"large", "width", "forms", "hints", "anytime", "tool", "direct", "safe", "quick", "local", "cast", "mpich", "hidden", "variadic", "mutable",
}

// Has reports whether the row has a flag.
func (r *Row) Has(flag string) bool { return slices.Contains(r.Flags, flag) }

// IsDirect reports whether C calls Go without cgo for the row.
func (r *Row) IsDirect() bool { return r.Has("direct") || r.Has("safe") }

// A Mode says which way a parameter passes.
type Mode string

// The modes, as the table writes them before a name.
const (
	Value     Mode = ""
	Result    Mode = ">" // a pointer, through which the glue stores what the Go function returns
	Reference Mode = "&" // a pointer that the Go function reads and writes by itself
	Indirect  Mode = "@" // a pointer to a handle that is only read
	Consumed  Mode = "-" // a pointer to a handle that becomes null on success
)

// A Param is one parameter of a C function.
type Param struct {
	Name     string
	Mode     Mode
	Kind     Kind
	Array    bool
	Length   string // the parameter that counts the array, if one does
	Optional bool
	Message  bool // with the next two, it makes a checked buffer
}

// Rows parses the table of calls.
func Rows() ([]*Row, error) {
	p := parser{
		groups: map[string][]string{},
		byName: map[string]*Row{},
		param:  regexp.MustCompile(`^(\()?([>&@-])?(\w+)(?::(\w+|<[^>]+>))?(\[(\w*)\])?(\?)?\)?$`),
	}
	var all []*Row
	for section, line := range rows(callsText) {
		words := p.expand(line)
		if line[0] == '$' {
			p.groups[words[0]] = words[2:]
			continue
		}
		row, err := p.row(section, words)
		if err != nil {
			return nil, fmt.Errorf("calls.txt: %s: %w", words[0], err)
		}
		p.byName[row.Name] = row
		all = append(all, row)
	}
	return all, nil
}

type parser struct {
	groups map[string][]string
	byName map[string]*Row
	param  *regexp.Regexp
}

func (p *parser) expand(line string) []string {
	var words []string
	for i, word := range strings.Fields(line) {
		if group, ok := p.groups[word]; ok && i > 0 {
			words = append(words, group...)
		} else {
			words = append(words, word)
		}
	}
	return words
}

func fullName(name string) string {
	if strings.HasPrefix(name, "MPI") {
		return name
	}
	return "MPI_" + name
}

func (p *parser) row(section string, words []string) (*Row, error) {
	row := &Row{Name: fullName(words[0]), Server: fullName(words[0]), Section: section, Returns: "int"}
	for i, word := range words[1:] {
		switch {
		case word == "|":
			return row, p.params(row, words[i+2:])
		case strings.HasPrefix(word, "->"):
			row.Returns = word[2:]
		case word[0] == '=' && p.byName[fullName(word[1:])] != nil:
			row.Server = fullName(word[1:])
			row.Params = p.byName[row.Server].Params
		case slices.Contains(knownFlags, word):
			row.Flags = append(row.Flags, word)
		default:
			return nil, fmt.Errorf("%q is neither a flag nor an earlier row", word)
		}
	}
	return row, nil
}

func (p *parser) params(row *Row, words []string) error {
	row.Params = nil
	for _, word := range words {
		m := p.param.FindStringSubmatch(word)
		if m == nil {
			return fmt.Errorf("cannot read the parameter %q", word)
		}
		kind, err := kindOf(m[3], m[4])
		if err != nil {
			return err
		}
		row.Params = append(row.Params, Param{
			Message: m[1] != "", Mode: Mode(m[2]), Name: m[3], Kind: kind, Array: m[5] != "", Length: m[6], Optional: m[7] != "",
		})
	}
	return nil
}

// A Form is one of the three ways to run an operation.
type Form string

// The forms. A row without the flag "forms" has only the first.
const (
	Blocking    Form = "Blocking"
	Nonblocking Form = "Nonblocking"
	Persistent  Form = "Persistent"
)

// A Function is one C symbol of a row.
type Function struct {
	Row    *Row
	Name   string
	Form   Form
	Large  bool
	Params []Param
}

// Functions lists the row's symbols: each form, with int counts and with large ones.
func (r *Row) Functions() []Function {
	all := []Function{{Row: r, Name: r.Name, Form: Blocking, Params: r.Params}}
	if r.Has("forms") {
		request := []Param{{Name: "request", Mode: Result, Kind: kinds["request"]}}
		var hints []Param
		if r.Has("hints") {
			hints = []Param{{Name: "info", Kind: kinds["info"], Optional: true}}
		}
		nonblocking := "MPI_I" + strings.ToLower(strings.TrimPrefix(r.Name, "MPI_"))
		all = append(all,
			Function{Row: r, Name: nonblocking, Form: Nonblocking, Params: slices.Concat(r.Params, request)},
			Function{Row: r, Name: r.Name + "_init", Form: Persistent, Params: slices.Concat(r.Params, hints, request)})
	}
	if r.Has("large") {
		for _, f := range all {
			f.Name, f.Large = f.Name+"_c", true
			all = append(all, f)
		}
	}
	return all
}
