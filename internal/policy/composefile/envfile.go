package composefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"hpad/internal/text"
	"hpad/internal/tree"
)

const maxEnvFileSize = 256 << 10

// envFile is the content of a file of variables or labels.
type envFile struct {
	name    string
	content []byte
}

// envFiles leaves out the files of size 0. They are empty, or they are pipes, devices and files
// under /proc, which would block, never end or hold our own environment.
func envFiles(at Location) []string {
	files := slices.Clone(at.EnvFiles)
	byDefault := filepath.Join(at.WorkingDir, ".env")
	if info, err := os.Stat(byDefault); len(files) == 0 && err == nil && !info.IsDir() {
		files = []string{byDefault}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && info.Size() == 0
	})
}

func readEnvFiles(at Location) ([]envFile, error) {
	var files []envFile
	for _, name := range envFiles(at) {
		content, err := text.ReadFile(name, maxEnvFileSize)
		if err != nil {
			return nil, fmt.Errorf("cannot read an env file: %w", err)
		}
		if bytes.IndexByte(content, 0) >= 0 {
			return nil, FileError{tree.Problem{Pos: tree.Pos{File: name, Line: 1, Column: 1}, Message: "has NUL bytes, as UTF-16 has, which Compose cannot read here: save the file as UTF-8"}}
		}
		files = append(files, envFile{name, content})
	}
	return files, nil
}

// parseEnvFiles returns the files' variables. Those of the shell go into their values before the files' own.
// The budget is needed since each line can double a value, as in B=$A$A.
func parseEnvFiles(files []envFile, shell map[string]string, budget *tree.Budget) (map[string]string, error) {
	values := map[string]string{}
	for _, file := range files {
		var overspent error
		lookup := func(name string) (string, bool) {
			value, isSet := shell[name]
			if !isSet {
				value, isSet = values[name]
			}
			if overspent = budget.Spend(0, len(value)); overspent != nil {
				return "", true
			}
			return value, isSet
		}
		var err error
		if overspent = chargeText(budget, string(file.content), nil); overspent == nil {
			err = dotenv.ParseWithFormat(bytes.NewReader(file.content), file.name, values, lookup, dotenv.DotEnv)
		}
		if overspent != nil {
			return nil, FileError{tree.Problem{Pos: tree.Pos{File: file.name, Line: 1, Column: 1}, Message: overspent.Error()}}
		}
		if err != nil {
			return nil, withoutContent(err)
		}
	}
	return values, nil
}

// badEncodingIn returns an error for each variable whose value is not UTF-8.
// Compose accepts such a file, so a comment or an unused variable in it must not keep a service from being scaled.
func badEncodingIn(files []envFile, values map[string]string) map[string]error {
	var first error
	byName := map[string]error{}
	for _, file := range files {
		for i, line := range bytes.Split(file.content, []byte("\n")) {
			if !utf8.Valid(line) {
				key, _, _ := strings.Cut(strings.TrimPrefix(string(line), "export "), "=")
				err := fmt.Errorf("line %d of %s is not UTF-8: save that file as UTF-8", i+1, file.name)
				byName[strings.TrimSpace(key)] = err
				first = cmp.Or(first, err)
			}
		}
	}
	badEncoding := map[string]error{}
	for name, value := range values {
		// A value can span lines, or be made of another.
		if first != nil && strings.ContainsRune(value, utf8.RuneError) {
			badEncoding[name] = cmp.Or(byName[name], first)
		}
	}
	return badEncoding
}

// quotesEnvFile matches the loader's error for an env file that it cannot parse, which goes on to quote the file.
var quotesEnvFile = regexp.MustCompile(`failed to read [^:"]+:( line \d+:)?`)

func withoutContent(err error) error {
	if where := quotesEnvFile.FindString(fmt.Sprint(err)); where != "" {
		return errors.New(where + " `docker compose config` shows the mistake")
	}
	return text.ClipError(err)
}
