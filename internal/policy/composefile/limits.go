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

// These limits apply to a whole project, beside those on each of its files.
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

// limitChecker walks a project's files before Compose's loader does, since the loader reads any file and has no limits.
// It charges each step of the loader to a budget, refuses a project that exceeds it, and leaves most other mistakes to the loader.
type limitChecker struct {
	project *Project
	// follow is set if the loader is to read what the files include and extend.
	follow   bool
	budget   *tree.Budget
	includes int
	// services holds the latest definition of each service.
	services map[string]*tree.Node
	// baseFiles holds the cost of each file that the current files refer to with extends.
	baseFiles map[string]cost
	err       error
}

// scope is the context of one file: the folder that its paths start from, its variables, and the files and services that led to it.
type scope struct {
	dir       string
	values    types.Mapping
	ancestors []string
}

func (p *Project) checkLimits(variables Variables, follow bool) error {
	c := limitChecker{project: p, follow: follow, budget: tree.FileBudget(), services: map[string]*tree.Node{}, baseFiles: map[string]cost{}}
	c.budget.MaxValues = maxProjectValues
	var merged cost
	for _, file := range p.files {
		c.merge(&merged, file, scope{dir: p.dir, values: variables.values})
	}
	return c.err
}

// merge charges for one more file. After each document, the loader walks again through everything that it has merged.
func (c *limitChecker) merge(merged *cost, file tree.File, in scope) {
	// The whole text is charged, since comments cost time too and are in no node.
	c.check(tree.Pos{File: file.Name, Line: 1, Column: 1}, c.budget.Spend(0, len(file.Text)))
	for _, document := range file.Documents {
		own := c.chargeNode(document, 0, in.values)
		merged.add(c.references(file, document, in))
		c.spend(document.Pos, merged.values/passesPerValue)
		merged.add(own)
		c.spend(document.Pos, own.tags*merged.values/comparisonsPerValue)
	}
}

// references charges for the other files and services that a document includes or extends.
func (c *limitChecker) references(file tree.File, document *tree.Node, in scope) (brought cost) {
	if !c.follow || c.err != nil {
		return brought
	}
	for _, include := range document.Get("include").Elements() {
		brought.add(c.include(include, in))
	}
	for _, service := range slices.Concat(document.Get("services").Entries(), document.Get("jobs").Entries()) {
		c.services[service.Key] = service.Value
		if len(c.services) > maxServices {
			c.refuse(service.Pos, "the project has more than the limit of %d services", maxServices)
		}
		brought.add(c.inherit(file, service.Value, in))
	}
	return brought
}

func (c *limitChecker) include(include *tree.Node, in scope) (merged cost) {
	if c.err != nil {
		return cost{}
	}
	paths := in.paths(cmp.Or(include.Get("path"), include))
	c.includes += len(paths)
	if c.includes > maxIncludes {
		c.refuse(include.Pos, "the project has more than the limit of %d includes", maxIncludes)
	}
	if len(paths) == 0 {
		return cost{}
	}
	next, ok := c.enter(in, paths[0], include.Pos)
	if !ok {
		return cost{}
	}
	next.dir = cmp.Or(append(in.paths(include.Get("project_directory")), filepath.Dir(paths[0]))...)
	next.values = c.includedValues(include, Location{WorkingDir: next.dir, EnvFiles: in.paths(include.Get("env_file"))}, in.values)
	// The loader reads a file of bases again for each include.
	outer := c.baseFiles
	c.baseFiles = map[string]cost{}
	defer func() { c.baseFiles = outer }()
	for _, path := range paths {
		c.merge(&merged, c.read(path, include.Pos), next)
	}
	return merged
}

// includedValues adds the variables of an include's env files to those that it has anyway.
func (c *limitChecker) includedValues(include *tree.Node, at Location, values types.Mapping) types.Mapping {
	for _, name := range append(slices.Clone(at.EnvFiles), filepath.Join(at.WorkingDir, ".env")) {
		if !isSafeEnvFile(name) {
			c.refuse(include.Pos, "the env file %s of an include is not a plain file", name)
			return values
		}
	}
	files, err := readEnvFiles(at)
	c.check(include.Pos, err)
	own, err := parseEnvFiles(files, values, c.budget)
	c.check(include.Pos, err)
	for name, why := range badEncodingIn(files, own) {
		if _, isSet := values[name]; !isSet {
			c.project.variables.badEncoding[name] = why
		}
	}
	// The loader copies the variables for each include.
	c.spend(include.Pos, (len(values)+len(own))/copiesPerValue)
	return maps.Clone(values).Merge(own)
}

