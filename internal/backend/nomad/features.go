package nomad

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

// features lists what hpad uses and an older Nomad lacks, each with the first version that has it.
var features = []struct{ since, description string }{
	{"v1.7.0", "variable locks (1.7), so --ha is refused"},
	{"v1.8.2", "check-and-set on scales (1.8.2), so hpad reads a job again just before it scales, and an edit in that instant can be overwritten"},
	{"v1.9.0", "version tags (1.9), so scales push earlier releases out of a job's history"},
}

// MissingFeatures describes the features that the cluster is too old for, and returns ""
// if there are none. It retries until Nomad answers or ctx ends.
func (b *Backend) MissingFeatures(ctx context.Context) string {
	for {
		if missing, err := b.missingFeatures(ctx); err == nil {
			return missing
		}
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(retryInterval):
		}
	}
}

func (b *Backend) missingFeatures(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listSlack)
	defer cancel()
	var self struct {
		Config struct{ Version struct{ Version string } }
	}
	_, err := b.client.Raw().Query("/v1/agent/self", &self, query(ctx, b.namespace))
	if statusOf(err) == http.StatusForbidden {
		return b.missingFeaturesByRoute(ctx)
	}
	if missing := featuresMissingFrom("v" + self.Config.Version.Version); err == nil && missing != "" {
		return fmt.Sprintf("Nomad %.50s lacks %s", self.Config.Version.Version, missing), nil
	}
	return "", err
}

// missingFeaturesByRoute serves a token that may not read the version, such as the
// least-privileged one. It probes a route that came with 1.8.
func (b *Backend) missingFeaturesByRoute(ctx context.Context) (string, error) {
	options := query(ctx, b.namespace)
	options.PerPage = 1
	switch _, err := b.client.Raw().Query("/v1/jobs/statuses", new([]struct{}), options); statusOf(err) {
	case http.StatusNotFound:
		return "Nomad is older than 1.8, and may lack " + featuresMissingFrom("v1.0.0"), nil
	case http.StatusForbidden:
		return "", nil
	default:
		return "", err
	}
}

func featuresMissingFrom(version string) string {
	var missing []string
	for _, feature := range features {
		if semver.IsValid(version) && semver.Compare(version, feature.since) < 0 {
			missing = append(missing, feature.description)
		}
	}
	return strings.Join(missing, "; and ")
}
