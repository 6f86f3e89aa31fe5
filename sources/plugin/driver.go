package plugin

import (
	"errors"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/sources"
)

// Driver looks for a plugin when a metric's source is not the name of a block.
func Driver() driver.Driver { return pluginDriver{} }

type pluginDriver struct{}

var _ driver.SourcePlugins = pluginDriver{}

func (pluginDriver) Name() string { return "plugin" }

func (pluginDriver) FindSource(name string, settings config.Config) (driver.Opener, error) {
	program, err := backend.Find(settings.PluginDir, backend.SourcePrefix, name)
	return opener{program}, err
}

type opener struct{ program backend.Program }

func (opener) Check(metric driver.RawMetric) error {
	if selector := metric.Custom().Metric.Selector; selector != nil && len(selector.MatchExpressions) > 0 {
		return errors.New("a plugin is given a selector's matchLabels, and cannot apply its matchExpressions")
	}
	return nil
}

func (o opener) Open(metric driver.RawMetric) (sources.Source, error) {
	if err := o.Check(metric); err != nil {
		return nil, err
	}
	return New(o.program, metric.Policy.Namespace, Identify(metric.Metric)), nil
}
