package reload

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// file is one file's last good policies, and what is wrong with it now.
type file struct {
	hpas []manifest.HPA
	err  error
	// places has the namespaces of both versions, while the latest has mistakes.
	places []driver.Place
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

func (f *file) load(name string) {
	set := manifest.LoadToRun([]string{name})
	if f.err = set.Problems.Err(); f.err == nil && set.Documents == 0 && len(f.hpas) > 0 {
		f.err = fmt.Errorf("%s is empty", name)
	}
	if f.err == nil {
		f.hpas = set.HPAs
		f.places = nil
		return
	}
	outlines := set.Invalid
	for _, hpa := range slices.Concat(f.hpas, set.HPAs) {
		outlines = append(outlines, hpa.Outline())
	}
	f.places = driver.PlacesOf(outlines...)
}

func (f *file) entries(name string, owners map[manifest.Key]string) (entries []driver.Entry) {
	var clashes []error
	var clashing []manifest.Outline
	for _, hpa := range f.hpas {
		if owner := owners[hpa.Key()]; owner != name {
			clashes = append(clashes, fmt.Errorf("%s: metadata.name: %q is already the name of a policy in %s", hpa.Origin, hpa.Metadata.Name, owner))
			clashing = append(clashing, hpa.Outline())
			continue
		}
		entries = append(entries, driver.Entry{ID: "policy " + hpa.Key().String(), Where: name, HPA: &hpa, Err: f.err, Places: f.places})
	}
	switch {
	case f.err != nil && entries == nil:
		entries = append(entries, driver.Entry{ID: "file " + name, Where: name, Err: f.err, Places: f.places})
	case f.err == nil && clashes != nil:
		entries = append(entries, driver.Entry{ID: "file " + name, Where: name, Err: errors.Join(clashes...), Places: driver.PlacesOf(clashing...)})
	}
	return entries
}
