package callers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// This package knows the library's frames by their names, in strings that the compiler does not check.
func TestEveryNameInAStringExists(t *testing.T) {
	// A folder or a package, or a function as a stack names it.
	name := regexp.MustCompile(`^(mpi|[a-z0-9]+/[a-z0-9/]*)(?:\.(.*))?$`)
	functions := 0
	inspect(t, ".", func(n ast.Node) {
		literal, ok := n.(*ast.BasicLit)
		if !ok {
			return
		}
		text, _ := strconv.Unquote(literal.Value)
		parts := name.FindStringSubmatch(text)
		if parts == nil || strings.HasPrefix(text, "os/") {
			return
		}
		folder, function := filepath.Join("../../..", parts[1]), parts[2]
		if _, err := os.Stat(folder); err != nil {
			folder = filepath.Join("../..", parts[1])
		}
		if _, err := os.Stat(folder); err != nil {
			t.Errorf("%q names no folder", text)
		} else if function != "" {
			if functions++; !declares(t, folder, function) {
				t.Errorf("%q names no function", text)
			}
		}
	})
	if functions == 0 {
		t.Error("no name of a function was found to check")
	}
}

func declares(t *testing.T, folder, function string) (found bool) {
	inspect(t, folder, func(n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok && f.Recv == nil {
			found = found || function == f.Name.Name
		} else if ok {
			found = found || function == "("+types.ExprString(f.Recv.List[0].Type)+")."+f.Name.Name
		}
	})
	return found
}

// inspect visits the source of a package, without its tests and imports.
func inspect(t *testing.T, folder string, visit func(ast.Node)) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(n ast.Node) bool {
			visit(n)
			_, imports := n.(*ast.ImportSpec)
			return !imports
		})
	}
}
