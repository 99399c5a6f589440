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

// directGlue returns the table of direct functions, by the call's number.
func (m *model) directGlue() string {
	var entries, functions strings.Builder
	for number, f := range m.functions {
		if !f.Row.Has("direct") {
			continue
		}
		name := goName(f.Row.Name)
		fmt.Fprintf(&entries, "\t%d: {face.%s, entered%s},\n", number, directName(f.Row), name)
		if f.Name == f.Row.Name {
			fmt.Fprintf(&functions, "\n//go:noinline\nfunc entered%s(f func()) { f() }\n", name)
		}
	}
	return fmt.Sprintf("\nvar directs = [...]direct{\n%s}\n%s", &entries, &functions)
}
