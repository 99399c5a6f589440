package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/sluice-mpi/sluice/capi/internal/table"
)

//go:embed header.tmpl
var headerTemplate string

func (m *model) header(abi table.ABI) string {
	var common, extensions strings.Builder
	for _, f := range m.functions {
		if f.Row.Has("hidden") {
			continue
		}
		into := &common
		if f.Row.Has("mpich") {
			into = &extensions
		}
		fmt.Fprintf(into, "%s;\n%s;\n", prototype(f, f.Name), prototype(f, "P"+f.Name))
	}
	var text strings.Builder
	err := template.Must(template.New("").Parse(headerTemplate)).Execute(&text, map[string]any{
		"Standard":   abi == table.Standard,
		"Handles":    strings.Fields("Comm Datatype Errhandler Group Info Message Op Request Session Win"),
		"Tools":      strings.Fields("enum cvar_handle pvar_handle pvar_session event_registration event_instance"),
		"Owners":     strings.Fields("Comm File Session Win"),
		"Cachers":    map[string]string{"Comm": "Comm", "Type": "Datatype", "Win": "Win"},
		"Constants":  constants(abi),
		"Functions":  common.String(),
		"Extensions": extensions.String(),
	})
	if err != nil {
		panic(err) // the template and its data are both fixed
	}
	return text.String()
}

func constants(abi table.ABI) string {
	var text strings.Builder
	var enums []string
	members := map[string][]string{}
	for c := range table.Constants(abi) {
		switch name, isEnum := strings.CutPrefix(c.Type, "enum "); {
		case isEnum:
			if members[name] == nil {
				enums = append(enums, name)
			}
			members[name] = append(members[name], c.Name+" = "+c.Value)
		case c.Type != "int":
			fmt.Fprintf(&text, "#define %s ((%s)%s)\n", c.Name, c.Type, c.Value)
		case c.Value[0] == '-':
			fmt.Fprintf(&text, "#define %s (%s)\n", c.Name, c.Value)
		default: // bare, since build systems read the version with a pattern
			fmt.Fprintf(&text, "#define %s %s\n", c.Name, c.Value)
		}
	}
	for _, name := range enums {
		fmt.Fprintf(&text, "typedef enum %[1]s {\n    %[2]s\n} %[1]s;\n", name, strings.Join(members[name], ",\n    "))
	}
	return text.String()
}

func prototype(f table.Function, name string) string {
	var params []string
	for _, p := range f.Params {
		params = append(params, declaration(f, p))
	}
	if f.Row.Has("variadic") {
		params = append(params, "...")
	}
	if params == nil {
		params = []string{"void"}
	}
	return fmt.Sprintf("%s %s(%s)", f.Row.Returns, name, strings.Join(params, ", "))
}

func isArray(p table.Param) bool { return p.Array || p.Kind.Shape != "" }

func declaration(f table.Function, p table.Param) string {
	cType, shape := p.Kind.CType(f.Large), p.Kind.Shape
	if p.Array {
		shape = "[]"
	}
	switch {
	case shape == "[]" && p.Mode == table.Value && !f.Row.Has("mutable"):
		cType = "const " + cType
	case shape == "" && p.Mode != table.Value && cType != "void *": // MPI writes void * for void ** too
		cType += " *"
	}
	if !strings.HasSuffix(cType, "*") {
		cType += " "
	}
	if p.Kind.Marked { // gcc warns of a marker such as MPI_UNWEIGHTED that is passed as an array
		return cType + "*" + p.Name
	}
	return cType + p.Name + shape
}

// shim returns the C definition of every function, which is compiled once against each header.
func (m *model) shim() string {
	var text strings.Builder
	text.WriteString("/* Generated from Sluice's table of calls. */\n#include \"direct.h\"\n#include \"local.h\"\n")
	fmt.Fprintf(&text, "\nuintptr_t sluice_entries[%d];\n", len(m.functions))
	text.WriteString("\nconst char *const sluice_call_names[] = {\n")
	for _, f := range m.functions {
		fmt.Fprintf(&text, "    %q,\n", f.Name)
	}
	text.WriteString("};\n")
	for number, f := range m.functions {
		if slices.Contains([]string{"MPI_Finalize", "MPI_Session_finalize", "MPI_Abort", "MPI_Pack", "MPI_Unpack"}, f.Row.Name) {
			fmt.Fprintf(&text, "\nconst int sluice_%s_number = %d;\n", strings.ToLower(f.Name[4:]), number)
		}
		if f.Row.Has("quick") { // apart, so that a quick answer saves no registers
			fmt.Fprintf(&text, "\nstatic __attribute__((noinline)) %s {\n%s}\n", prototype(f, "core_"+f.Name), crossing(f, number))
		}
		if f.Row.Has("hidden") {
			fmt.Fprintf(&text, "\n%s {\n%s}\n", prototype(f, f.Name), body(f, number))
			continue
		}
		fmt.Fprintf(&text, "\n%s {\n%s}\n", prototype(f, "P"+f.Name), body(f, number))
		fmt.Fprintf(&text, "%s __attribute__((weak, alias(\"P%s\")));\n", prototype(f, f.Name), f.Name)
	}
	return text.String()
}

func body(f table.Function, number int) string {
	var names []string
	for _, p := range f.Params {
		names = append(names, p.Name)
	}
	arguments := strings.Join(names, ", ")
	switch {
	case f.Row.Has("cast"):
		return fmt.Sprintf("    return (%s)(intptr_t)%s;\n", f.Row.Returns, names[0])
	case f.Row.Has("local"):
		return fmt.Sprintf("    return local_%s(%s);\n", f.Name, arguments)
	case f.Row.Has("quick"):
		return fmt.Sprintf("    if (__builtin_expect(quick_%[1]s(%[2]s), 1)) return MPI_SUCCESS;\n    return core_%[1]s(%[2]s);\n", f.Name, arguments)
	}
	return crossing(f, number)
}

// crossing returns the statements that hand a call to the core.
func crossing(f table.Function, number int) string {
	var words []string
	for _, p := range f.Params {
		words = append(words, "(intptr_t)"+p.Name)
	}
	array := "NULL"
	if words != nil {
		array = "(intptr_t[]){" + strings.Join(words, ", ") + "}"
	}
	call := fmt.Sprintf("sluice_call(%d, %s)", number, array)
	if f.Row.IsDirect() {
		var more [2]int
		for i, in := range directInputs(f) {
			more[i] = in.value
		}
		call = fmt.Sprintf("sluice_direct(%d, %s, %d, %d)", number, array, more[0], more[1])
	}
	if f.Row.Returns != "int" {
		return fmt.Sprintf("    %s;\n    return 0;\n", call)
	}
	return fmt.Sprintf("    return %s;\n", call)
}
