package manifest

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"hpad/internal/tree"
)

// Set is the valid policies of some input, and all that is wrong with the rest.
type Set struct {
	HPAs     []HPA
	Problems tree.Problems
}

// Load reads files, and the policy files directly inside folders.
func Load(paths []string) Set {
	var set Set
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := policyFiles(path)
		if err != nil {
			set.Problems = append(set.Problems, tree.Unreadable(path, err)...)
		}
		for _, file := range files {
			if !seen[filepath.Clean(file)] {
				seen[filepath.Clean(file)] = true
				set.addFile(file)
			}
		}
	}
	set.checkTogether()
	return set
}

// Read reads the policies in one text.
func Read(name string, r io.Reader, format tree.Format) Set {
	var set Set
	documents, problems := tree.Read(name, r, format)
	set.add(documents, problems, format)
	set.checkTogether()
	return set
}

func policyFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		// Editors keep their locks and backups under names that start with a dot.
		if _, known := tree.FormatOf(entry.Name()); known && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

func (s *Set) addFile(path string) {
	format, _ := tree.FormatOf(path)
	documents, problems := tree.ReadFile(path)
	before := len(s.HPAs) + len(s.Problems)
	s.add(documents, problems, format)
	if len(s.HPAs)+len(s.Problems) == before {
		s.Problems.Warnf(tree.Pos{File: path, Line: 1, Column: 1}, "", "holds no policy")
	}
}

func (s *Set) add(documents []*tree.Node, problems tree.Problems, format tree.Format) {
	s.Problems = append(s.Problems, problems...)
	for _, document := range documents {
		if format == tree.HCL {
			s.readHCL(document)
		} else {
			s.readObject(document, "")
		}
	}
}

// checkTogether finds what is wrong only between policies.
func (s *Set) checkTogether() {
	type target struct{ namespace, reference string }
	named, scaled := map[Key]HPA{}, map[target]HPA{}
	var unique []HPA
	for _, hpa := range s.HPAs {
		if first, taken := named[hpa.Key()]; taken {
			s.Problems.Errorf(hpa.Origin, "metadata.name", "%q is already the name of the policy at %s", hpa.Metadata.Name, first.Origin)
			continue
		}
		named[hpa.Key()], unique = hpa, append(unique, hpa)

		workload := target{hpa.Key().Namespace, hpa.Spec.ScaleTargetRef.String()}
		if first, taken := scaled[workload]; taken {
			s.Problems.Warnf(hpa.Origin, "spec.scaleTargetRef", "policy %q also scales %s, and the agent will run only that one", first.Key(), workload.reference)
		} else {
			scaled[workload] = hpa
		}
	}
	s.HPAs = unique
}
