package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/capi/internal/table"
)

func directName(row *table.Row) string { return "Direct" + goName(row.Server) }

// A directInput is what a direct function takes after the arguments, to tell the forms of its row apart.
type directInput struct {
	field string // of face.Call, where the glue finds it
	value int    // as the shim passes it
}

func directInputs(f table.Function) (all []directInput) {
	if f.Row.Has("forms") {
		all = append(all, directInput{"Form", slices.Index([]table.Form{table.Blocking, table.Nonblocking, table.Persistent}, f.Form)})
	}
	if f.Row.Has("large") {
		all = append(all, directInput{"Large", slices.Index([]bool{false, true}, f.Large)})
	}
	return all
}

// directFirst returns the glue that calls a row's direct function, unless the shim has. It also makes the compiler
// check the signature that the shim assumes.
func directFirst(row *table.Row) []string {
	if row.Has("safe") {
		return []string{"if f.Outcome != nil && f.Outcome != face.ErrDeclined { return f.Outcome }"}
	}
	if !row.Has("direct") {
		return nil
	}
	arguments := "f.Arguments"
	for _, in := range directInputs(row.Functions()[0]) {
		arguments += ", f.Call." + in.field
	}
	return []string{
		fmt.Sprintf("if f.Outcome == nil { f.Outcome = face.%s(%s) }", directName(row), arguments),
		"if f.Outcome != face.ErrDeclined { return f.Outcome }",
	}
}

// safeGlue returns the direct function of a row whose ordinary one may run in a direct call.
func (m *model) safeGlue(row *table.Row) string {
	params, frame := "a face.Arguments", "f := &face.DirectFrame{Arguments: a}"
	if row.Has("large") {
		params, frame = params+", large bool", "f := &face.DirectFrame{Arguments: a, Large: large}"
	}
	reads, call := m.steps(row)
	lines := slices.Concat([]string{frame}, reads, []string{"if f.Wrong { return face.ErrDeclined }"}, call)
	body := strings.ReplaceAll(strings.Join(lines, "\n\t"), "f.Call.Large", "f.Large")
	return fmt.Sprintf("\nfunc Direct%s(%s) error {\n\t%s\n}\n", goName(row.Name), params, body)
}

// directGlue returns the table of direct functions, by the call's number.
func (m *model) directGlue() string {
	var entries, functions strings.Builder
	for number, f := range m.functions {
		if !f.Row.IsDirect() {
			continue
		}
		name := goName(f.Row.Name)
		function := "face." + directName(f.Row)
		if f.Row.Has("safe") {
			function = "Direct" + name
		}
		fmt.Fprintf(&entries, "\t%d: {%s, entered%s},\n", number, function, name)
		if f.Name == f.Row.Name && f.Row.Has("safe") {
			functions.WriteString(m.safeGlue(f.Row))
		}
		if f.Name == f.Row.Name {
			fmt.Fprintf(&functions, "\n//go:noinline\nfunc entered%s(f func()) { f() }\n", name)
		}
	}
	return fmt.Sprintf("\nvar directs = [...]direct{\n%s}\n%s", &entries, &functions)
}
