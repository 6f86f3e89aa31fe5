package composefile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/consts"
)

// Locate returns the files that `docker compose` would take in the working directory: those of COMPOSE_FILE, or else a main
// file and its override. Unlike Compose, it looks in no parent folder. The location has no files if there are none.
func Locate() Location {
	at := Location{WorkingDir: ".", EnvFiles: envFilesOfShell()}
	variables, _ := variablesAt(at) // Merge reports a mistake in an env file.
	separator := cmp.Or(variables.setting(consts.ComposePathSeparator), string(os.PathListSeparator))
	if files := splitList(variables.setting(consts.ComposeFilePath), separator); len(files) > 0 {
		chosen := LocationOf(files)
		// If the files lie in another folder, Compose reads that one's .env too, and this folder's beats it.
		if chosen.EnvFiles == nil && !chosen.IsIn(".") {
			chosen.EnvFiles = slices.Concat(envFiles(chosen), envFiles(at))
		}
		return chosen
	}
	for _, name := range cli.DefaultFileNames {
		if _, err := os.Stat(name); err != nil {
			continue
		}
		at.Files = []string{name}
		if override := OverrideOf(name); override != "" {
			at.Files = append(at.Files, override)
		}
		break
	}
	return at
}

// LocationOf returns the project that `docker compose -f` makes of some files.
func LocationOf(files []string) Location {
	return Location{WorkingDir: filepath.Dir(files[0]), Files: files, EnvFiles: envFilesOfShell()}
}

func envFilesOfShell() []string { return splitList(os.Getenv("COMPOSE_ENV_FILES"), ",") }

// setting returns one of Compose's own variables, for which the shell beats the env files.
func (v Variables) setting(name string) string { return cmp.Or(os.Getenv(name), v.values[name]) }

func splitList(list, separator string) (items []string) {
	for item := range strings.SplitSeq(list, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// IsIn reports whether the project's folder is dir, by whichever links either was reached.
func (at Location) IsIn(dir string) bool {
	own, ownErr := os.Stat(at.WorkingDir)
	other, otherErr := os.Stat(dir)
	return ownErr == nil && otherErr == nil && os.SameFile(own, other)
}

// ProjectOfShell returns the name that COMPOSE_PROJECT_NAME gives any project, or "".
func ProjectOfShell() string { return os.Getenv(projectNameVariable) }
