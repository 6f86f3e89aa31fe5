package composefile

import (
	"context"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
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
