package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/targets"
)

// targetDriver needs the registry to have a driver of [AnyOtherKind].
func (r *Registry) targetDriver(kind string) (found Target) {
	for _, d := range All[Target](r) {
		switch d.Kind() {
		case kind:
			return d
		case AnyOtherKind:
			found = d
		}
	}
	return found
}

// BackendOf is the label of a target's errors in the agent's own metrics.
func (r *Registry) BackendOf(target state.Target) string {
	if target == (state.Target{}) {
		return "unresolved"
	}
	return r.targetDriver(target.Kind).Backend()
}

// Resolve works out which workload a policy names. It changes nothing.
func (r *Registry) Resolve(ctx context.Context, hpa manifest.HPA) (state.Target, error) {
	ref := hpa.Spec.ScaleTargetRef
	if !slices.Contains(manifest.ClusterKinds, ref.Kind) {
		return r.targetDriver(ref.Kind).Resolve(ctx, hpa)
	}
	target, err := r.findStandIn(ctx, hpa.Metadata.Namespace, ref.Name)
	if err != nil {
		return state.Target{}, fmt.Errorf("%s: %w", ref, err)
	}
	return target, nil
}

// findStandIn never guesses. While one backend is out of reach, another's workload may only share the name.
func (r *Registry) findStandIn(ctx context.Context, namespace, name string) (state.Target, error) {
	backends := slices.DeleteFunc(All[StandIn](r), func(d StandIn) bool {
		if chosen := r.settings.DefaultTarget.Kind(); chosen != "" {
			return d.Kind() != chosen
		}
		return !d.IsNamed()
	})
	switch len(backends) {
	case 0:
		return state.Target{}, errors.New("say where to look for it, with --default-target nomad or compose, or by setting NOMAD_ADDR or DOCKER_HOST")
	case 1:
		return backends[0].FindStandIn(ctx, namespace, name)
	}

	var found []state.Target
	var answers []string
	absent := 0
	for _, d := range backends {
		target, err := d.FindStandIn(ctx, namespace, name)
		if err == nil {
			found = append(found, target)
			answers = append(answers, fmt.Sprintf("in %s, there is %s", d.Title(), target))
			continue
		}
		if errors.Is(err, targets.ErrNotFound) {
			absent++
		}
		answers = append(answers, fmt.Sprintf("in %s, %v", d.Title(), err))
	}
	if len(found) == 1 && absent == len(backends)-1 {
		return found[0], nil
	}
	return state.Target{}, fmt.Errorf("%s; --default-target chooses one of them", strings.Join(answers, "; "))
}

// Declared returns the requests and limits in a target's own file, and none where its driver cannot tell.
func (r *Registry) Declared(ctx context.Context, target state.Target) (sizing.Declared, error) {
	if d, ok := r.targetDriver(target.Kind).(Declarer); ok {
		return d.Declared(ctx, target)
	}
	return sizing.Declared{}, nil
}
