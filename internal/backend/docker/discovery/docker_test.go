package discovery

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/volume"

	"hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// fakeEngine answers each call with the reply that was set for its path, and with 404 if none was.
type fakeEngine struct {
	*docker.Backend
	mu      sync.Mutex
	replies map[string]any
	calls   map[string]int
}

func startFakeEngine(t *testing.T) *fakeEngine {
	t.Helper()
	e := &fakeEngine{replies: map[string]any{"/_ping": "OK"}, calls: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		defer e.mu.Unlock()
		path := strings.TrimPrefix(r.URL.Path, "/v1.41")
		e.calls[path]++
		w.Header().Set("Api-Version", "1.41")
		w.Header().Set("Content-Type", "application/json")
		if e.replies[path] == nil {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"message": "no such thing"}`)
			return
		}
		_ = json.NewEncoder(w).Encode(e.replies[path])
	}))
	t.Cleanup(server.Close)
	var err error
	if e.Backend, err = docker.New(t.Context(), docker.Config{Host: strings.Replace(server.URL, "http", "tcp", 1)}); err != nil {
		t.Fatal(err)
	}
	return e
}

func (e *fakeEngine) set(path string, reply any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.replies[path] = reply
}

// runWeb makes the engine list one container of shop/web. Its file does not exist if the text is empty.
func (e *fakeEngine) runWeb(t *testing.T, text string, more map[string]string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "compose.yaml")
	if text != "" {
		if err := os.WriteFile(file, []byte("services: {web: {image: shop, "+text+"}}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	labels := map[string]string{
		docker.ProjectLabel: "shop", docker.ServiceLabel: "web", docker.OneOffLabel: "False",
		docker.ConfigFilesLabel: file, docker.WorkingDirLabel: filepath.Dir(file),
	}
	maps.Copy(labels, more)
	e.set("/containers/json", []container.Summary{{ID: "web", ImageID: "shop", State: container.StateRunning, Labels: labels}})
}

func (e *fakeEngine) composeFeed(hasPolicy bool) *composeFeed {
	feed, _ := Compose(e.Backend, nil, func(state.Target) bool { return hasPolicy }).(*composeFeed)
	return feed
}

func gistOf(listing driver.Listing) string {
	switch {
	case listing.Err != nil:
		return "error"
	case listing.Hidden != nil:
		return "hidden"
	case len(listing.Entries) > 0 && listing.Entries[0].Err != nil:
		return "last good policy"
	case len(listing.Entries) > 0:
		return "policy"
	case len(listing.Notes) > 0:
		return "note"
	}
	return "nothing"
}

const leastSpec = "maxReplicas: 2"

func TestASpecLabelCountsOnlyIfTheOwnerSetIt(t *testing.T) {
	labelled := map[string]string{manifest.SpecLabel: leastSpec}
	for name, c := range map[string]struct {
		// image is nil if it is gone.
		image      map[string]string
		file, want string
	}{
		"the owner's alone":             {map[string]string{}, "", "policy"},
		"the owner's over the image's":  {map[string]string{manifest.SpecLabel: "maxReplicas: 9"}, "", "policy"},
		"the image's":                   {labelled, "init: true", "note"},
		"the image's, with no files":    {labelled, "", "note"},
		"the same in both":              {labelled, "labels: ['hpad.spec=" + leastSpec + "']", "policy"},
		"another in the file":           {labelled, "labels: {hpad.spec: 'maxReplicas: 3'}", "note"},
		"no image, and one in the file": {nil, "labels: {hpad.spec: 'maxReplicas: ${MOST}'}", "policy"},
		"no image, and none in it":      {nil, "init: true", "note"},
		"no image and no files":         {nil, "", "last good policy"},
	} {
		e := startFakeEngine(t)
		e.runWeb(t, c.file, labelled)
		if c.image != nil {
			e.set("/images/shop/json", struct{ Config container.Config }{container.Config{Labels: c.image}})
		}
		feed := e.composeFeed(false)
		for range 2 {
			if listing := feed.list(t.Context()); gistOf(listing) != c.want {
				t.Errorf("%s: got %+v, want %s", name, listing, c.want)
			}
		}
		e.mu.Lock()
		if inspects := e.calls["/images/shop/json"]; inspects != 1 {
			t.Errorf("%s: the image was inspected %d times", name, inspects)
		}
		e.mu.Unlock()
	}
}

func TestAnImageNamesNoEnvFile(t *testing.T) {
	e := startFakeEngine(t)
	labels := map[string]string{docker.EnvFilesLabel: filepath.Join(t.TempDir(), "missing")}
	e.set("/images/shop/json", struct{ Config container.Config }{container.Config{Labels: labels}})
	e.runWeb(t, "x-hpa: {"+leastSpec+"}", labels)
	if listing := e.composeFeed(false).list(t.Context()); gistOf(listing) != "policy" || !strings.Contains(fmt.Sprint(listing.Notes), docker.EnvFilesLabel) {
		t.Errorf("got %+v, want the policy and a note", listing)
	}
}

func TestUnreadableFilesAreAProblemWhereAPolicyIsMissing(t *testing.T) {
	e := startFakeEngine(t)
	expect := func(when string, feed *composeFeed, want string) {
		t.Helper()
		if listing := feed.list(t.Context()); gistOf(listing) != want {
			t.Errorf("%s: got %+v, want %s", when, listing, want)
		}
	}
	stored := []state.Target{{Kind: manifest.ComposeService, Name: "shop/web"}}
	e.runWeb(t, "", nil)
	beside := e.composeFeed(true)
	beside.Remind(stored)
	expect("beside a policy file", beside, "note")

	feed := e.composeFeed(false)
	expect("with no past", feed, "note")
	feed.Remind(stored)
	expect("with a stored policy", feed, "hidden")
	e.runWeb(t, "x-hpa: {"+leastSpec+"}", nil)
	expect("once they are read", feed, "policy")
	e.runWeb(t, "", nil)
	expect("after a deploy from a folder that cannot be read", feed, "last good policy")
	e.runWeb(t, "init: true", nil)
	expect("once the policy is gone", feed, "nothing")
}

func TestOnlyASwarmThatWasLeftLosesItsPolicies(t *testing.T) {
	manager := swarm.Info{NodeID: "n", LocalNodeState: swarm.LocalNodeStateActive, ControlAvailable: true}
	worker := swarm.Info{NodeID: "n", LocalNodeState: swarm.LocalNodeStateActive}
	for name, c := range map[string]struct {
		node swarm.Info
		want string
	}{
		"in error":       {swarm.Info{LocalNodeState: swarm.LocalNodeStateError}, "error error"},
		"pending":        {swarm.Info{NodeID: "n", LocalNodeState: swarm.LocalNodeStatePending}, "error error"},
		"locked":         {swarm.Info{LocalNodeState: swarm.LocalNodeStateLocked}, "error error"},
		"without quorum": {manager, "error error"},
		"demoted":        {worker, "error error"},
		"left":           {swarm.Info{LocalNodeState: swarm.LocalNodeStateInactive}, "error nothing"},
	} {
		e := startFakeEngine(t)
		feed, _ := Swarm(e.Backend, nil).(*swarmFeed)
		list := func() string {
			feed.confirmed = time.Time{}
			return gistOf(feed.list(t.Context()))
		}
		e.set("/info", system.Info{Swarm: manager})
		e.set("/services", []swarm.Service{{
			ID: "web", Meta: swarm.Meta{Version: swarm.Version{Index: 1}},
			Spec: swarm.ServiceSpec{Annotations: swarm.Annotations{Name: "web", Labels: map[string]string{manifest.SpecLabel: leastSpec}}},
		}})
		before := list()
		e.set("/info", system.Info{Swarm: c.node})
		e.set("/services", nil)
		if got := before + " " + list() + " " + list(); got != "policy "+c.want {
			t.Errorf("%s: got %s, want policy %s", name, got, c.want)
		}
	}

	e := startFakeEngine(t)
	e.set("/info", system.Info{Swarm: worker})
	feed, _ := Swarm(e.Backend, nil).(*swarmFeed)
	before := gistOf(feed.list(t.Context()))
	feed.Remind([]state.Target{{Kind: manifest.SwarmService, Name: "web"}})
	if after := gistOf(feed.list(t.Context())); before != "note" || after != "error" {
		t.Errorf("a worker gave %s, and %s once a stored policy was known", before, after)
	}
}

func TestAServiceWithNoContainerKeepsItsPolicy(t *testing.T) {
	e := startFakeEngine(t)
	const policy = "x-hpa: {" + leastSpec + "}"
	e.runWeb(t, "profiles: [day]}, worker: {"+policy+"}, mail: {profiles: [day], "+policy+"}, tool: {profiles: [night], "+policy, nil)
	feed := e.composeFeed(false)
	found := func() (names []string) {
		for _, entry := range feed.list(t.Context()).Entries {
			names = append(names, entry.HPA.Metadata.Name)
		}
		return names
	}
	if got := fmt.Sprint(found()); got != "[mail worker]" {
		t.Errorf("got %s, want no policy of a profile that is not running", got)
	}
	feed.Remind([]state.Target{{Kind: manifest.ComposeService, Name: "shop/tool"}})
	if got := fmt.Sprint(found()); got != "[mail tool worker]" {
		t.Errorf("got %s, want the policy that an earlier agent ran too", got)
	}
}

func TestAPolicyInFilesThatCannotBeMergedIsAProblem(t *testing.T) {
	e := startFakeEngine(t)
	e.runWeb(t, "extends: {file: $BASE, service: base}, x-hpa: {"+leastSpec+"}", nil)
	e.set("/containers/web/json", container.InspectResponse{
		ContainerJSONBase: &container.ContainerJSONBase{State: &container.State{}, HostConfig: &container.HostConfig{}},
		Config:            &container.Config{Labels: map[string]string{}}, NetworkSettings: &container.NetworkSettings{},
	})
	if entries := e.composeFeed(false).list(t.Context()).Entries; len(entries) != 1 || !strings.Contains(fmt.Sprint(entries[0].Err), "${BASE}") {
		t.Errorf("got %+v, want an error that names the variable", entries)
	}
}

func TestAProjectWithNoContainerKeepsTheSleepersPolicy(t *testing.T) {
	e := startFakeEngine(t)
	labels := map[string]string{docker.ProjectLabel: "shop", docker.ServiceLabel: "worker", manifest.SpecLabel: leastSpec}
	blueprint, _ := json.Marshal(map[string]any{"Container": container.InspectResponse{Config: &container.Config{Labels: labels}}})
	e.set("/containers/json", []container.Summary{})
	e.set("/volumes", volume.ListResponse{Volumes: []*volume.Volume{{Labels: map[string]string{docker.SavedTemplateLabel: string(blueprint)}}}})
	if listing := e.composeFeed(false).list(t.Context()); gistOf(listing) != "policy" {
		t.Errorf("got %+v, want the policy", listing)
	}
}

func TestAPolicyInAnOverrideThatTheDeployLackedIsPointedOut(t *testing.T) {
	e := startFakeEngine(t)
	dir := t.TempDir()
	main, override := filepath.Join(dir, "compose.yaml"), filepath.Join(dir, "compose.override.yaml")
	write := func(path, service string) {
		if err := os.WriteFile(path, []byte("services: {web: {"+service+"}}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(main, "image: shop")
	e.runWeb(t, "", map[string]string{docker.ConfigFilesLabel: main})
	feed := e.composeFeed(false)
	if listing := feed.list(t.Context()); gistOf(listing) != "nothing" {
		t.Errorf("with no override, got %+v", listing)
	}
	write(override, "x-hpa: {"+leastSpec+"}")
	if listing := feed.list(t.Context()); gistOf(listing) != "note" || !strings.Contains(listing.Notes[0], "--force-recreate web") {
		t.Errorf("got %+v, want a note that says what to run", listing)
	}
	e.runWeb(t, "", map[string]string{docker.ConfigFilesLabel: main + "," + override})
	if listing := feed.list(t.Context()); gistOf(listing) != "policy" || len(listing.Notes) > 0 {
		t.Errorf("after a deploy with the override, got %+v", listing)
	}
}
