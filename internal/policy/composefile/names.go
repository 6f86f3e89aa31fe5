package composefile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/cli"
)

// IsMainFile reports whether a file has a name that Compose looks for when it is given none.
func IsMainFile(path string) bool { return slices.Contains(cli.DefaultFileNames, filepath.Base(path)) }

// OverrideOf returns the override file that Compose would take along with a main file, or "".
func OverrideOf(path string) string {
	if !IsMainFile(path) {
		return ""
	}
	for _, name := range cli.DefaultOverrideFileNames {
		override := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Stat(override); err == nil {
			return override
		}
	}
	return ""
}
