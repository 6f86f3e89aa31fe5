package compose

import (
	"cmp"
	"context"

	"hpad/internal/policy/manifest"
	"hpad/targets"
)

// composeTarget is all that the target can do.
type composeTarget interface {
	targets.Target
	targets.Maintainer
	targets.Supervisor
	targets.Watcher
}

// caveatTarget adds to each observation what is in doubt about the policy that a Compose file gave the service.
type caveatTarget struct {
	composeTarget
	hpa manifest.HPA
}

func withCaveats(target targets.Target, hpa manifest.HPA) targets.Target {
	if full, ok := target.(composeTarget); ok && (hpa.Guesses != nil || hpa.InheritedFrom != "") {
		return caveatTarget{full, hpa}
	}
	return target
}

func (t caveatTarget) Observe(ctx context.Context) (targets.State, error) {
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
