package compose

import (
	"cmp"
	"context"

	"hpad/internal/policy/manifest"
	"hpad/targets"
)

// composeTarget combines the interfaces that the target implements, so that a wrapper keeps them all.
type composeTarget interface {
	targets.Target
	targets.Maintainer
	targets.Supervisor
	targets.Watcher
}

// policyWarningTarget warns in each observation that the service's policy was inherited, or that some of
// its values were guessed. It also defers a scale-down that depends on a guess.
type policyWarningTarget struct {
	composeTarget
	hpa manifest.HPA
}

func withPolicyWarnings(target targets.Target, hpa manifest.HPA) targets.Target {
	if full, ok := target.(composeTarget); ok && (hpa.Guesses != nil || hpa.InheritedFrom != "") {
		return policyWarningTarget{full, hpa}
	}
	return target
}

func (t policyWarningTarget) Observe(ctx context.Context) (targets.State, error) {
	state, err := t.composeTarget.Observe(ctx)
	if err != nil {
		return state, err
	}
	if t.hpa.InheritedFrom != "" {
		state.Notes = append(state.Notes, targets.Note{Reason: "InheritedPolicy", Message: t.hpa.Inheritance(), Warning: true})
	}
	guess, holds := t.hpa.GuessAgainstLowering(state.Count)
	if holds {
		state.Unsafe = &targets.Unsafe{Min: 0, Max: state.Count - 1, Why: guess.String()}
	}
	if t.hpa.Guesses != nil {
		state.Notes = append(state.Notes, targets.Note{Reason: "GuessedPolicy", Message: cmp.Or(guess, t.hpa.Guesses[0]).String(), Warning: true})
	}
	return state, nil
}
