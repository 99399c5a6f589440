//go:build ctest

package ctest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/capi/internal/face"
)

// sharedConstants are C's names, each with a Go package and its name there.
var sharedConstants = map[string]string{
	"capi/internal/face": "SLUICE_PREDEFINED=predefinedSlots SLUICE_INDEX_MASK=indexMask SLUICE_THREAD_NAME=ownThread",
	"internal/launch/boot": "SLUICE_JOINED=joined SLUICE_LEAVING_IN_GO=leavingInGo SLUICE_LEAVING_IN_C=leavingInC SLUICE_LEFT=left " +
		"SLUICE_NOBODY=nobody SLUICE_GO=goCode SLUICE_C=cCode",
	"internal/comm/attr":   "SLUICE_BOARD_BITS=boardBits",
	"internal/base/dynlib": "SLUICE_THREAD_NAME=ownThread",
	"internal/coll/op":     "SUM=Sum PROD=Prod MIN=Min MAX=Max LAND=Land LOR=Lor LXOR=Lxor BAND=Band BOR=Bor BXOR=Bxor MINLOC=MinLoc MAXLOC=MaxLoc",
}

// TestCAndGoAgree has the C compiler compare each field's offset and size, and each constant, with Go's.
func TestCAndGoAgree(t *testing.T) {
	header, err := os.ReadFile("../core/bridge.h")
	if err != nil {
		t.Fatal(err)
	}
	cNames := map[string]string{}
	for _, name := range regexp.MustCompile(`\b[a-z_]+\b`).FindAllString(string(header), -1) {
		cNames[strings.ReplaceAll(name, "_", "")] = name
	}
	var claims []string
	var describe func(cType, path string, goType reflect.Type, offset uintptr)
	describe = func(cType, path string, goType reflect.Type, offset uintptr) {
		claims = append(claims, fmt.Sprintf("offsetof(struct { %[1]s it; }, %[2]s) == %[3]d && sizeof(((struct { %[1]s it; } *)0)->%[2]s) == %[4]d",
			cType, path, offset, goType.Size()))
		if goType.Kind() == reflect.Array {
			describe(cType, path+"[0]", goType.Elem(), offset)
		} else if goType.Kind() == reflect.Struct && goType.PkgPath() != "sync/atomic" {
			for field := range goType.Fields() {
				describe(cType, path+"."+cNames[strings.ToLower(field.Name)], field.Type, offset+field.Offset)
			}
		}
	}
	describe("struct sluice_shared", "it", reflect.TypeFor[face.Shared](), 0)
	describe("struct sluice_reply", "it", reflect.TypeFor[face.Reply](), 0)

	for folder, pairs := range sharedConstants {
		scope := declarations(t, folder)
		for pair := range strings.FieldsSeq(pairs) {
			cName, goName, _ := strings.Cut(pair, "=")
			constant, ok := scope.Lookup(goName).(*types.Const)
			if !ok {
				t.Fatalf("%s has no constant %s", folder, goName)
			}
			if value := constant.Val().ExactString(); value[0] == '"' {
				claims = append(claims, fmt.Sprintf("__builtin_strcmp(%s, %s) == 0", cName, value))
			} else {
				claims = append(claims, cName+" == "+value)
			}
		}
	}

	text := "#include <stddef.h>\n#include <bridge.h>\n#include <wide.c>\n"
	for _, claim := range claims {
		text += fmt.Sprintf("_Static_assert(%s, \"Go differs\");\n", claim)
	}
	source := filepath.Join(t.TempDir(), "claims.c")
	if err := os.WriteFile(source, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	mustRun(t, compiler, "-fsyntax-only", "-I../core", source)
}

// declarations reads a package without its imports, which its plain constants do not need.
func declarations(t *testing.T, folder string) *types.Scope {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, folder, "*.go"))
	set := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(set, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	checked, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(folder, set, files, nil)
	return checked.Scope()
}
