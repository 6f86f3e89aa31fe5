package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"hpad/targets"
)

// Scale sets the count, if the service is still at the version of the given copy.
func (s *SwarmService) Scale(ctx context.Context, service swarm.Service, count int) error {
	return s.update(ctx, service, count, labelsAfterScale(service, count))
}

// ScaleTemporarily is Scale for a count that is not meant to stay. The same update records
// the count to restore, so that [OwedCount] finds it after a crash.
func (s *SwarmService) ScaleTemporarily(ctx context.Context, service swarm.Service, count, owed int) error {
	labels := labelsAfterScale(service, count)
	labels[owedLabel] = fmt.Sprintf("%d@%s", owed, service.Version)
	return s.update(ctx, service, count, labels)
}

// OwedCount returns the count to restore, if the service's last update came from ScaleTemporarily.
func OwedCount(service swarm.Service) (count int, isOwed bool) {
	label := service.Spec.Labels[owedLabel]
	// Someone else's update carries the label over as it was, and their count stands.
	if service.PreviousSpec == nil || service.PreviousSpec.Labels[owedLabel] == label {
		return 0, false
	}
	digits, _, _ := strings.Cut(label, "@")
	count, err := strconv.Atoi(digits)
	return count, err == nil
}

// update sets a service's count and labels.
//
// An update replaces the whole spec, and restarts every task if their part of it differs. The client's types
// would drop the fields that they do not know, and the engine drops those that are newer than the request's
// API version. So the spec goes back as the text that it came as, at the engine's own version.
func (s *SwarmService) update(ctx context.Context, service swarm.Service, count int, labels map[string]string) error {
	ping, err := s.engine.Client.Ping(ctx)
	if err != nil {
		return err
	}
	resource := path.Join("/services", service.ID)
	if ping.APIVersion != "" { // without one, the engine takes its own
		resource = "/v" + ping.APIVersion + resource
	}
	reply, err := s.call(ctx, http.MethodGet, url.URL{Path: resource}, nil)
	if err != nil {
		return err
	}
	var current struct{ Spec json.RawMessage }
	if err := json.Unmarshal(reply, &current); err != nil {
		return fmt.Errorf("reading the service: %w", err)
	}
	spec, err := setJSONPath(current.Spec, []string{"Mode", "Replicated", "Replicas"}, json.RawMessage(strconv.Itoa(count)))
	if err == nil {
		encoded, _ := json.Marshal(labels) // strings always encode
		spec, err = setJSONPath(spec, []string{"Labels"}, encoded)
	}
	if err != nil {
		return fmt.Errorf("reading the service's spec: %w", err)
	}
	// The engine never shows the registry's credentials, and keeps them when it is sent none.
	query := url.Values{"version": {service.Version.String()}, "registryAuthFrom": {swarm.RegistryAuthFromSpec}}
	_, err = s.call(ctx, http.MethodPost, url.URL{Path: resource + "/update", RawQuery: query.Encode()}, spec)
	return err
}

func labelsAfterScale(service swarm.Service, count int) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, service.Spec.Labels)
	if labels[StackLabel] != "" {
		labels[ScaledLabel] = "true"
	}
	delete(labels, owedLabel)
	delete(labels, ZeroedLabel)
	if count == 0 {
		labels[ZeroedLabel] = service.Version.String()
	}
	return labels
}

// setJSONPath returns a JSON object with a value set at a path. Only the last key of the path may be new.
func setJSONPath(object json.RawMessage, keys []string, value json.RawMessage) (json.RawMessage, error) {
	if len(keys) == 0 {
		return value, nil
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(object, &fields)
	if err != nil || fields == nil {
		return nil, fmt.Errorf("it has no place for %s", strings.Join(keys, "."))
	}
	if fields[keys[0]], err = setJSONPath(fields[keys[0]], keys[1:], value); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// call makes a request about the service over the client's connections, which the client has no method for.
func (s *SwarmService) call(ctx context.Context, method string, address url.URL, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.engine.Client.urlOf(address), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.engine.Client.HTTPClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return reply, err
	}

	var failure struct{ Message string }
	_ = json.Unmarshal(reply, &failure) // a proxy answers in its own way
	switch {
	// The status of a stale version is a plain 500.
	case strings.Contains(failure.Message, "update out of sequence"):
		return nil, fmt.Errorf("service %q: %w", s.Name, targets.ErrConflict)
	case response.StatusCode == http.StatusNotFound && failure.Message != "":
		return nil, s.notFound()
	}
	return nil, errors.New("the engine refused: " + cmp.Or(failure.Message, response.Status))
}
