package nomad

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

// features are what hpad uses that an older Nomad lacks, each with the first version that has it.
var features = []struct{ since, lack string }{
	{"v1.7.0", "variable locks (1.7), so --ha is refused"},
	{"v1.8.2", "check-and-set on scales (1.8.2), so hpad reads a job again just before it scales, and an edit in that instant can be overwritten"},
	{"v1.9.0", "version tags (1.9), so scales push earlier releases out of a job's history"},
}

// Lacks says what the cluster's version has not got, and "" if nothing. It waits for Nomad to answer, until life ends.
func (b *Backend) Lacks(life context.Context) string {
	for {
		if lacks, err := b.lacks(life); err == nil {
			return lacks
		}
		select {
		case <-life.Done():
			return ""
		case <-time.After(retryPause):
		}
	}
}

func (b *Backend) lacks(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listSlack)
	defer cancel()
	var self struct {
		Config struct{ Version struct{ Version string } }
	}
	_, err := b.client.Raw().Query("/v1/agent/self", &self, query(ctx, b.namespace))
	if statusOf(err) == http.StatusForbidden {
		return b.lacksByRoute(ctx)
	}
	if lacks := lacksOf("v" + self.Config.Version.Version); err == nil && lacks != "" {
		return fmt.Sprintf("Nomad %.50s lacks %s", self.Config.Version.Version, lacks), nil
	}
	return "", err
}

// lacksByRoute is for a token that may not ask for the version, as the least one may not. This route came with 1.8.
func (b *Backend) lacksByRoute(ctx context.Context) (string, error) {
	options := query(ctx, b.namespace)
	options.PerPage = 1
	switch _, err := b.client.Raw().Query("/v1/jobs/statuses", new([]struct{}), options); statusOf(err) {
	case http.StatusNotFound:
		return "Nomad is older than 1.8, and may lack " + lacksOf("v1.0.0"), nil
	case http.StatusForbidden:
		return "", nil
	default:
		return "", err
	}
}

func lacksOf(version string) string {
	var lacks []string
	for _, feature := range features {
		if semver.IsValid(version) && semver.Compare(version, feature.since) < 0 {
			lacks = append(lacks, feature.lack)
		}
	}
	return strings.Join(lacks, "; and ")
}
