// Command reaching prints a pattern for -test.run, of the tests that reach a function by any chain of helpers.
//
//	reaching FUNCTION FILE...
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: reaching FUNCTION FILE...")
	}
	calls := callers{}
	for _, path := range os.Args[2:] {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			log.Fatal(err)
		}
		calls.add(file)
	}
	tests := calls.testsReaching(os.Args[1])
	if len(tests) == 0 {
		log.Fatalf("no test reaches %s", os.Args[1])
	}
	fmt.Printf("^(%s)$\n", strings.Join(tests, "|"))
}

// callers has, for each name, the functions and variables whose declarations mention it.
// Two things with one name count as one, which can add a test but never lose one.
type callers map[string][]string

func (c callers) add(file *ast.File) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			c.addMentions(d.Name.Name, d)
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if variable, ok := spec.(*ast.ValueSpec); ok {
					c.addMentions(variable.Names[0].Name, variable)
				}
			}
		}
	}
}

func (c callers) addMentions(caller string, declaration ast.Node) {
	for node := range ast.Preorder(declaration) {
		if name, ok := node.(*ast.Ident); ok {
			c[name.Name] = append(c[name.Name], caller)
		}
	}
}

func (c callers) testsReaching(function string) []string {
	reaching := []string{function}
	for i := 0; i < len(reaching); i++ {
		for _, caller := range c[reaching[i]] {
			if !slices.Contains(reaching, caller) {
				reaching = append(reaching, caller)
			}
		}
	}
	slices.Sort(reaching)
	return slices.DeleteFunc(reaching, func(name string) bool { return !strings.HasPrefix(name, "Test") })
}
