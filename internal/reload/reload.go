// Package reload follows the policy files while the agent runs.
//
// It looks at what each path leads to, once a second. Unlike a watch on the file or its folder,
// that also sees a swap by rename or by symlink, at any level and on any file system.
package reload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hpad/internal/adapter"
	"hpad/internal/manifest"
	"hpad/internal/tree"
	"hpad/internal/workload"
)

const interval = time.Second

// Files is the feed of the policies in files.
type Files struct {
	// Paths are the files and folders, and Loaded is what they held at start.
	Paths  []string
	Loaded []manifest.HPA
	// Now asks for every file to be read at once, changed or not.
	Now <-chan os.Signal
	// RulesPath is that of the adapter rules, if there are any. SetRules is given each good version.
	RulesPath string
	SetRules  func([]*adapter.Rule)

	files map[string]*file
	rules file
	// owners has the file that each running policy is from.
	owners map[manifest.Key]string
}

// file is one file's last good policies, and what is wrong with it now.
type file struct {
	hpas []manifest.HPA
	err  error
	// read is the file as it was when it was read, and seen as it was at the last look.
	read, seen version
}

// version tells one state of a file from another. Its info is nil if the file is missing.
type version struct {
	info  os.FileInfo
	known bool
}

func (v version) is(other version) bool {
	if !v.known || !other.known || v.info == nil || other.info == nil {
		return v == other
	}
	return os.SameFile(v.info, other.info) && v.info.Size() == other.info.Size() && v.info.ModTime().Equal(other.info.ModTime()) && v.info.Mode() == other.info.Mode()
}

// due reports whether to read the file: once it has changed and then stayed the same for one look,
// since a file that is still being written can be valid and incomplete.
func (f *file) due(path string, force bool) bool {
	info, _ := os.Stat(path)
	now := version{info, true}
	settled := now.is(f.seen)
	f.seen = now
	// A pipe can be read only once.
	if path == tree.StdinName || path == tree.CommandLine || (info != nil && !info.Mode().IsRegular()) || (!force && (!settled || now.is(f.read))) {
		return false
	}
	f.read = now
	return true
}

// Name implements [workload.Feed].
func (*Files) Name() string { return "the policy files" }

// Run implements [workload.Feed].
func (f *Files) Run(ctx context.Context, publish func(workload.Listing)) {
	f.files = map[string]*file{}
	var order []string
	for _, hpa := range f.Loaded {
		if f.files[hpa.Origin.File] == nil {
			f.files[hpa.Origin.File], order = &file{}, append(order, hpa.Origin.File)
		}
		f.files[hpa.Origin.File].hpas = append(f.files[hpa.Origin.File].hpas, hpa)
	}
	publish(f.listing(order, nil))

	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	var unlisted []workload.Entry
	for {
		force := false
		select {
		case <-ctx.Done():
			return
		case <-f.Now:
			force = true
		case <-ticks.C:
		}
		before, changed := fmt.Sprint(order, unlisted), false
		order, unlisted = f.list(order)
		order, changed = f.refresh(order, force)
		if f.refreshRules(force) || changed || fmt.Sprint(order, unlisted) != before {
			publish(f.listing(order, unlisted))
		}
	}
}

// list returns the files that the paths lead to, then those that only did before. A folder that cannot be listed is a mistake.
func (f *Files) list(before []string) (order []string, unlisted []workload.Entry) {
	for _, path := range f.Paths {
		names, err := manifest.Files(path)
		if err != nil {
			unlisted = append(unlisted, workload.Entry{ID: "folder " + path, Where: path, Err: err})
		}
		order = append(order, names...)
	}
	order, seen := append(order, before...), map[string]bool{tree.Stdin: true}
	return slices.DeleteFunc(order, func(name string) bool {
		defer func() { seen[filepath.Clean(name)] = true }()
		return seen[filepath.Clean(name)]
	}), unlisted
}

// refresh reads the files that are due, and returns those that still count.
func (f *Files) refresh(order []string, force bool) (kept []string, changed bool) {
	for _, name := range order {
		file := cmp.Or(f.files[name], &file{})
		f.files[name] = file
		if file.due(name, force) {
			changed = true
			if f.wasRemoved(name) {
				delete(f.files, name)
				continue
			}
			file.load(name)
		}
		kept = append(kept, name)
	}
	return kept, changed
}

// wasRemoved tells a file that was taken out of its folder from one that was named itself, or whose whole folder is gone.
func (f *Files) wasRemoved(name string) bool {
	_, err := os.Lstat(name)
	_, folderErr := os.ReadDir(filepath.Dir(name))
	return errors.Is(err, os.ErrNotExist) && folderErr == nil && !slices.Contains(f.Paths, name)
}

func (f *file) load(name string) {
	set := manifest.LoadToRun([]string{name})
	if f.err = set.Problems.Err(); f.err == nil && set.Documents == 0 && len(f.hpas) > 0 {
		f.err = fmt.Errorf("%s is empty", name)
	}
	if f.err == nil {
		f.hpas = set.HPAs
	}
}

func (f *Files) refreshRules(force bool) (changed bool) {
	if f.RulesPath == "" || f.RulesPath == tree.Stdin || !f.rules.due(f.RulesPath, force) {
		return false
	}
	rules, problems := adapter.Load(f.RulesPath)
	if f.rules.err = problems.Err(); f.rules.err == nil {
		f.SetRules(rules)
	}
	return true
}

// listing gives a name that two files use to the one that already had it.
func (f *Files) listing(order []string, unlisted []workload.Entry) workload.Listing {
	owners := map[manifest.Key]string{}
	for _, name := range order {
		for _, hpa := range f.files[name].hpas {
			if owners[hpa.Key()] == "" || f.owners[hpa.Key()] == name {
				owners[hpa.Key()] = name
			}
		}
	}
	f.owners = owners

	listing := workload.Listing{Entries: slices.Clone(unlisted)}
	for _, name := range order {
		listing.Entries = append(listing.Entries, f.files[name].entries(name, owners)...)
	}
	if f.rules.err != nil {
		listing.Entries = append(listing.Entries, workload.Entry{ID: "rules", Where: f.RulesPath, Err: fmt.Errorf("%w; the last good rules go on", f.rules.err)})
	}
	return listing
}

func (f *file) entries(name string, owners map[manifest.Key]string) (entries []workload.Entry) {
	var clashes []error
	for _, hpa := range f.hpas {
		if owner := owners[hpa.Key()]; owner != name {
			clashes = append(clashes, fmt.Errorf("%s: metadata.name: %q is already the name of a policy in %s", hpa.Origin, hpa.Metadata.Name, owner))
			continue
		}
		entries = append(entries, workload.Entry{ID: "policy " + hpa.Key().String(), Where: name, HPA: &hpa, Err: f.err})
	}
	if err := cmp.Or(f.err, errors.Join(clashes...)); err != nil && (entries == nil || f.err == nil) {
		entries = append(entries, workload.Entry{ID: "file " + name, Where: name, Err: err})
	}
	return entries
}
