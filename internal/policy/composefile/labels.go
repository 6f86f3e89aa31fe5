package composefile

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"hpad/internal/tree"
)

// DeclaredLabels returns those of a container's labels that the files give its service.
// A label whose value in the files rests on an unknown variable may have any value.
func DeclaredLabels(ctx context.Context, at Location, service string, labels map[string]string) (map[string]bool, error) {
	p, err := open(ctx, at, nil)
	if err != nil {
		return nil, err
	}
	var written types.Labels
	if err := loader.Transform(p.find("services", service, "labels"), &written); err != nil {
		return nil, err
	}
	declared := map[string]bool{}
	for label, text := range written {
		value, err := p.variables.Expand(text)
		isUnknown := err != nil || len(value.Guessed) > 0
		if actual, present := labels[label]; present && (isUnknown || value.Text == actual) {
			declared[label] = true
		}
	}
	return declared, nil
}

// readLabelFile returns no labels for a file that cannot be read. They show once they are deployed.
func readLabelFile(path string, values map[string]string, budget *tree.Budget) map[string]string {
	files, _ := readEnvFiles(Location{EnvFiles: []string{path}})
	labels, _ := parseEnvFiles(files, values, budget)
	return labels
}

// addLabelFiles gives a service the labels of its label_file. Its own labels beat those, and a later file beats an earlier one.
func (p *Project) addLabelFiles(service *tree.Node) {
	for _, item := range slices.Backward(service.Get("label_file").Elements()) {
		name, _ := p.variables.Expand(item.Text) // without the file, the labels show once they are deployed
		file := p.resolve(source{dir: p.dir}, tree.NewScalar(item.Pos, name.Text))
		labels := readLabelFile(file, p.variables.values, tree.FileBudget())
		if service.Get("labels") == nil {
			service.Add("labels", &tree.Node{Kind: tree.Object, Pos: item.Pos})
		}
		for _, given := range service.Get("labels").Fields {
			delete(labels, given.Key)
		}
		for _, label := range slices.Sorted(maps.Keys(labels)) {
			service.Get("labels").Add(label, tree.NewScalar(tree.Pos{File: file}, strings.ReplaceAll(labels[label], "$", "$$")))
		}
	}
}
