package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hpad/internal/text"
)

// Limits on what is read. Each is far above what real files need, and input past one is refused quickly.
const (
	maxYAMLSize = 8 << 20
	// The HCL parser needs about a hundred bytes of memory for each byte of punctuation.
	maxHCLSize = 512 << 10
	maxDepth   = 100
	// maxAliased bounds the values that aliases add to a file, beyond those written in it.
	maxAliased = 100_000
)

// Format is the language of a file.
type Format int

// JSON is read as the YAML that it is.
const (
	YAML Format = iota
	HCL
)

// FormatOf tells the format from a file's extension, and whether it is one that hpad knows.
func FormatOf(path string) (format Format, known bool) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".hcl", ".nomad":
		return HCL, true
	case ".yaml", ".yml", ".json":
		return YAML, true
	}
	return YAML, false
}

// ReadFile parses a file in the format that its name implies.
func ReadFile(path string) ([]*Node, Problems) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer file.Close()
	format, _ := FormatOf(path)
	return Read(path, file, format)
}

// Read parses r into one tree for each document in it. Positions carry the given name.
func Read(name string, r io.Reader, format Format) ([]*Node, Problems) {
	limit, parse := maxYAMLSize, parseYAML
	if format == HCL {
		limit, parse = maxHCLSize, parseHCL
	}
	data, err := io.ReadAll(io.LimitReader(text.NewReader(r), int64(limit)+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	if len(data) > limit {
		var problems Problems
		problems.Errorf(Pos{name, 1, 1}, "", "larger than the limit of %d KiB: split it into several files", limit>>10)
		return nil, problems
	}
	return parse(name, data)
}

// Unreadable reports a failure to read a file or folder.
func Unreadable(path string, err error) Problems {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problems{{Pos: Pos{File: path}, Message: err.Error()}}
}
