package composefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"hpad/internal/text"
	"hpad/internal/tree"
)

// Limits on a project, beside those on each of its files.
const (
	maxProjectValues = 200_000
	maxServices      = 2000
	maxIncludes      = 200
	// maxReferences is how deep includes and extends may be nested.
	maxReferences = 32
)

// FileError is a mistake at a known place in one of a project's files.
type FileError struct{ tree.Problem }

func (e FileError) Error() string { return e.String() }

// survey goes through a project's files before the loader does, since that reads any file and has no limits.
// It refuses a project that would cost too much, and leaves most other mistakes to the loader.
type survey struct {
	project *Project
	// follow is set if the loader is to read what the files include and extend.
	follow   bool
	budget   *tree.Budget
	includes int
	// services has the latest definition of each.
	services map[string]*tree.Node
	// baseFiles has the weight of each file that the files now being merged extend.
	baseFiles map[string]weight
	err       error
}

// scope is where a file's paths start, the variables that it has, and the files and services that led to it.
type scope struct {
	dir    string
	values types.Mapping
	trail  []string
}

func (p *Project) survey(variables Variables, follow bool) error {
	s := survey{project: p, follow: follow, budget: tree.FileBudget(), services: map[string]*tree.Node{}, baseFiles: map[string]weight{}}
	s.budget.MaxValues = maxProjectValues
	var merged weight
	for _, file := range p.files {
		s.merge(&merged, file, scope{dir: p.dir, values: variables.values})
	}
	return s.err
}

// merge pays for a file that overrides what has been merged. After each document, the loader goes through all of that again.
func (s *survey) merge(merged *weight, file tree.File, in scope) {
	// Comments cost too, and are in no node.
	s.check(tree.Pos{File: file.Name, Line: 1, Column: 1}, s.budget.Spend(0, len(file.Text)))
	for _, document := range file.Documents {
		own := s.weigh(document, 0, in.values)
		merged.add(s.references(file, document, in))
		s.spend(document.Pos, merged.values/passesPerValue)
		merged.add(own)
		s.spend(document.Pos, own.tags*merged.values/comparisonsPerValue)
	}
}

// references pays for the other files and services that a document brings in.
func (s *survey) references(file tree.File, document *tree.Node, in scope) (brought weight) {
	if !s.follow || s.err != nil {
		return brought
	}
	for _, include := range document.Get("include").Elements() {
		brought.add(s.include(include, in))
	}
	for _, service := range slices.Concat(document.Get("services").Entries(), document.Get("jobs").Entries()) {
		if s.services[service.Key] = service.Value; len(s.services) > maxServices {
			s.refuse(service.Pos, "the project has more than the limit of %d services", maxServices)
		}
		brought.add(s.inherit(file, service.Value, in))
	}
	return brought
}

func (s *survey) include(include *tree.Node, in scope) (merged weight) {
	if s.err != nil {
		return weight{}
	}
	paths := in.paths(cmp.Or(include.Get("path"), include))
	if s.includes += len(paths); s.includes > maxIncludes {
		s.refuse(include.Pos, "the project has more than the limit of %d includes", maxIncludes)
	}
	if len(paths) == 0 {
		return weight{}
	}
	next, ok := s.enter(in, paths[0], include.Pos)
	if !ok {
		return weight{}
	}
	next.dir = cmp.Or(append(in.paths(include.Get("project_directory")), filepath.Dir(paths[0]))...)
	next.values = s.includedValues(include, Location{WorkingDir: next.dir, EnvFiles: in.paths(include.Get("env_file"))}, in.values)
	// The loader reads a file of bases again for each include.
	outer := s.baseFiles
	s.baseFiles = map[string]weight{}
	defer func() { s.baseFiles = outer }()
	for _, path := range paths {
		s.merge(&merged, s.read(path, include.Pos), next)
	}
	return merged
}

// includedValues adds the variables of an include's env files to those that it has anyway.
func (s *survey) includedValues(include *tree.Node, at Location, values types.Mapping) types.Mapping {
	for _, name := range append(slices.Clone(at.EnvFiles), filepath.Join(at.WorkingDir, ".env")) {
		if !isPlain(name) {
			s.refuse(include.Pos, "the env file %s of an include is not a plain file", name)
			return values
		}
	}
	files, err := readEnvFiles(at)
	s.check(include.Pos, err)
	own, err := parseEnvFiles(files, values, s.budget)
	s.check(include.Pos, err)
	for name, why := range garbledIn(files, own) {
		if _, isSet := values[name]; !isSet {
			s.project.variables.garbled[name] = why
		}
	}
	// The loader copies the variables for each include.
	s.spend(include.Pos, (len(values)+len(own))/copiesPerValue)
	return maps.Clone(values).Merge(own)
}

