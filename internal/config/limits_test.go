package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"hpad/internal/config"
)

func TestAFileThatCannotBeReadSafelyIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		strings.Repeat("{a: ", 50) + strings.Repeat("}", 50): "past the limit of 10 levels",
		strings.Repeat("a", 500) + ": {b: c}":                "and 250 bytes",
		"dry_run: true\nstate_dir: gr\xf6\xdfe":              "hpad.yaml:2:14: this is not UTF-8",
	} {
		file := filepath.Join(t.TempDir(), "hpad.yaml")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(file, nil, &pflag.FlagSet{}, config.Blocks{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
