package main

import (
	"go/parser"
	"go/token"
	"slices"
	"testing"
)

func TestEachChainOfHelpersIsFollowed(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", `package e2e
var backends = []func(){start}
func start()              {}
func again()              { again(); start() }
func (h host) boot()      { again() }
func TestDirect()         { start() }
func TestThroughAMethod() { run(func() { host{}.boot() }) }
func TestThroughATable()  { backends[0]() }
func TestUnrelated()      { run("start") }`, 0)
	if err != nil {
		t.Fatal(err)
	}
	calls := callers{}
	calls.add(file)
	want := []string{"TestDirect", "TestThroughAMethod", "TestThroughATable"}
	if got := calls.testsReaching("start"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
