package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
)

// loadFiles saves files by their names, and loads the one named main.
func loadFiles(t *testing.T, main string, files map[string]string) manifest.Set {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return manifest.Load([]string{filepath.Join(dir, main)})
}

const (
	inWindows1252 = "gr\xf6\xdfe"
	usesQueue     = "services:\n  web:\n    x-hpa:\n      maxReplicas: 3\n      metrics:\n" +
		`        - {type: External, external: {metric: {name: a, query: 'a{queue="${QUEUE}"}'}, target: {type: Value, value: 1}}}`
)

func TestAFileInAnotherEncodingIsRefusedAtItsLine(t *testing.T) {
	for _, c := range []struct {
		main, want string
		files      map[string]string
	}{
		{"a.yaml", "a.yaml:5:34: this is not UTF-8", map[string]string{"a.yaml": header("v2", "a: "+inWindows1252)}},
		{"a.json", "a.json:2:9: this is not UTF-8", map[string]string{"a.json": "{\n\"a\": \"gr\xf6\"}"}},
		{"a.nomad", "a.nomad:2:10: this is not UTF-8", map[string]string{"a.nomad": "job \"a\" {\n  a = \"gr\xf6\"\n}"}},
		{"a.hcl", "a.hcl:1:2: this is a NUL byte", map[string]string{"a.hcl": "h\x00p\x00a\x00"}},
		{"compose.yaml", "more.yaml:2:5: this is not UTF-8", map[string]string{"compose.yaml": "include: [more.yaml]", "more.yaml": "services:\n  gr\xf6: {}"}},
		{"compose.yaml", "uses ${QUEUE}, but line 2 of", map[string]string{"compose.yaml": usesQueue, ".env": "# " + inWindows1252 + "\nQUEUE=" + inWindows1252}},
		{"compose.yaml", "uses ${QUEUE}, but line 1 of", map[string]string{"compose.yaml": "include: [{path: more.yaml, env_file: more.env}]", "more.yaml": usesQueue, "more.env": `QUEUE="` + inWindows1252 + `"`}},
		{"compose.yaml", ".env:1:1: has NUL bytes", map[string]string{"compose.yaml": usesQueue, ".env": "\xff\xfeA\x00=\x00"}},
	} {
		set := loadFiles(t, c.main, c.files)
		if err := set.Problems.Err(); set.HPAs != nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %d policies and %v, want %q", len(set.HPAs), err, c.want)
		}
	}
}

func TestAnEnvFileMayHaveAnotherEncodingWhereNothingUsesIt(t *testing.T) {
	set := loadFiles(t, "compose.yaml", map[string]string{"compose.yaml": usesQueue, ".env": "# " + inWindows1252 + "\nOTHER=" + inWindows1252 + "\nQUEUE=größe"})
	if len(set.HPAs) != 1 || set.HPAs[0].Spec.Metrics[0].External.Metric.Query != `a{queue="größe"}` {
		t.Errorf("got %+v and %v", set.HPAs, set.Problems)
	}
}
