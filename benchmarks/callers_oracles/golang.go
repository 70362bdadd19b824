// Prints the target that go/types resolves for each call, or with --references for each name.
// Usage, in the module's root: go run golang.go MODULE [--references]
// Type errors are ignored, so dependencies need not be present: calls into them are omitted.
package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var fileSet = token.NewFileSet()

type workspace struct {
	module   string
	standard types.Importer
	checked  map[string]*types.Package
}

func (w workspace) Import(path string) (*types.Package, error) {
	if directory, inModule := strings.CutPrefix(path, w.module); inModule {
		if w.checked[path] == nil {
			pkg, _ := build.ImportDir("."+directory, 0)
			w.checked[path], _ = w.checkPackage(path, pkg.Dir, pkg.GoFiles)
		}
		return w.checked[path], nil
	}
	if strings.Contains(strings.Split(path, "/")[0], ".") {
		return nil, fs.ErrNotExist
	}
	return w.standard.Import(path)
}

func (w workspace) checkPackage(path, directory string, names []string) (*types.Package, []string) {
	var files []*ast.File
	for _, name := range names {
		if file, err := parser.ParseFile(fileSet, filepath.Join(directory, name), nil, 0); err == nil {
			files = append(files, file)
		}
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}}
	checked, _ := (&types.Config{Importer: w, Error: func(error) {}}).Check(path, fileSet, files, info)
	var calls []string
	for _, file := range files {
		ast.Inspect(file, func(node ast.Node) bool {
			var name *ast.Ident
			if slices.Contains(os.Args, "--references") {
				name, _ = node.(*ast.Ident)
			} else if call, ok := node.(*ast.CallExpr); ok {
				name = getCalleeName(call.Fun)
			}
			if info.Uses[name] != nil {
				calls = append(calls, formatLocation(name.Pos())+"\t"+formatLocation(info.Uses[name].Pos())+"\t"+name.Name)
			} else if info.Defs[name] != nil {
				calls = append(calls, formatLocation(name.Pos())+"\tdeclaration:0\t"+name.Name)
			}
			return true
		})
	}
	return checked, calls
}

func getCalleeName(callee ast.Expr) *ast.Ident {
	switch node := callee.(type) {
	case *ast.Ident:
		return node
	case *ast.SelectorExpr:
		return node.Sel
	case *ast.IndexExpr:
		return getCalleeName(node.X)
	}
	return nil
}

func formatLocation(position token.Pos) string {
	resolved := fileSet.Position(position)
	return fmt.Sprintf("%s:%d", resolved.Filename, resolved.Line)
}

func main() {
	build.Default.CgoEnabled = false
	w := workspace{os.Args[1], importer.ForCompiler(fileSet, "source", nil), map[string]*types.Package{}}
	filepath.WalkDir(".", func(directory string, entry fs.DirEntry, _ error) error {
		if pkg, err := build.ImportDir(directory, 0); entry.IsDir() && err == nil {
			for _, names := range [][]string{append(pkg.GoFiles, pkg.TestGoFiles...), pkg.XTestGoFiles} {
				_, calls := w.checkPackage(directory, directory, names)
				fmt.Println(strings.Join(calls, "\n"))
			}
		}
		return nil
	})
}
