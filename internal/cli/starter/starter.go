// Package starter turns the drivers' surveys into first policies, and into the report of `hpad init`.
package starter

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/internal/tree"
)

// Writer gives each policy a file of its own, so that a later run can add one and touch no other.
type Writer struct {
	Folder string
	// IsDefault is set if plain `hpad agent` will look in the folder.
	IsDefault bool
	// Elsewhere are the policies that the user keeps outside the folder.
	Elsewhere []manifest.HPA
	// Include names the workloads that get a policy in spite of their obstacles.
	Include []string
	// Print, if set, gets the policies instead of the folder.
	Print, Report io.Writer

	// inFolder has the folder's policies, with those of this run.
	inFolder []manifest.HPA
	// These count the workloads: those that got a policy, had one that the agent will find, and have an obstacle.
	written, covered, blocked int
}

// Write writes the policies and the report. It fails if the folder has a mistake, since the agent would not start.
func (w *Writer) Write(surveys []driver.Survey) error {
	if err := w.checkIncludes(surveys); err != nil {
		return err
	}
	var existing manifest.Set
	if info, err := os.Stat(w.Folder); err == nil && info.IsDir() {
		existing = manifest.LoadToRun([]string{w.Folder})
	}
	w.inFolder = existing.HPAs
	for _, survey := range surveys {
		w.say(0, "%s", survey.Title)
		for _, note := range survey.Notes {
			w.say(1, "(%s)", note)
		}
		for _, candidate := range survey.Candidates {
			if err := w.consider(candidate); err != nil {
				return err
			}
		}
		w.say(0, "")
	}
	w.sayWhatNext()
	return existing.Problems.Err()
}

func namesOf(c driver.Candidate) []string { return []string{c.Child, c.Reference().Name} }

func (w *Writer) checkIncludes(surveys []driver.Survey) error {
	var known []string
	for _, survey := range surveys {
		for _, candidate := range survey.Candidates {
			known = append(known, namesOf(candidate)...)
		}
	}
	for _, name := range w.Include {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--include: there is no %q; %s", name, tree.Suggest(name, known))
		}
	}
	return nil
}

func (w *Writer) consider(c driver.Candidate) error {
	isIncluded := slices.ContainsFunc(namesOf(c), func(name string) bool { return slices.Contains(w.Include, name) })
	inFolder := policyOf(c, w.inFolder)
	elsewhere := policyOf(c, w.Elsewhere)
	switch {
	case inFolder != nil:
		w.covered++
		w.say(1, "%s: already has a policy, in %s", c.Child, inFolder.Origin.File)
	case c.EmbeddedPolicy != "":
		w.covered++
		w.say(1, "%s: already has a policy, in %s", c.Child, c.EmbeddedPolicy)
	case elsewhere != nil && w.IsDefault:
		w.say(1, "%s: already has a policy, in %s: name that with `hpad agent -f`, or move it to %s", c.Child, elsewhere.Origin.File, w.Folder)
	case elsewhere != nil:
		w.say(1, "%s: already has a policy, in %s", c.Child, elsewhere.Origin.File)
	case len(c.Obstacles) > 0 && !isIncluded:
		w.blocked++
		w.say(1, "%s: no policy", c.Child)
	default:
		if err := w.add(policy{c, w.freeName(c)}); err != nil {
			return err
		}
	}
	for _, obstacle := range c.Obstacles {
		w.say(2, "%s", describe(obstacle))
	}
	return nil
}

// policyOf returns the policy that scales a workload, or nil. A policy may leave out the namespace, and name a job for its only group.
func policyOf(c driver.Candidate, hpas []manifest.HPA) *manifest.HPA {
	for _, hpa := range hpas {
		ref := hpa.Spec.ScaleTargetRef
		sameNamespace := c.Namespace == "" || hpa.Metadata.Namespace == "" || hpa.Metadata.Namespace == c.Namespace
		if ref.Kind == c.Kind && sameNamespace && (ref.Name == c.Reference().Name || ref.Name == c.Parent) {
			return &hpa
		}
	}
	return nil
}

// freeName numbers a name that the policy of another workload has. Some file systems ignore case.
func (w *Writer) freeName(c driver.Candidate) string {
	name := c.PolicyName()
	isTaken := func(hpa manifest.HPA) bool { return strings.EqualFold(hpa.Metadata.Name, name) }
	for n := 2; slices.ContainsFunc(w.inFolder, isTaken); n++ {
		name = fmt.Sprintf("%s-%d", c.PolicyName(), n)
	}
	return name
}

func (w *Writer) add(p policy) error {
	if err := p.check(); err != nil {
		w.say(1, "%s: no policy, since it would not be valid: %v", p.Child, err)
		return nil
	}
	path := filepath.Join(w.Folder, p.name+".yaml")
	if _, err := os.Lstat(path); err == nil {
		w.say(1, "%s: %s is in the way, and stays as it is: mend it, or remove it and run `hpad init` again", p.Child, path)
		return nil
	}
	verb := "wrote"
	if w.Print != nil {
		verb = "would write"
		if _, err := fmt.Fprintf(w.Print, "---\n%s", p.yaml()); err != nil {
			return err
		}
	} else if err := create(path, p.yaml()); err != nil {
		return fmt.Errorf("cannot write the policy: %w; `hpad init --dry-run` prints it", err)
	}
	w.written++
	w.inFolder = append(w.inFolder, manifest.HPA{
		Metadata: manifest.Metadata{Name: p.name, Namespace: p.Namespace},
		Spec:     manifest.Spec{ScaleTargetRef: p.Reference()},
		Origin:   tree.Pos{File: path},
	})
	w.say(1, "%s: %s %s: %s", p.Child, verb, path, p.summary())
	for _, note := range p.Notes {
		w.say(2, "note: %s", note)
	}
	return nil
}

// create fails if the file exists, and leaves no part of a file behind.
func create(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (w *Writer) sayWhatNext() {
	if w.blocked > 0 {
		w.say(0, "After a fix, run `hpad init` again. `--include NAME` writes a policy whatever stands in the way.")
	}
	switch {
	case w.written == 0 || w.Print != nil:
		w.say(0, "Nothing was written.")
	case !w.IsDefault:
		w.say(0, "Next, add %s to the policies that the agent's settings name.", w.Folder)
	}
	if w.IsDefault && (w.covered > 0 || (w.written > 0 && w.Print == nil)) {
		w.say(0, "Next, run `hpad agent` in this folder. With --dry-run it only logs what it would do.")
	}
}

// say prints one line of the report, which may hold any text from the user's files.
func (w *Writer) say(depth int, format string, args ...any) {
	line := text.Line(text.Clip(fmt.Sprintf(format, args...), text.MessageSize))
	fmt.Fprintln(w.Report, strings.Repeat("  ", depth)+line)
}

func describe(obstacle driver.Obstacle) string {
	return obstacle.Pos.FileLine() + ": " + obstacle.Message
}
