package compose

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
)

// webService is serviceOf for the service shop/web, whose last container is then changed by edit.
func webService(words string, edit func(backend.Container)) *service {
	s := serviceOf(&target{}, words)
	s.name = "web"
	for _, c := range s.members {
		c.ID = c.PlainName()
		c.HostConfig = &container.HostConfig{}
		c.Config.Labels[backend.ProjectLabel] = "shop"
		c.Config.Labels[backend.ServiceLabel] = "web"
	}
	for i := range s.members {
		s.members[i].NetworkSettings = &container.NetworkSettings{Networks: map[string]*network.EndpointSettings{}}
	}
	s.all = s.members
	s.template = s.members[len(s.members)-1]
	edit(s.template)
	return s
}

func unedited(backend.Container) {}

func exited(c backend.Container) { c.State.Status = container.StateExited }

func justCreated(c backend.Container) {
	c.State.Status = container.StateCreated
	c.Created = ago(time.Second)
}

func labelled(label, value string) func(backend.Container) {
	return func(c backend.Container) { c.Config.Labels[label] = value }
}

func published(hostPort string) func(backend.Container) {
	return func(c backend.Container) { c.HostConfig.PortBindings = nat.PortMap{"80/tcp": {{HostPort: hostPort}}} }
}

// wantText fails unless got contains want. An empty want asks for an empty got.
func wantText(t *testing.T, name, got, want string) {
	t.Helper()
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestWhichContainersAreCountedAndReady(t *testing.T) {
	for _, c := range []struct {
		words string
		edit  func(backend.Container)
		want  string
	}{
		{"a:well a:well", unedited, "2: ready ready"},
		{"a:well a:starting a:sick", unedited, "3: ready running running"},
		{"a:well a:paused", unedited, "2: ready failed"},
		{"a:well a:well", exited, "2: ready failed"},
		{"a:well a:well", justCreated, "2: ready pending"},
		{"a:well a:well", labelled(backend.NumberLabel, "1"), "1: ready ready"},
		{"a:well", exited, "0: failed"},
	} {
		s := webService(c.words, c.edit)
		states := []string{fmt.Sprint(s.count(), ":")}
		for _, replica := range s.replicas(nil) {
			if replica.Ready {
				replica.State = "ready"
			}
			states = append(states, string(replica.State))
		}
		if got := strings.Join(states, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.words, got, c.want)
		}
	}
}

func TestWhatBlocksAScale(t *testing.T) {
	watcher := &target{engine: &backend.Backend{}, Settings: Settings{RolloutWait: time.Minute}}
	for name, c := range map[string]struct {
		words string
		edit  func(backend.Container)
		want  string
	}{
		"nothing":           {"a:well a:well", unedited, ""},
		"a recreate":        {"a:well a:first", func(c backend.Container) { c.Name = "/0123456789ab_shop-web-1" }, "Compose is recreating shop-web-1"},
		"an old recreate":   {"a:well a:duplicate", unedited, ""},
		"a start to come":   {"a:well a:well", justCreated, "has yet to start it"},
		"a removal":         {"a:well a:well", func(c backend.Container) { c.State.Status = container.StateRemoving }, "someone is removing"},
		"a rollout":         {"a:well b:first", unedited, "as during a rollout"},
		"an old mix":        {"a:well b:well", unedited, ""},
		"a stopped service": {"a:well", exited, "does not start a stopped service"},
		"the label":         {"a:well", labelled(backend.ScaleLabel, "flase"), "forbids scaling"},
	} {
		s := webService(c.words, c.edit)
		wantText(t, name, cmp.Or(s.disabled(), watcher.busy(s)), c.want)
	}
}

func TestWhichSettingsLimitTheCount(t *testing.T) {
	fixedAddress := func(c backend.Container) {
		c.NetworkSettings.Networks["front"] = &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: "10.0.0.5"}}
	}
	for name, c := range map[string]struct {
		words string
		edit  func(backend.Container)
		want  int
	}{
		"any host port":      {"a:well", published(""), 0},
		"a fixed port":       {"a:well", published("8080"), 1},
		"a range of ports":   {"a:well", published("8080-8083"), 4},
		"more that are up":   {"a:well a:well", published("8080"), 2},
		"a container's name": {"a:well", func(c backend.Container) { c.Name = "/front" }, 1},
		"a fixed address":    {"a:well", fixedAddress, 1},
	} {
		if got := cmp.Or(webService(c.words, c.edit).bounds(), &scaler.Bounds{}).Max; got != c.want {
			t.Errorf("%s: got a maximum of %d, want %d", name, got, c.want)
		}
	}
}

func TestWhereARequestComesFrom(t *testing.T) {
	for name, c := range map[string]struct {
		resource  scaler.Resource
		resources container.Resources
		label     string
		amount    scaler.Milli
		note      string
	}{
		"a CPU limit":   {scaler.CPU, container.Resources{NanoCPUs: 5e8}, "", 500, "CPURequest false the cpu request is 500m, from the CPU limit"},
		"a CPU quota":   {scaler.CPU, container.Resources{CPUQuota: 25_000}, "", 250, "from the CPU limit"},
		"a label":       {scaler.CPU, container.Resources{NanoCPUs: 5e8}, "100m", 100, "from the label hpad.requests.cpu"},
		"a reservation": {scaler.Memory, container.Resources{MemoryReservation: 1 << 20, Memory: 2 << 20}, "", 1000 << 20, "MemoryRequest false the memory request is 1Mi, from the memory reservation"},
		"a wrong unit":  {scaler.Memory, container.Resources{Memory: 2 << 20}, "256m", 0, "write 256Mi; fix that, or give the request in the label hpad.requests.memory"},
		"a label of 0":  {scaler.CPU, container.Resources{NanoCPUs: 5e8}, "0", 0, "CPURequest true the cpu request is unknown"},
		"nothing":       {scaler.CPU, container.Resources{}, "", 0, "true there is no cpu request; a utilization target needs one, from deploy.resources.reservations or the label hpad.requests.cpu"},
	} {
		s := webService("a:well", func(template backend.Container) {
			template.HostConfig.Resources = c.resources
			if c.label != "" {
				template.Config.Labels["hpad.requests."+string(c.resource)] = c.label
			}
		})
		requests, notes := s.requests([]scaler.Resource{c.resource})
		if requests[c.resource] != c.amount || len(notes) != 1 {
			t.Fatalf("%s: got %v and %v, want %d and one note", name, requests, notes, c.amount)
		}
		wantText(t, name, fmt.Sprint(notes[0].Reason, " ", notes[0].Warning, " ", notes[0].Message), c.note)
	}
}

func TestWhichCountsComeFromADeploy(t *testing.T) {
	for name, c := range map[string]struct {
		words            string
		fileCount, mixed int
		busy, want       bool
	}{
		"the file's count":     {words: "a:well a:well", fileCount: 2, want: true},
		"another count":        {words: "a:well a:well", fileCount: 1},
		"a busy service":       {words: "a:well a:well", fileCount: 2, busy: true},
		"a mix of releases":    {words: "a:well b:well", fileCount: 2},
		"the end of a rollout": {words: "b:well b:well", fileCount: 2, mixed: 4},
	} {
		s := webService(c.words, unedited)
		detector := deployDetector{fileCount: c.fileCount, version: s.version(), mixed: c.mixed}
		if got := detector.find(t.Context(), s, c.busy) != nil; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
