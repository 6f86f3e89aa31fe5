package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheReportOfConvertIsCapped(t *testing.T) {
	var policies strings.Builder
	for i := range maxReportLines {
		fmt.Fprintf(&policies, "scaling \"p%d\" {\n  policy {}\n}\n", i)
	}
	file := filepath.Join(t.TempDir(), "many.hcl")
	if err := os.WriteFile(file, []byte(policies.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	command := convertCommand(nil)
	command.SilenceErrors = true
	command.SilenceUsage = true
	command.SetErr(&stderr)
	command.SetArgs([]string{"-f", file})
	if err := command.Execute(); !strings.Contains(fmt.Sprint(err), "left out of the output") {
		t.Errorf("got %.200v, want the policies to be left out", err)
	}
	lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
	if last := lines[len(lines)-1]; len(lines) != maxReportLines+1 || !strings.Contains(last, "more lines, past the limit of 1000") {
		t.Errorf("got %d lines, the last %q", len(lines), last)
	}
}
