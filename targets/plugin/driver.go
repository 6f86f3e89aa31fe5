package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/sources"
	"hpad/targets"
)

// Driver takes every kind that no other driver has, and looks for a plugin of that name.
func Driver() driver.Driver { return new(pluginDriver) }

type pluginDriver struct{ settings config.Config }

var (
	_ driver.Target           = (*pluginDriver)(nil)
	_ driver.ReferenceChecker = (*pluginDriver)(nil)
)

func (*pluginDriver) Name() string      { return "plugin" }
func (*pluginDriver) Kind() string      { return driver.AnyOtherKind }
func (d *pluginDriver) Backend() string { return d.Name() }

func (d *pluginDriver) Start(_ context.Context, env driver.Env) { d.settings = env.Settings }

func (d *pluginDriver) Address() string {
	dir, _ := filepath.Abs(cmp.Or(d.settings.PluginDir, "/")) // that fails only if the working directory is gone
	return dir
}

func (*pluginDriver) CheckReference(ref manifest.Reference, settings config.Config) error {
	if _, err := backend.Find(settings.PluginDir, backend.TargetPrefix, ref.Kind); err != nil {
		return fmt.Errorf("no driver scales the kind %q: hpad's own are %s, and %w", ref.Kind, strings.Join(manifest.OwnKinds, ", "), err)
	}
	return nil
}

func (d *pluginDriver) Resolve(_ context.Context, hpa manifest.HPA) (state.Target, error) {
	ref := hpa.Spec.ScaleTargetRef
	// Kinds that differ only in case have one plugin, and so one target.
	return state.Target{Kind: strings.ToLower(ref.Kind), Namespace: hpa.Key().Namespace, Name: ref.Name}, d.CheckReference(ref, d.settings)
}

func (d *pluginDriver) Open(_ context.Context, request driver.OpenRequest) (targets.Target, sources.Source, error) {
	program, err := backend.Find(d.settings.PluginDir, backend.TargetPrefix, request.Target.Kind)
	if err != nil {
		return nil, nil, err
	}
	usage := driver.Unavailable(errors.New("a plugin's target has no CPU or memory figures: use a Pods or External metric"))
	return New(program, request.Target.Namespace, request.Target.Name, request.Past.Count), usage, nil
}