// isPlain is false for an env file that would block or never end, or that has content but no size. One under /proc holds our own environment.
func isPlain(name string) bool {
	info, err := os.Stat(name)
	switch {
	case err != nil, name == os.DevNull, info.IsDir(), info.Size() > 0:
		return true
	case !info.Mode().IsRegular():
		return false
	}
	content, err := text.ReadFile(name, maxEnvFileSize)
	return len(content) == 0 && (err == nil || os.IsPermission(err))
}

// inherit pays for a service's label files, and for the copy that it gets of each base.
func (s *survey) inherit(file tree.File, service *tree.Node, in scope) (total weight) {
	if s.err != nil {
		return total
	}
	for _, path := range in.paths(service.Get("label_file")) {
		if s.err == nil {
			labels := readLabelFile(path, in.values, s.budget)
			s.spend(service.Pos, 1+len(labels))
		}
	}
	extends := service.Get("extends")
	if extends == nil {
		return total
	}
	// Finding where a base was written goes through each include.
	s.spend(extends.Pos, 1+s.includes)
	if paths := in.paths(extends.Get("file")); len(paths) > 0 {
		file = s.read(paths[0], extends.Pos)
		in.dir = filepath.Dir(paths[0])
		s.copyFile(file, in)
	}
	name := in.expand(cmp.Or(extends.Get("service"), extends))
	next, ok := s.enter(in, file.Name+":"+name, extends.Pos)
	if !ok {
		return total
	}
	for _, base := range s.bases(file, name) {
		total.add(s.weigh(base, 0, in.values))
		total.add(s.inherit(file, base, next))
	}
	return total
}

// copyFile pays for a file of bases. The loader reads it once, and copies it, which is far cheaper, for each service that extends one.
func (s *survey) copyFile(file tree.File, in scope) {
	if size, isKnown := s.baseFiles[file.Name]; isKnown {
		s.spend(tree.Pos{File: file.Name, Line: 1, Column: 1}, size.values/copiesPerValue)
		return
	}
	s.follow = false
	var size weight
	s.merge(&size, file, in)
	s.baseFiles[file.Name] = size
	s.follow = true
}

// bases returns a service as a file defines it, or else as one of the included files did.
func (s *survey) bases(file tree.File, name string) (bases []*tree.Node) {
	for _, document := range file.Documents {
		if base := cmp.Or(document.Get("services", name), document.Get("jobs", name)); base != nil {
			bases = append(bases, base)
		}
	}
	if bases == nil && s.services[name] != nil {
		bases = append(bases, s.services[name])
	}
	return bases
}

// enter follows one reference. It does not go round a cycle, which the loader reports.
func (s *survey) enter(in scope, reference string, pos tree.Pos) (next scope, ok bool) {
	if len(in.trail) == maxReferences {
		s.refuse(pos, "includes and extends are nested deeper than the limit of %d", maxReferences)
	}
	ok = s.err == nil && !slices.Contains(in.trail, reference)
	in.trail = append(slices.Clone(in.trail), reference)
	return in, ok
}

// read returns an empty file for one that is missing, which the loader reports.
func (s *survey) read(path string, pos tree.Pos) tree.File {
	info, err := os.Stat(path)
	if err != nil || s.err != nil {
		return tree.File{}
	}
	if !info.Mode().IsRegular() {
		s.refuse(pos, "%s is not a regular file", path)
		return tree.File{}
	}
	file := s.project.read(path)
	if file.Problems != nil {
		s.check(pos, FileError{file.Problems[0]})
	}
	return file
}

func (in scope) expand(node *tree.Node) string {
	expanded, _ := template.Substitute(node.String(), in.values.Resolve) // the loader reports that
	return expanded
}

// paths returns the one path, or the list of them, that a node may have.
func (in scope) paths(node *tree.Node) (paths []string) {
	for item := range node.Walk {
		if path := in.expand(item); filepath.IsAbs(path) {
			paths = append(paths, path)
		} else if path != "" {
			paths = append(paths, filepath.Join(in.dir, path))
		}
	}
	return paths
}

func (s *survey) spend(pos tree.Pos, values int) { s.check(pos, s.budget.Spend(values, 0)) }

func (s *survey) refuse(pos tree.Pos, format string, args ...any) {
	s.check(pos, fmt.Errorf(format, args...))
}

// check keeps the first failure, at its own place or else at pos.
func (s *survey) check(pos tree.Pos, err error) {
	if err == nil || s.err != nil {
		return
	}
	if _, hasPlace := errors.AsType[FileError](err); !hasPlace {
		err = FileError{tree.Problem{Pos: pos, Message: err.Error()}}
	}
	s.err = err
}
