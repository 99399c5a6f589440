package main

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/capi/internal/table"
)

// glue returns the Go source that takes each call from the shim to its function in package face.
func (m *model) glue() string {
	var calls, cases, bodies strings.Builder
	rowNumbers := map[*table.Row]int{}
	for _, row := range m.rows {
		if m.served(row) || row.Has("quick") {
			number := len(rowNumbers) + 1
			rowNumbers[row] = number
			fmt.Fprintf(&cases, "\tcase %d:\n\t\terr = call%s(&f)\n", number, goName(row.Name))
			bodies.WriteString(m.rowGlue(row))
		}
	}
	for _, f := range m.functions {
		fmt.Fprintf(&calls, "\t{Name: %q, Params: %q, Row: %d, Arity: %d, Form: face.%s, Large: %t, Anytime: %t, Tool: %t},\n",
			f.Name, describe(f), rowNumbers[f.Row], len(f.Params), f.Form, f.Large, f.Row.Has("anytime") || f.Row.Has("tool"), f.Row.Has("tool"))
	}
	return fmt.Sprintf(`// Code generated from the table of calls. DO NOT EDIT.

package main

import "github.com/sluice-mpi/sluice/capi/internal/face"

var calls = [...]face.Call{
%s}

func serve(number int, arguments face.Arguments, reply, outcome face.Address) int {
	var f face.Frame // a literal would be built elsewhere and copied, which stalls the processor
	f.Call, f.Arguments = &calls[number], arguments
	f.TakeOutcome(outcome)
	returned := false
	defer func() {
		if !returned { // recover costs too much to call every time
			f.Crash(recover())
		}
	}()
	var err error
	switch f.Row() {
%s	default:
		err = f.Refusal()
	}
	code := 0
	if err != nil {
		code = f.Raise(err, reply)
	}
	returned = true
	return code
}
%s%s`, &calls, &cases, &bodies, m.directGlue())
}

// describe lists the parameters for error messages, each as mode, name, colon and the class that blames it.
func describe(f table.Function) string {
	var words []string
	for _, p := range f.Params {
		words = append(words, string(p.Mode)+p.Name+":"+p.Kind.Class)
	}
	return strings.Join(words, " ")
}

// width returns a Go expression for the bytes of one value of the kind.
func width(k table.Kind) string {
	switch {
	case k.Handle && k.C != "MPI_File":
		return "f.HandleWidth()"
	case k.C != "int":
		return "8"
	case k.LargeC != "":
		return "f.CountWidth()"
	}
	return "4"
}

// An input is one argument of a row's Go function.
type input struct {
	name, goType string
	read         string // the expression that makes it
	owner        bool   // its error handler takes the call's errors, so it is checked first
}

func inputs(row *table.Row) []input {
	var all []input
	if row.Has("forms") {
		all = append(all, input{name: "form", goType: "Form", read: "f.Call.Form"})
	}
	if row.Has("width") {
		all = append(all, input{name: "large", goType: "bool", read: "f.Call.Large"})
	}
	for i := 0; i < len(row.Params); i++ {
		p := row.Params[i]
		if p.Mode == table.Result {
			continue
		}
		in := input{name: p.Name, owner: p.Kind.Class == "COMM"}
		in.goType, in.read = reader(row, i)
		all = append(all, in)
		if p.Message {
			i += 2
		}
	}
	return all
}

func reader(row *table.Row, i int) (goType, expression string) {
	p := row.Params[i]
	length := slices.IndexFunc(row.Params, func(q table.Param) bool { return q.Name == p.Length })
	switch {
	case p.Message && p.Optional:
		return "datatype.Buffer", fmt.Sprintf("f.Operand(%d, %d)", i, slices.IndexFunc(row.Params, func(q table.Param) bool { return q.Name == "op" }))
	case p.Message:
		return "datatype.Buffer", fmt.Sprintf("f.Buffer(%d)", i)
	case length >= 0 && row.Has("safe"):
		return "List", fmt.Sprintf("f.List(%d, %s, %d)", i, width(p.Kind), length)
	case length >= 0:
		return "[]int", fmt.Sprintf("f.Ints(%d, %s, %d)", i, width(p.Kind), length)
	case isArray(p):
		return "Array", fmt.Sprintf("f.Array(%d, %s)", i, width(p.Kind))
	case p.Mode == table.Reference:
		return "Ref", fmt.Sprintf("f.Ref(%d, %s, %t)", i, width(p.Kind), p.Optional)
	case p.Kind.Handle && p.Mode != table.Value:
		return p.Kind.Go, fmt.Sprintf("f.%s(%d, f.HandleAt(%[2]d), false)", p.Kind.Read, i)
	case p.Kind.Handle:
		return p.Kind.Go, fmt.Sprintf("f.%s(%d, f.Handle(%[2]d), %t)", p.Kind.Read, i, p.Optional)
	case p.Kind.Read == "Chars":
		return p.Kind.Go, fmt.Sprintf("f.Chars(%d, %t)", i, p.Optional)
	}
	return p.Kind.Go, fmt.Sprintf("f.%s(%d)", p.Kind.Read, i)
}