// isSafeEnvFile is false for a file that would block or never end, or that has content but no size. Such a file under /proc holds hpad's own environment.
func isSafeEnvFile(name string) bool {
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

// inherit charges for a service's label files, and for its copy of each service that it extends.
func (c *limitChecker) inherit(file tree.File, service *tree.Node, in scope) (total cost) {
	if c.err != nil {
		return total
	}
	for _, path := range in.paths(service.Get("label_file")) {
		if c.err == nil {
			labels := readLabelFile(path, in.values, c.budget)
			c.spend(service.Pos, 1+len(labels))
		}
	}
	extends := service.Get("extends")
	if extends == nil {
		return total
	}
	// Finding where a base was written goes through each include.
	c.spend(extends.Pos, 1+c.includes)
	if paths := in.paths(extends.Get("file")); len(paths) > 0 {
		file = c.read(paths[0], extends.Pos)
		in.dir = filepath.Dir(paths[0])
		c.copyFile(file, in)
	}
	name := in.expand(cmp.Or(extends.Get("service"), extends))
	next, ok := c.enter(in, file.Name+":"+name, extends.Pos)
	if !ok {
		return total
	}
	for _, base := range c.bases(file, name) {
		total.add(c.chargeNode(base, 0, in.values))
		total.add(c.inherit(file, base, next))
	}
	return total
}

// copyFile charges for a file that extends refers to. The loader reads the file once, and makes a far cheaper copy for each further service.
func (c *limitChecker) copyFile(file tree.File, in scope) {
	if size, isKnown := c.baseFiles[file.Name]; isKnown {
		c.spend(tree.Pos{File: file.Name, Line: 1, Column: 1}, size.values/copiesPerValue)
		return
	}
	c.follow = false
	var size cost
	c.merge(&size, file, in)
	c.baseFiles[file.Name] = size
	c.follow = true
}

// bases returns a service as a file defines it, or else as one of the included files did.
func (c *limitChecker) bases(file tree.File, name string) (bases []*tree.Node) {
	for _, document := range file.Documents {
		if base := cmp.Or(document.Get("services", name), document.Get("jobs", name)); base != nil {
			bases = append(bases, base)
		}
	}
	if bases == nil && c.services[name] != nil {
		bases = append(bases, c.services[name])
	}
	return bases
}

// enter follows one reference. It does not go round a cycle, which the loader reports.
func (c *limitChecker) enter(in scope, reference string, pos tree.Pos) (next scope, ok bool) {
	if len(in.ancestors) == maxReferences {
		c.refuse(pos, "includes and extends are nested deeper than the limit of %d", maxReferences)
	}
	ok = c.err == nil && !slices.Contains(in.ancestors, reference)
	in.ancestors = append(slices.Clone(in.ancestors), reference)
	return in, ok
}

// read returns an empty file for one that is missing, which the loader reports.
func (c *limitChecker) read(path string, pos tree.Pos) tree.File {
	info, err := os.Stat(path)
	if err != nil || c.err != nil {
		return tree.File{}
	}
	if !info.Mode().IsRegular() {
		c.refuse(pos, "%s is not a regular file", path)
		return tree.File{}
	}
	file := c.project.read(path)
	if file.Problems != nil {
		c.check(pos, FileError{file.Problems[0]})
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

func (c *limitChecker) spend(pos tree.Pos, values int) { c.check(pos, c.budget.Spend(values, 0)) }

func (c *limitChecker) refuse(pos tree.Pos, format string, args ...any) {
	c.check(pos, fmt.Errorf(format, args...))
}

// check keeps the first failure, at its own place or else at pos.
func (c *limitChecker) check(pos tree.Pos, err error) {
	if err == nil || c.err != nil {
		return
	}
	if _, hasPlace := errors.AsType[FileError](err); !hasPlace {
		err = FileError{tree.Problem{Pos: pos, Message: err.Error()}}
	}
	c.err = err
}
