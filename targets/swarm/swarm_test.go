package swarm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

var now = time.Date(2026, 3, 12, 12, 0, 0, 0, time.UTC)

func specOf(image string, count uint64) swarm.ServiceSpec {
	return swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: "web"},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image}},
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: &count}},
	}
}

// tasksOf takes one word for each slot: the state of its task, and after an @ its node. All run the image "new".
func tasksOf(slots string) (tasks []backend.Task) {
	for i, word := range strings.Fields(slots) {
		kind, node, _ := strings.Cut(word, "@")
		add := func(desired, state swarm.TaskState, created, changed time.Duration) {
			task := swarm.Task{ID: fmt.Sprint(len(tasks)), Slot: i + 1, NodeID: node, DesiredState: desired, Spec: specOf("new", 0).TaskTemplate}
			task.CreatedAt = now.Add(-created)
			task.Status = swarm.TaskStatus{State: state, Timestamp: now.Add(-changed)}
			tasks = append(tasks, backend.Task{Task: task})
		}
		crashedBefore := func() { add(swarm.TaskStateShutdown, swarm.TaskStateFailed, 30*time.Second, 20*time.Second) }
		switch kind {
		case "well":
			add(swarm.TaskStateRunning, swarm.TaskStateRunning, time.Hour, time.Hour)
		case "old":
			add(swarm.TaskStateRunning, swarm.TaskStateRunning, 24*time.Hour, 24*time.Hour)
			tasks[len(tasks)-1].Spec = specOf("old", 0).TaskTemplate
		case "young":
			add(swarm.TaskStateRunning, swarm.TaskStateRunning, 6*time.Second, 6*time.Second)
		case "starting":
			add(swarm.TaskStateRunning, swarm.TaskStateStarting, time.Minute, time.Minute)
		case "ended":
			crashedBefore()
		case "delayed":
			crashedBefore()
			add(swarm.TaskStateReady, swarm.TaskStateReady, time.Second, time.Second)
		case "restarting":
			crashedBefore()
			add(swarm.TaskStateRunning, swarm.TaskStateStarting, 20*time.Second, time.Second)
		case "looping":
			crashedBefore()
			add(swarm.TaskStateRunning, swarm.TaskStateRunning, 20*time.Second, 15*time.Second)
		case "overloaded":
			add(swarm.TaskStateShutdown, swarm.TaskStateFailed, time.Hour, time.Second)
			add(swarm.TaskStateReady, swarm.TaskStateReady, time.Second, time.Second)
		default:
			panic(kind)
		}
	}
	return tasks
}

