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

// OmittedOverride returns the override file that lies beside the project's main file and is not one of its files, or "".
func (at Location) OmittedOverride() string {
	if len(at.Files) == 0 || at.Host != "" {
		return ""
	}
	if override := OverrideOf(at.Files[0]); !slices.Contains(at.Files, override) {
		return override
	}
	return ""
}
