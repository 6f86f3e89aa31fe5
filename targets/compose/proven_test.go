package compose

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
)

func ago(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339Nano) }

// failingChecks is the health of a container whose last checks, 30 s apart, have all failed.
func failingChecks(streak int) *container.Health {
	health := &container.Health{Status: container.Unhealthy, FailingStreak: streak}
	for i := 4; i >= 0; i-- {
		health.Log = append(health.Log, &container.HealthcheckResult{Start: time.Now().Add(time.Duration(-30*i) * time.Second), ExitCode: 1})
	}
	return health
}

// containersOf takes one word for each container, from the oldest: its release, a colon, and how it does.
func containersOf(words string) (containers []backend.Container) {
	for i, word := range strings.Fields(words) {
		image, kind, _ := strings.Cut(word, ":")
		age := time.Hour - time.Duration(i)*time.Second
		var c backend.Container
		c.ContainerJSONBase = &container.ContainerJSONBase{
			Name: fmt.Sprint("/shop-web-", i+1), Image: image, Created: ago(age),
			State: &container.State{Status: container.StateRunning, StartedAt: ago(age)},
		}
		c.Config = &container.Config{Labels: map[string]string{backend.NumberLabel: strconv.Itoa(i + 1)}}
		switch kind {
		case "well":
		case "deployed":
			c.Config.Labels[backend.ReplaceLabel] = "web-1"
			fallthrough
		case "first":
			c.Created, c.State.StartedAt = ago(time.Second), ago(time.Second)
		case "starting":
			c.State.Health = &container.Health{Status: container.Starting}
		case "cloned":
			c.Config.Labels[provenLabel] = image
			fallthrough
		case "sick":
			c.State.Health = failingChecks(120)
		case "overloaded":
			c.State.Health = failingChecks(20)
		case "quitting":
			c.FinishedLastRun, c.RestartCount, c.State.StartedAt = true, 1000, ago(time.Second)
		case "recycling":
			c.FinishedLastRun = true
			fallthrough
		case "looping":
			c.RestartCount, c.State.StartedAt = 100, ago(20*time.Second)
		case "crashed":
			c.RestartCount, c.State.StartedAt = 1, ago(time.Second)
		case "paused":
			c.State.Status = container.StatePaused
		case "duplicate":
			c.Name = "/0123456789ab_shop-web-0"
			c.Config.Labels[backend.NumberLabel] = "0"
		default:
			panic(kind)
		}
		containers = append(containers, c)
	}
	return containers
}

func serviceOf(t *target, words string) *service {
	s := &service{members: containersOf(words)}
	t.proven = t.findProven(s.members)
	s.proven = t.proven
	s.template = s.bestTemplate()
	return s
}

func TestOnlyAProvenReleaseIsCloned(t *testing.T) {
	for words, want := range map[string]string{
		"a:well":              "clones a",
		"a:first":             "clones a",
		"a:overloaded":        "clones a",
		"a:crashed":           "clones a",
		"a:recycling":         "clones a",
		"a:quitting":          "has never run well",
		"a:sick a:cloned":     "clones a",
		"a:well b:well":       "clones b",
		"a:well b:sick":       "clones a",
		"a:well b:starting":   "clones a",
		"a:well b:looping":    "clones a",
		"a:well b:first":      "until it has run for 10s",
		"a:well b:overloaded": "clones a",
		"a:overloaded b:sick": "clones a",
		"a:deployed":          "until it has run for 10s",
		"a:starting":          "until it has passed its health check",
		"a:sick":              "has never run well",
		"a:looping":           "has never run well",
		"a:paused b:sick":     "has never run well",
	} {
		s := serviceOf(&target{}, words)
		got := s.whyUnproven()
		if got == "" {
			got = "clones " + s.template.Image
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}

func TestAReleaseStaysProvenOnceItsContainersFail(t *testing.T) {
	watcher := &target{}
	serviceOf(watcher, "a:well")
	if why := serviceOf(watcher, "a:looping").whyUnproven(); why != "" {
		t.Error(why)
	}
	if serviceOf(watcher, "b:looping").whyUnproven() == "" {
		t.Error("another release counts as proven too")
	}
}

func TestTheMostUsefulContainersStay(t *testing.T) {
	for words, want := range map[string]string{
		"a:paused a:looping a:starting a:well": "[4 3 2 1]",
		"a:crashed a:well":                     "[2 1]",
		"a:well b:well":                        "[2 1]",
		"a:well b:looping":                     "[1 2]",
		"a:overloaded b:starting":              "[1 2]",
		"a:well a:duplicate":                   "[1 0]",
	} {
		var numbers []int
		for _, c := range serviceOf(&target{}, words).keepOrder() {
			numbers = append(numbers, c.Number())
		}
		if got := fmt.Sprint(numbers); got != want {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}
