package docker

import (
	"net/http"
	"regexp"

	"hpad/internal/replies"
)

// required has the fields of each reply that hpad must not read as zero. Docker and Podman send them all.
// Stats need none, since a zero in them already means that nothing was measured.
var required = []struct {
	path   *regexp.Regexp
	fields replies.Fields
}{
	{regexp.MustCompile(`/containers/json$`), replies.Require("*.Id")},
	{regexp.MustCompile(`/containers/[^/]+/json$`), replies.Require(
		"Id", "State.Status", "State.Health?.Log?.*", "Config.Labels?.*", "HostConfig", "NetworkSettings.Networks?.*")},
	{regexp.MustCompile(`/services$`), replies.Require("*.ID", "*.Version.Index", "*.Spec.Name")},
	{regexp.MustCompile(`/tasks$`), replies.Require("*.ID", "*.DesiredState", "*.Status.State")},
	{regexp.MustCompile(`/volumes$`), replies.Require("Volumes?.*.Name")},
}

func requiredOf(request *http.Request) replies.Fields {
	for _, reply := range required {
		if request.Method == http.MethodGet && reply.path.MatchString(request.URL.Path) {
			return reply.fields
		}
	}
	return nil
}
