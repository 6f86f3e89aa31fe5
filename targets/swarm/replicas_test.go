package swarm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
)

func TestWhichTasksAreCountedAndReady(t *testing.T) {
	for _, c := range []struct {
		slots string
		count int
		want  string
	}{
		{"well@a starting@a", 2, "ready pending"},
		{"looping@a delayed@a", 2, "ready pending"},
		{"well@a", 3, "ready pending pending"},
		{"ended@a well@a", 2, "ready failed"},
		{"ended@a well@a", 1, "ready"},
	} {
		var got []string
		for _, replica := range replicas(swarm.Service{}, slotsOf(tasksOf(c.slots)), c.count) {
			if replica.Ready {
				replica.State = "ready"
			}
			got = append(got, string(replica.State))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s, of %d: got %s, want %s", c.slots, c.count, got, c.want)
		}
	}
}

func TestWhereARequestComesFrom(t *testing.T) {
	limit := &swarm.Limit{NanoCPUs: 1e9}
	for resources, want := range map[*swarm.ResourceRequirements]string{
		{Reservations: &swarm.Resources{NanoCPUs: 25e7}, Limits: limit}: "250 [{CPURequest the cpu request is 250m, from the reservation false}]",
		{Limits: &swarm.Limit{NanoCPUs: 5e8}}:                           "500 [{CPURequest the cpu request is 500m, from the limit false}]",
		nil:                                                             "0 [{CPURequest there is no cpu request; a utilization target needs one, from deploy.resources.reservations or --reserve-cpu true}]",
	} {
		spec := swarm.TaskSpec{Resources: resources}
		got := fmt.Sprintf("%d %v", requests("web", spec)["web"][scaler.CPU], requestNotes(spec, []scaler.Resource{scaler.CPU}))
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhichCountsComeFromADeploy(t *testing.T) {
	scaled := specOf("new", 2)
	scaled.Labels = map[string]string{backend.ScaledLabel: "true"}
	for name, c := range map[string]struct {
		service swarm.Service
		want    bool
	}{
		"a new service":            {swarm.Service{}, false},
		"a person's scale":         {swarm.Service{PreviousSpec: new(specOf("new", 2))}, false},
		"a new release":            {updated(swarm.UpdateStateCompleted, 0), true},
		"a rollback":               {updated(swarm.UpdateStateRollbackCompleted, 0), false},
		"a deploy after our scale": {swarm.Service{PreviousSpec: &scaled}, true},
	} {
		got := observe(t, &target{}, c.service, "well@a").Deploy
		if (got != nil) != c.want || (got != nil && *got.Replaced != 2) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
