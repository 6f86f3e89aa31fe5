package status

import (
	"slices"
	"testing"
	"time"

	"hpad/scaler"
	"hpad/targets"
)

func TestASummaryRanksFailuresAboveTheMaximum(t *testing.T) {
	atMaximum := Condition{Status: "True", Reason: scaler.TooManyReplicas}
	withheld := Condition{Status: "False", Reason: scaler.ScaleWithheld}
	paused := Condition{Status: "False", Reason: scaler.ScalingPaused}
	now := time.Unix(1000, 0)
	deferred := Condition{Status: "False", Reason: scaler.ScaleDeferred, LastTransitionTime: now.Add(-119 * time.Second)}
	stuck := Condition{Status: "False", Reason: scaler.ScaleDeferred, LastTransitionTime: now.Add(-2 * time.Minute)}
	synced := Details{LastSyncTime: now, WantedReplicas: new(9), MaxReplicas: 4}
	dryRun := synced
	dryRun.DryRun = true
	crashing := synced
	crashing.Notes = []targets.Note{{Reason: "BackOff", Warning: true}}

	for name, c := range map[string]struct {
		details    Details
		conditions []Condition
		health     Health
		reasons    []string
	}{
		"paused":                   {synced, []Condition{paused}, Healthy, nil},
		"new":                      {Details{}, nil, Starting, []string{"NotSyncedYet"}},
		"at the maximum":           {synced, []Condition{atMaximum}, AtMaximum, []string{"TooManyReplicas"}},
		"crashing at the maximum":  {crashing, []Condition{atMaximum}, Failing, []string{"BackOff", "TooManyReplicas"}},
		"withheld":                 {synced, []Condition{withheld}, Failing, []string{"ScaleWithheld"}},
		"a deploy":                 {synced, []Condition{deferred}, Waiting, []string{"ScaleDeferred"}},
		"a deploy that crashes":    {crashing, []Condition{deferred}, Failing, []string{"BackOff", "ScaleDeferred"}},
		"a deploy that is stuck":   {synced, []Condition{stuck}, Failing, []string{"ScaleDeferred"}},
		"a dry run":                {dryRun, []Condition{withheld}, Healthy, []string{"ScaleWithheld"}},
		"a dry run at the maximum": {dryRun, []Condition{withheld, atMaximum}, AtMaximum, []string{"TooManyReplicas", "ScaleWithheld"}},
	} {
		summary := Object{Status: Status{Conditions: c.conditions, Hpad: c.details}}.Summary()
		var reasons []string
		for _, problem := range summary.Problems {
			reasons = append(reasons, problem.Reason)
		}
		if summary.Health != c.health || !slices.Equal(reasons, c.reasons) {
			t.Errorf("%s: got %s with %q, want %s with %q", name, summary.Health, reasons, c.health, c.reasons)
		}
	}
}
