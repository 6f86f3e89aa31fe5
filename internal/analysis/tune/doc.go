// Package tune finds the policy with the fewest replica-hours whose shortfall stays within a budget.
//
// It varies a few settings (settings.go) of the user's policy (policy.go), simulates each variant, and scores it on the ordinary days
// of the demand (score.go). The search (search.go) runs twice: on all days for the result, and without the last ones to check it on them (tune.go).
package tune
