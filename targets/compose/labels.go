package compose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
	"hpad/targets"
)

const labelCheckInterval = time.Minute

// labelCheck is the last search for misspelt hpad labels. The engine accepts any label, so a typo would silently turn a protection off.
type labelCheck struct {
	notes []targets.Note
	at    time.Time
}

func (t *target) checkLabels(ctx context.Context) []targets.Note {
	if time.Since(t.labels.at) < labelCheckInterval {
		return t.labels.notes
	}
	// Observe reports an outage, so an error is ignored here.
	if byService, err := t.engine.LabelsByService(ctx, t.id.Project); err == nil {
		t.labels = labelCheck{unknownLabel(byService), time.Now()}
	}
	return t.labels.notes
}

// unknownLabel looks at the whole project, since a proxy's label is about another service.
func unknownLabel(byService map[string]map[string]string) []targets.Note {
	services := slices.Sorted(maps.Keys(byService))
	known := []string{manifest.SpecLabel, drainLabel, backend.CloneLabel, provenLabel, substituteLabel, selfContainedLabel, backend.ScaleLabel, backend.DeployedLabel,
		manifest.RequestLabel + "cpu", manifest.RequestLabel + "memory"}
	for _, service := range services {
		known = append(known, changeLabel+service)
	}
	for _, service := range services {
		for _, label := range slices.Sorted(maps.Keys(byService[service])) {
			if strings.HasPrefix(strings.ToLower(label), "hpad.") && !slices.Contains(known, label) {
				return []targets.Note{{Reason: "UnknownLabel", Warning: true,
					Message: fmt.Sprintf("the label %.80q of the service %s has no effect; %s", label, service, tree.Suggest(label, known))}}
			}
		}
	}
	return nil
}
