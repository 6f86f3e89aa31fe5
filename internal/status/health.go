package status

import (
	"cmp"
	"slices"

	"hpad/scaler"
)

// Health says how urgently a policy needs a person.
type Health string

// The healths.
const (
	// Failing means that something is broken, or keeps the policy from scaling.
	Failing Health = "Failing"
	// AtMaximum means that the policy works as it was written, and its metrics want more than it allows.
	AtMaximum Health = "AtMaximum"
	// Starting means that the first sync has not ended.
	Starting Health = "Starting"
	Healthy  Health = "Healthy"
)

var byUrgency = []Health{Failing, AtMaximum, Starting, Healthy}

// notSyncedYet is the reason of the problem that explains why a new policy has no figures.
const notSyncedYet = "NotSyncedYet"

// healthWith returns the health of a policy whose only problem has the given reason.
func (s Summary) healthWith(reason string) Health {
	switch {
	case reason == notSyncedYet:
		return Starting
	case reason == string(scaler.TooManyReplicas):
		return AtMaximum
	case reason == string(scaler.ScaleWithheld) && s.DryRun:
		return Healthy // withholding each scale is what a dry run is for
	}
	return Failing
}

// rankProblems puts the most urgent problem first, and takes the health from it.
func (s *Summary) rankProblems() {
	rank := func(p Problem) int { return slices.Index(byUrgency, s.healthWith(p.Reason)) }
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(rank(a), rank(b)) })
	s.Health = Healthy
	if len(s.Problems) > 0 {
		s.Health = s.healthWith(s.Problems[0].Reason)
	}
}
