package composefile

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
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

// addLabelFiles gives a service the labels of its label_file. Its own labels beat those, and a later file beats an earlier one.
func (p *Project) addLabelFiles(service *tree.Node) {
	for _, item := range slices.Backward(service.Get("label_file").Elements()) {
		name, _ := p.variables.Expand(item.Text) // without the file, the labels show once they are deployed
		file := p.resolve(source{dir: p.dir}, tree.NewScalar(item.Pos, name.Text))
		labels, _ := dotenv.GetEnvFromFile(p.variables.values, envFiles(Location{EnvFiles: []string{file}}))
		if service.Get("labels") == nil {
			service.Add("labels", &tree.Node{Kind: tree.Object, Pos: item.Pos})
		}
		for _, label := range slices.Sorted(maps.Keys(labels)) {
			if service.Get("labels", label) == nil {
				service.Get("labels").Add(label, tree.NewScalar(tree.Pos{File: file}, strings.ReplaceAll(labels[label], "$", "$$")))
			}
		}
	}
}
