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

// headSize is how many bytes at the start of a file are searched for signs of its language, or of a faulty paste.
const headSize = 64 << 10

const (
	// Stdin is the path that stands for standard input.
	Stdin = "-"
	// StdinName is the file name of standard input in positions.
	StdinName = "<stdin>"
	// CommandLine is the origin of a policy that is in no file.
	CommandLine = "<command line>"
)

// File is a parsed file. After a syntax error, it still has the documents that came before the error.
type File struct {
	Name      string
	IsHCL     bool
	Documents []*Node
	Problems  Problems
	// Text is what was parsed, in UTF-8.
	Text []byte
}

// isHCL lists the extensions that hpad knows. JSON is a subset of YAML, so the YAML parser reads it.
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

// Read parses r. The extension of name gives the language, or else the start of the text does. Positions carry the name.
func Read(name string, r io.Reader) File {
	data, err := io.ReadAll(io.LimitReader(r, maxYAMLSize+1))
	if err != nil {
		return File{Problems: Unreadable(name, err)}
	}
	if len(data) > maxYAMLSize {
		return File{Name: name, Problems: tooLarge(name, maxYAMLSize)}
	}
	if data, err = text.Decode(data); err != nil {
		return File{Name: name, Problems: Unreadable(name, err)}
	}
	file := File{Name: name, Text: data, IsHCL: isHCL[strings.ToLower(filepath.Ext(name))] || !HasKnownExtension(name) && startsAsHCL.Match(data[:min(len(data), headSize)])}
	file.parse(FileBudget())
	return file
}

func (f *File) parse(budget *Budget) {
	if f.IsHCL {
		f.Documents, f.Problems = parseHCL(f.Name, f.Text)
	} else {
		f.Documents, f.Problems = parseYAML(f.Name, f.Text, budget)
	}
	if f.Problems != nil {
		if fault, found := pasteFault(f.Name, f.Text[:min(len(f.Text), headSize)]); found {
			f.Problems = append(Problems{fault}, f.Problems...)
		}
	}
	for _, document := range f.Documents {
		if problems := checkShape(document, 0); problems != nil {
			f.Documents, f.Problems = nil, problems
			return
		}
	}
}

func tooLarge(name string, limit int) Problems {
	return Problems{{Pos: Pos{name, 1, 1}, Message: "larger than the limit of " + sizeText(limit)}}
}

// ReadEmbedded parses the one YAML or JSON value that a scalar holds as text, such as an annotation's.
// In a block scalar, each value gets its position in the outer file. Otherwise, all values get the position of the scalar.
func ReadEmbedded(scalar *Node, path string) (*Node, Problems) {
	var file File
	if len(scalar.Text) > maxEmbeddedSize {
		file.Problems = tooLarge("", maxEmbeddedSize)
	} else if decoded, err := text.Decode([]byte(scalar.Text)); err != nil {
		file.Problems = Unreadable("", err)
	} else {
		file.Text = decoded
		file.parse(embeddedBudget(len(file.Text)))
	}
	outer := func(inner Pos) Pos {
		if scalar.blockIndent == 0 {
			return scalar.Pos
		}
		return Pos{scalar.Pos.File, scalar.Pos.Line + inner.Line, scalar.blockIndent + inner.Column}
	}
	for i, problem := range file.Problems {
		file.Problems[i].Pos = outer(problem.Pos)
		file.Problems[i].Path = path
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
	if encoding, ok := errors.AsType[*text.EncodingError](err); ok {
		return Problems{{Pos: Pos{path, encoding.Line, encoding.Column}, Message: encoding.Cause}}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problems{{Pos: Pos{File: path}, Message: err.Error()}}
}
