// Package callgraph walks the calls in a Go program's machine code, and finds what a direct call from C may not do:
// call the runtime, which includes every write barrier; call an unknown target; recurse; or need much stack.
package callgraph

import (
	"debug/gosym"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Report is the result of a walk.
type Report struct {
	Roots    []Root
	Offences []Offence
}

// A Root is a function that the walk started from.
type Root struct {
	Name  string
	Stack int // the most bytes that it and its callees need
}

// An Offence is reported once, with the first chain of calls that led to it.
type Offence struct {
	What  string
	Chain []Site // from the root down
}

// A Site is an instruction in a function. If that was inlined from another, File and Line are the other's.
type Site struct {
	Function, File string
	Line           int
}

func (o Offence) String() string {
	var text strings.Builder
	text.WriteString(o.What)
	for _, site := range o.Chain {
		fmt.Fprintf(&text, "\n\t%s:%d: %s", site.File, site.Line, shortName(site.Function))
	}
	return text.String()
}

var importPath = regexp.MustCompile(`[\w.-]+/`)

func shortName(function string) string { return importPath.ReplaceAllString(function, "") }

// Check walks the ELF file at path. It is an error if no function is a root.
func Check(path string, rules Rules) (Report, error) {
	roots, err := regexp.Compile(rules.Roots)
	if err != nil {
		return Report{}, err
	}
	p, err := load(path)
	if err != nil {
		return Report{}, err
	}
	w := walk{program: p, rules: rules, boundary: regexp.MustCompile(rules.Boundary), visits: map[uint64]*visit{}}
	for _, f := range w.matching(roots) {
		if closure.MatchString(f.Name) {
			continue
		}
		v := w.visit(f)
		w.Roots = append(w.Roots, Root{f.Name, v.stack})
		if v.stack > rules.MaxStack {
			w.Offences = append(w.Offences, Offence{fmt.Sprintf("%d bytes of stack, above %d", v.stack, rules.MaxStack), v.deepest})
		}
	}
	if len(w.Roots) == 0 {
		return Report{}, fmt.Errorf("no function in %s matches %s", path, roots)
	}
	return w.Report, nil
}

type walk struct {
	*program
	Report
	rules    Rules
	boundary *regexp.Regexp
	visits   map[uint64]*visit // by entry
	chain    []Site            // the calls that led here
}

type visit struct {
	finished bool
	stack    int
	deepest  []Site // the calls that need that stack
}

func (w *walk) matching(name *regexp.Regexp) (found []*gosym.Func) {
	for i := range w.Funcs {
		if name.MatchString(w.Funcs[i].Name) {
			found = append(found, &w.Funcs[i])
		}
	}
	return found
}

func (w *walk) site(f *gosym.Func, at uint64) Site {
	file, line, _ := w.PCToLine(at)
	return Site{f.Name, file, line}
}

func (w *walk) refuse(what string) {
	last := w.chain[len(w.chain)-1]
	if !slices.ContainsFunc(w.Offences, func(o Offence) bool { return o.What == what && o.Chain[len(o.Chain)-1] == last }) {
		w.Offences = append(w.Offences, Offence{what, slices.Clone(w.chain)})
	}
}

func (w *walk) visit(f *gosym.Func) *visit {
	if v := w.visits[f.Entry]; v != nil {
		return v
	}
	frame := w.frameSize(f)
	v := &visit{stack: frame, deepest: []Site{w.site(f, f.Entry)}}
	w.visits[f.Entry] = v
	for _, b := range w.branches(w.code(f), f.Entry) {
		if b.kind == jump && f.Entry <= b.target && b.target < f.End {
			continue
		}
		site := w.site(f, b.at)
		w.chain = append(w.chain, site)
		for _, callee := range w.callees(b, site) {
			if below := w.follow(callee); below != nil && frame+below.stack > v.stack {
				v.stack, v.deepest = frame+below.stack, append([]Site{site}, below.deepest...)
			}
		}
		w.chain = w.chain[:len(w.chain)-1]
	}
	v.finished = true
	return v
}

func (w *walk) callees(b branch, site Site) (found []*gosym.Func) {
	switch b.kind {
	case unreadable:
		w.refuse(fmt.Sprintf("unknown instruction at %#x", b.at))
	case indirect:
		optional := false
		for _, rule := range w.rules.Indirect {
			if from := regexp.MustCompile(rule.From); from.MatchString(site.Function) || from.MatchString(site.File) {
				found, optional = append(found, w.matching(regexp.MustCompile(rule.To))...), rule.Optional
			}
		}
		if found = slices.DeleteFunc(found, func(f *gosym.Func) bool { return closure.MatchString(f.Name) }); len(found) == 0 && !optional {
			w.refuse("indirect call")
		}
	case call, jump:
		if f := w.PCToFunc(b.target); f != nil {
			return []*gosym.Func{f}
		}
		w.refuse(fmt.Sprintf("call of %#x, which is not Go code", b.target))
	}
	return found
}

// follow returns nil for a callee that is not walked.
func (w *walk) follow(f *gosym.Func) *visit {
	switch {
	case harmless.MatchString(f.Name), w.rules.Boundary != "" && w.boundary.MatchString(f.Name):
	case runtimeName.MatchString(f.Name), runtimeFile.MatchString(w.site(f, f.Entry).File):
		w.refuse(causeOf(f.Name) + ": " + f.Name)
	case w.visits[f.Entry] != nil && !w.visits[f.Entry].finished:
		w.refuse("recursion: " + shortName(f.Name))
	default:
		return w.visit(f)
	}
	return nil
}
