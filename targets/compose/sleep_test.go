package compose

import (
	"testing"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
)

func TestWhichPoliciesMaySleep(t *testing.T) {
	for name, c := range map[string]struct {
		policy scaler.Policy
		want   bool
	}{
		"a minimum of 0":             {scaler.Policy{}, true},
		"a minimum of 1":             {scaler.Policy{MinReplicas: 1}, false},
		"a schedule that allows 0":   {scaler.Policy{MinReplicas: 1, Schedules: []scaler.Schedule{{MinReplicas: new(0)}}}, true},
		"a schedule with no minimum": {scaler.Policy{MinReplicas: 1, Schedules: []scaler.Schedule{{}}}, false},
	} {
		if got := MaySleep(c.policy); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAPersonsDownIsToldFromAPruneAndFromAnUp(t *testing.T) {
	at := time.Now().Add(-time.Minute)
	removed := backend.Removal{At: at, ReplicaAt: at}
	pruned := backend.Removal{At: at, ReplicaAt: at, BeforePrune: true}
	for name, c := range map[string]struct {
		absence absence
		others  string
		want    bool
	}{
		"a down":                    {absence{removal: removed}, "db:well", true},
		"a prune":                   {absence{removal: pruned}, "db:well", false},
		"an up that left a marker":  {absence{removal: removed, hasMarker: true}, "db:well", false},
		"an up of a file with 0":    {absence{removal: removed, isFileZero: true}, "db:well", false},
		"an up that made a service": {absence{removal: removed}, "db:well cache:first", false},
		"no known removal":          {absence{}, "db:well", false},
	} {
		c.absence.project.containers = containersOf(c.others)
		if got := c.absence.isTakenDown(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