func observe(t *testing.T, target *target, service swarm.Service, slots string) targets.State {
	t.Helper()
	service.Spec = specOf("new", uint64(len(strings.Fields(slots))))
	state, err := target.stateOf(service, tasksOf(slots), now)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestUnsafeCounts(t *testing.T) {
	for slots, want := range map[string]string{
		"well@a well@a well@b":                              "none",
		"starting@a well@a":                                 "none",
		"starting well@a well@a":                            "none",
		"delayed@a well@a":                                  "none",
		"well@a looping@a":                                  "none",
		"looping@a looping@a":                               "none",
		"starting@b well@a":                                 "none",
		"looping@a well@a":                                  "1-1",
		"restarting@a well@a":                               "1-1",
		"looping@b well@a":                                  "1-1",
		"well@a well@a starting@b":                          "2-2",
		"well@a well@a well@a ended@b":                      "2-3",
		"well@a looping@a well@a well@a starting":           "2-3",
		"well@a well@b well@c well@d well@e well@f ended@g": "1-6",
	} {
		got := "none"
		if unsafe := observe(t, &target{}, swarm.Service{}, slots).Unsafe; unsafe != nil {
			got = fmt.Sprint(unsafe.Min, "-", unsafe.Max)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", slots, got, want)
		}
	}
}

func updated(state swarm.UpdateState, ago time.Duration) swarm.Service {
	service := swarm.Service{PreviousSpec: new(specOf("old", 2))}
	service.UpdateStatus = &swarm.UpdateStatus{State: state, StartedAt: new(now.Add(-2 * time.Hour)), CompletedAt: new(now.Add(-ago))}
	return service
}

func TestAReleaseThatFailedHoldsTheCount(t *testing.T) {
	completed, paused := updated(swarm.UpdateStateCompleted, time.Minute), updated(swarm.UpdateStatePaused, time.Minute)
	scaledSince := swarm.Service{PreviousSpec: new(specOf("new", 1))}
	for name, c := range map[string]struct {
		service     swarm.Service
		slots, want string
	}{
		"a good release":                 {completed, "well@a delayed@a", ""},
		"an overloaded one":              {completed, "overloaded@a delayed@a", ""},
		"a first start":                  {swarm.Service{}, "starting@a", ""},
		"one that is just out":           {updated(swarm.UpdateStateCompleted, time.Second), "young@a", "has yet to run for 10s"},
		"one that went on after failure": {completed, "looping@a delayed@a", "docker service rollback web"},
		"one whose status was cleared":   {scaledSince, "old@a looping@a", "or the release before it"},
		"a pause with no old task":       {paused, "looping@a", "an update that failed"},
		"a pause with an old task":       {paused, "well@a old@a", "an update that failed"},
		"a pause that is history":        {paused, "well@a", ""},
		"a paused rollback":              {updated(swarm.UpdateStateRollbackPaused, time.Minute), "delayed@a", "or the release before it"},
	} {
		if got := observe(t, &target{}, c.service, c.slots).Busy; (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFailedReleaseShrinksOnlyIfItIsTheOnlyOne(t *testing.T) {
	alone := observe(t, &target{}, swarm.Service{}, "looping@a delayed@a")
	beside := observe(t, &target{}, swarm.Service{}, "looping@a old@a")
	after := observe(t, &target{}, updated(swarm.UpdateStateCompleted, time.Minute), "looping@a delayed@a")
	if !alone.MayShrink || beside.MayShrink || after.MayShrink {
		t.Errorf("got %t alone, %t beside another and %t after one", alone.MayShrink, beside.MayShrink, after.MayShrink)
	}
}

func TestAReleaseStaysProvenOnceItsTaskIsGone(t *testing.T) {
	watcher := &target{}
	observe(t, watcher, swarm.Service{}, "well@a")
	if busy := observe(t, watcher, swarm.Service{}, "looping@a").Busy; busy != "" {
		t.Errorf("it is busy: %s", busy)
	}
}

func TestZeroOrigin(t *testing.T) {
	labelled := func(image string, count uint64, labels ...string) *swarm.ServiceSpec {
		spec := specOf(image, count)
		spec.Labels = map[string]string{backend.StackLabel: "shop"}
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			spec.Labels[key] = value
		}
		return &spec
	}
	const zeroed, scaled = backend.ZeroedLabel + "=7", backend.ScaledLabel + "=true"
	for name, c := range map[string]struct {
		previous, present *swarm.ServiceSpec
		want              scaler.ZeroOrigin
	}{
		"created so":                {nil, labelled("a", 0), scaler.ZeroByDeploy},
		"our scale":                 {labelled("a", 1), labelled("a", 0, zeroed), scaler.ZeroByAutoscaler},
		"a person's":                {labelled("a", 1), labelled("a", 0), ""},
		"a person's after ours":     {labelled("a", 1, zeroed, scaled), labelled("a", 0, zeroed, scaled), ""},
		"an update of a person's":   {labelled("a", 0), labelled("b", 0), ""},
		"a deploy after our scale":  {labelled("a", 3, scaled), labelled("a", 0), scaler.ZeroByDeploy},
		"a deploy of a new release": {labelled("a", 1), labelled("b", 0), scaler.ZeroByDeploy},
		"a deploy of a new image":   {labelled("a", 0), labelled("b", 0, backend.StackImageLabel+"=b"), scaler.ZeroByDeploy},
	} {
		if got := zeroOrigin(swarm.Service{Spec: *c.present, PreviousSpec: c.previous}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	undone := updated(swarm.UpdateStateRollbackCompleted, 0)
	undone.Spec = *labelled("old", 0, zeroed)
	if got := zeroOrigin(undone); got != "" {
		t.Errorf("a person's rollback of our scale from 0: got %q", got)
	}
}
