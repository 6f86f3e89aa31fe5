package compose

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hpad/internal/driver"
	"hpad/internal/policy/composefile"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// DiscoverInFolder implements [driver.FolderDiscoverer]. The files only show that there is a policy. The feed then reads it
// from the files that the project was started with, and takes the project's name from its containers.
func (d *composeDriver) DiscoverInFolder() []string {
	if discover := d.docker.Config.Discover; discover != nil && !*discover {
		return nil
	}
	at := composefile.Locate()
	carriers := slices.DeleteFunc(otherComposeFiles(at), func(file tree.File) bool { return manifest.PolicyCarriers([]tree.File{file}) == nil })
	if len(carriers) == 0 && !carriesPolicy(at) {
		return nil
	}
	d.folder, _ = filepath.Abs(at.WorkingDir) // That fails only if the working directory is gone.
	return append(at.Files, namesOf(carriers)...)
}

// carriesPolicy is also true for a policy with mistakes, and for one in files that cannot be read as a project.
func carriesPolicy(at composefile.Location) bool {
	files, err := composefile.ReadFiles(at)
	if err != nil {
		return slices.ContainsFunc(at.Files, mentionsPolicy)
	}
	project, err := composefile.Merge(context.Background(), at, files, nil)
	if err != nil {
		return slices.ContainsFunc(at.Files, mentionsPolicy)
	}
	return slices.ContainsFunc(project.Services(), func(name string) bool { return hasPolicy(project, name) })
}

func mentionsPolicy(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	return strings.Contains(string(tree.ReadFile(path).Text), manifest.ComposeKey+":")
}

func hasPolicy(project *composefile.Project, service string) bool {
	read := manifest.ReadService(project, service)
	return len(read.HPAs) > 0 || read.Problems.Err() != nil
}

// otherComposeFiles returns the files such as compose.prod.yaml, which Compose takes only when they are named.
func otherComposeFiles(at composefile.Location) (files []tree.File) {
	isOther := func(name string) bool {
		isTaken := slices.ContainsFunc(at.Files, func(taken string) bool { return filepath.Clean(taken) == name })
		return !isTaken && (strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml"))
	}
	// Other programs' files have a section called services too.
	isService := func(f tree.Field) bool {
		return cmp.Or(f.Value.Get("image"), f.Value.Get("build"), f.Value.Get(manifest.ComposeKey)) != nil
	}
	for file := range driver.FilesInFolder(isOther) {
		if manifest.IsCompose(file) && slices.ContainsFunc(file.Documents[0].Get("services").Entries(), isService) {
			files = append(files, file)
		}
	}
	return files
}

func namesOf(files []tree.File) (names []string) {
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names
}