// store returns the statement that stores a result.
func store(p table.Param, at, value string) string {
	switch {
	case p.Kind.Handle:
		return fmt.Sprintf("f.Put%s(%s, %s)", p.Kind.Read, at, value)
	case p.Kind.Go == "Address":
		return fmt.Sprintf("f.PutInt(%s, 8, int(%s))", at, value)
	case p.Kind.Read == "Bool" || p.Kind.Read == "Dest":
		return fmt.Sprintf("f.Put%s(%s, %s)", p.Kind.Read, at, value)
	}
	return fmt.Sprintf("f.PutInt(%s, %s, %s)", at, width(p.Kind), value)
}

func (m *model) rowGlue(row *table.Row) string {
	reads, call := m.steps(row)
	lines := slices.Concat(directFirst(row), reads, []string{"if f.Err != nil { return f.Err }"}, call)
	return fmt.Sprintf("\n//go:noinline\nfunc call%s(f *face.Frame) error {\n\t%s\n}\n", goName(row.Name), strings.Join(lines, "\n\t"))
}

// steps returns the statements that read a row's arguments through a frame f, and those that finish the call.
func (m *model) steps(row *table.Row) (reads, call []string) {
	var owners, checks, arguments, results, stores []string
	for i, in := range inputs(row) {
		name := fmt.Sprint("a", i)
		arguments = append(arguments, name)
		if in.owner {
			owners = append(owners, name+" := "+in.read)
		} else {
			checks = append(checks, name+" := "+in.read)
		}
	}
	for i, p := range row.Params {
		at, name := fmt.Sprint(i), fmt.Sprint("r", i)
		switch p.Mode {
		case table.Result:
			results, stores = append(results, name), append(stores, store(p, at, name))
			if !p.Optional {
				checks = append(checks, "f.Need("+at+")")
			}
		case table.Consumed:
			stores = append(stores, fmt.Sprintf("if err == nil { var null %s; %s }",
				strings.Replace("face."+p.Kind.Go, "face.*", "*face.", 1), store(p, at, "null")))
		}
	}
	if row.Has("forms") {
		checks = append(checks, "if f.Call.Form != face.Blocking { f.Need(int(f.Call.Arity) - 1) }")
		results = append(results, "request")
		stores = append(stores, "if f.Call.Form != face.Blocking { f.PutRequest(int(f.Call.Arity)-1, request) }")
	}
	if m.served(row) {
		call = []string{fmt.Sprintf("%s := face.%s(%s)", strings.Join(append(results, "err"), ", "), goName(row.Server), strings.Join(arguments, ", "))}
		call = append(append(call, stores...), "return err")
	} else { // the shim serves every good call, and sends the rest here for a message
		call = []string{fmt.Sprintf("_ = []any{%s}", strings.Join(arguments, ", ")), "return face.ErrNullArgument"}
	}
	return append(owners, checks...), call
}

// missing lists the Go functions that would make unsupported rows work.
func (m *model) missing() string {
	var text strings.Builder
	for _, row := range m.rows {
		if m.served(row) || row.Server != row.Name || row.Has("local") || row.Has("cast") || row.Has("quick") {
			continue
		}
		var params, results []string
		for _, in := range inputs(row) {
			if token.IsKeyword(in.name) {
				in.name += "_"
			}
			params = append(params, in.name+" "+cmp.Or(in.goType, "?"))
		}
		for _, p := range row.Params {
			if p.Mode == table.Result {
				results = append(results, p.Name+" "+cmp.Or(p.Kind.Go, "?"))
			}
		}
		if row.Has("forms") {
			results = append(results, "request Request")
		}
		fmt.Fprintf(&text, "%s: func %s(%s) (%s)\n", row.Section, goName(row.Name), strings.Join(params, ", "), strings.Join(append(results, "err error"), ", "))
	}
	return text.String()
}
