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

	"hpad/internal/driver"
	"hpad/internal/metric/adapter"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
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

// Name implements [driver.Feed].
func (*Files) Name() string { return "the policy files" }

// Run implements [driver.Feed].
func (f *Files) Run(ctx context.Context, publish func(driver.Listing)) {
	f.files = map[string]*file{}
	var order []string
	for _, hpa := range f.Loaded {
		if f.files[hpa.Origin.File] == nil {
			f.files[hpa.Origin.File] = &file{}
			order = append(order, hpa.Origin.File)
		}
		f.files[hpa.Origin.File].hpas = append(f.files[hpa.Origin.File].hpas, hpa)
	}
	publish(f.listing(order, nil))

	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	var unlisted []driver.Entry
	for {
		force := false
		select {
		case <-ctx.Done():
			return
		case <-f.Now:
			force = true
		case <-ticks.C:
		}
		before := fmt.Sprint(order, unlisted)
		order, unlisted = f.list(order)
		kept, changed := f.refresh(order, force)
		if order = kept; f.refreshRules(force) || changed || fmt.Sprint(order, unlisted) != before {
			publish(f.listing(order, unlisted))
		}
	}
}

// list returns the files that the paths lead to, then those that only did before. A folder that cannot be listed is a mistake.
func (f *Files) list(before []string) (order []string, unlisted []driver.Entry) {
	for _, path := range f.Paths {
		names, err := manifest.Files(path)
		if err != nil {
			unlisted = append(unlisted, driver.Entry{ID: "folder " + path, Where: path, Err: err})
		}
		order = append(order, names...)
	}
	order = append(order, before...)
	seen := map[string]bool{tree.Stdin: true}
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
		due := file.due(name, force)
		// A folder that was missing for a while was taken for a missing file, and may be back with fewer files.
		isFolder := file.seen.info != nil && file.seen.info.IsDir()
		wasMissing := file.read.known && file.read.info == nil
		if isFolder || (wasMissing && f.wasRemoved(name)) {
			delete(f.files, name)
			continue
		}
		if due {
			file.load(name)
			changed = true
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
func (f *Files) listing(order []string, unlisted []driver.Entry) driver.Listing {
	owners := map[manifest.Key]string{}
	for _, name := range order {
		for _, hpa := range f.files[name].hpas {
			if owners[hpa.Key()] == "" || f.owners[hpa.Key()] == name {
				owners[hpa.Key()] = name
			}
		}
	}
	f.owners = owners

	listing := driver.Listing{Entries: slices.Clone(unlisted)}
	for _, name := range order {
		listing.Entries = append(listing.Entries, f.files[name].entries(name, owners)...)
	}
	if f.rules.err != nil {
		listing.Entries = append(listing.Entries, driver.Entry{ID: "rules", Where: f.RulesPath, Err: fmt.Errorf("%w; the last good rules go on", f.rules.err)})
	}
	return listing
}
