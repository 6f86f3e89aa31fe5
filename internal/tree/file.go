package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"hpad/internal/text"
)

// Limits on what is read. Each is far above what real files need, and input past one is refused quickly.
const (
	maxYAMLSize = 8 << 20
	// The HCL parser needs over a hundred bytes of memory for each byte of punctuation.
	maxHCLSize = 2 << 20
	maxDepth   = 100
	// maxAliased bounds the values that aliases add to a file, beyond those written in it.
	maxAliased = 100_000
)

// headSize is how much of a file is searched for signs of its language, or of a faulty paste.
const headSize = 64 << 10

const (
	// Stdin is the path that stands for standard input.
	Stdin = "-"
	// StdinName is what positions call it.
	StdinName = "<stdin>"
	// CommandLine is the origin of a policy that is in no file.
	CommandLine = "<command line>"
)

// File is a parsed file. One with a syntax error has the documents that came before it.
type File struct {
	Name      string
	IsHCL     bool
	Documents []*Node
	Problems  Problems
	// Text is what was parsed, in UTF-8.
	Text []byte
}

// isHCL has each extension that hpad knows. JSON is read as the YAML that it is.
var isHCL = map[string]bool{".hcl": true, ".nomad": true, ".yaml": false, ".yml": false, ".json": false}

// startsAsHCL matches text whose first line after any comments opens a block or sets an attribute.
var startsAsHCL = regexp.MustCompile(`\A(?:\s*(?:#|//).*\n)*\s*\w+(?:(?: +"[^"\n]*")* *\{| *=)`)

// HasKnownExtension reports whether a file's name says which language it is in.
func HasKnownExtension(path string) bool {
	_, known := isHCL[strings.ToLower(filepath.Ext(path))]
	return known
}

// ReadFile parses a file, or standard input.
func ReadFile(path string) File {
	if path == Stdin {
		return Read(StdinName, os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{Problems: Unreadable(path, err)}
	}
	defer file.Close()
	return Read(path, file)
}

// Read parses r, in the language that name's extension says or else that it starts in. Positions carry the name.
func Read(name string, r io.Reader) File {
	data, err := io.ReadAll(io.LimitReader(text.NewReader(r), maxYAMLSize+1))
	if err != nil {
		return File{Problems: Unreadable(name, err)}
	}
	file := File{Name: name, Text: data, IsHCL: isHCL[strings.ToLower(filepath.Ext(name))] || !HasKnownExtension(name) && startsAsHCL.Match(data[:min(len(data), headSize)])}
	limit, parse := maxYAMLSize, parseYAML
	if file.IsHCL {
		limit, parse = maxHCLSize, parseHCL
	}
	if len(data) > limit {
		file.Problems.Errorf(Pos{name, 1, 1}, "", "larger than the limit of %d MiB: split it into several files", limit>>20)
		return file
	}
	if file.Documents, file.Problems = parse(name, data); file.Problems != nil {
		if fault, found := pasteFault(name, data[:min(len(data), headSize)]); found {
			file.Problems = append(Problems{fault}, file.Problems...)
		}
	}
	return file
}

// ReadEmbedded parses the one YAML or JSON value that a scalar holds as text, such as an annotation's.
// Positions are those in the outer file for a block scalar, and otherwise all the scalar's own.
func ReadEmbedded(scalar *Node, path string) (*Node, Problems) {
	file := Read("embedded.yaml", strings.NewReader(scalar.Text))
	outer := func(inner Pos) Pos {
		if scalar.blockIndent == 0 {
			return scalar.Pos
		}
		return Pos{scalar.Pos.File, scalar.Pos.Line + inner.Line, scalar.blockIndent + inner.Column}
	}
	for i, problem := range file.Problems {
		file.Problems[i].Pos, file.Problems[i].Path = outer(problem.Pos), path
	}
	if file.Problems == nil && len(file.Documents) != 1 {
		file.Problems.Errorf(scalar.Pos, path, "must be text that holds one YAML or JSON value")
	}
	if file.Problems != nil {
		return nil, file.Problems
	}
	for node := range file.Documents[0].Walk {
		node.Pos = outer(node.Pos)
		for i, f := range node.Fields {
			node.Fields[i].Pos = outer(f.Pos)
		}
	}
	return file.Documents[0], nil
}

// Unreadable reports a failure to read a file or folder.
func Unreadable(path string, err error) Problems {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problems{{Pos: Pos{File: path}, Message: err.Error()}}
}
