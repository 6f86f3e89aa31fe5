package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"hpad/internal/backend/docker"
	"hpad/internal/backend/nomad"
	"hpad/internal/backend/process"
	"hpad/internal/backend/prometheus"
	"hpad/internal/config"
	"hpad/internal/manifest"
	"hpad/internal/tree"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/sources"
	dockersource "hpad/sources/docker"
	nomadsource "hpad/sources/nomad"
	processsource "hpad/sources/process"
	prometheussource "hpad/sources/prometheus"
	"hpad/targets"
	composetarget "hpad/targets/compose"
	nomadtarget "hpad/targets/nomad"
	processtarget "hpad/targets/process"
)

// drivers joins each kind of target to its backend and its source of CPU and memory.
// A backend is built when a policy first needs it, so no other is ever contacted.
type drivers struct {
	nomad      func() (*nomad.Backend, error)
	docker     func() (*docker.Backend, error)
	usedDocker atomic.Pointer[docker.Backend]
	processes  *process.Backend
	servers    map[string]*prometheus.Server
}

func newDrivers(life context.Context, settings config.Config) (*drivers, error) {
	d := &drivers{
		nomad:     sync.OnceValues(func() (*nomad.Backend, error) { return nomad.New(life, settings.Nomad) }),
		processes: process.New(life, settings.Process, os.Stdout),
		servers:   map[string]*prometheus.Server{},
	}
	d.docker = sync.OnceValues(func() (*docker.Backend, error) {
		engine, err := docker.New(life, settings.Docker)
		d.usedDocker.Store(engine)
		return engine, err
	})
	for name, block := range settings.Prometheus {
		server, err := prometheus.New(block)
		if err != nil {
			return nil, fmt.Errorf("prometheus %q: %w", name, err)
		}
		d.servers[name] = server
	}
	return d, nil
}

// wait returns once every replica that we began to stop has stopped.
func (d *drivers) wait() {
	d.processes.Wait()
	if engine := d.usedDocker.Load(); engine != nil {
		engine.Wait()
	}
}

func (d *drivers) Resolve(ctx context.Context, hpa manifest.HPA) (workload.ID, error) {
	switch ref := hpa.Spec.ScaleTargetRef; ref.Kind {
	case manifest.NomadGroup:
		return d.resolveGroup(ctx, hpa.Metadata.Namespace, ref.Name)
	case manifest.ComposeService, manifest.Process:
		return workload.ID{Kind: ref.Kind, Name: ref.Name}, nil
	default:
		return workload.ID{}, fmt.Errorf("no driver scales the kind %q; %s", ref.Kind, tree.Suggest(ref.Kind, manifest.OwnKinds))
	}
}

func (d *drivers) resolveGroup(ctx context.Context, namespace, name string) (workload.ID, error) {
	cluster, err := d.nomad()
	if err != nil {
		return workload.ID{}, err
	}
	id := workload.ID{Kind: manifest.NomadGroup, Namespace: cmp.Or(namespace, cluster.DefaultNamespace()), Name: name}
	if _, group := manifest.SplitName(name); group != "" {
		return id, nil
	}
	job, err := cluster.Spec(ctx, nomad.JobID{Namespace: id.Namespace, Name: name})
	if err != nil {
		return workload.ID{}, err
	}
	if len(job.Groups) != 1 {
		return workload.ID{}, fmt.Errorf("job %q has the groups %q: name one, as NomadGroup %s/GROUP", name, job.GroupNames(), name)
	}
	id.Name += "/" + job.Groups[0].Name
	return id, nil
}

func (d *drivers) Open(life context.Context, id workload.ID, hpa manifest.HPA, listener workload.Listener) (workload.Workload, error) {
	target, usage, err := d.openTarget(life, id, hpa, listener)
	if err != nil {
		return workload.Workload{}, err
	}
	open := workload.Workload{Target: target}
	for _, metric := range hpa.Spec.Metrics {
		source := usage
		if custom := metric.Custom(); custom != nil {
			if source, err = d.customSource(custom.Metric); err != nil {
				source = failingSource{err}
			}
		}
		open.Sources = append(open.Sources, source)
	}
	return open, nil
}

func (d *drivers) openTarget(life context.Context, id workload.ID, hpa manifest.HPA, listener workload.Listener) (targets.Target, sources.Source, error) {
	parent, child := manifest.SplitName(id.Name)
	switch id.Kind {
	case manifest.NomadGroup:
		cluster, err := d.nomad()
		if err != nil {
			return nil, nil, err
		}
		job := cluster.Track(life, nomad.JobID{Namespace: id.Namespace, Name: parent}, listener.Wake)
		return nomadtarget.New(job, child), nomadsource.New(life, job), nil
	case manifest.ComposeService:
		engine, err := d.docker()
		if err != nil {
			return nil, nil, err
		}
		service := docker.ServiceID{Project: parent, Service: child}
		return composetarget.New(engine, service, listener), dockersource.New(life, engine, service), nil
	default:
		pool, err := d.processes.Pool(id.Name)
		if err != nil {
			return nil, nil, err
		}
		return processtarget.New(pool, max(1, *hpa.Spec.MinReplicas), listener), processsource.New(life, pool), nil
	}
}

func (d *drivers) customSource(metric manifest.Identifier) (sources.Source, error) {
	names := slices.Sorted(maps.Keys(d.servers))
	name := cmp.Or(metric.Source, config.DefaultSource)
	if metric.Source == "" && len(names) == 1 {
		name = names[0]
	}
	switch {
	case len(names) == 0:
		return nil, errors.New("no Prometheus server is configured: start the agent with --prometheus URL")
	case d.servers[name] == nil:
		return nil, fmt.Errorf("the agent's config has no Prometheus server %q: set the metric's source to one of %q", name, names)
	case metric.Query == "":
		return nil, errors.New("the metric has no query")
	}
	return prometheussource.New(d.servers[name], metric), nil
}

// failingSource stands in for one that is not configured, so that the policy's other metrics still scale up.
type failingSource struct{ err error }

func (f failingSource) Read(context.Context, sources.Request) (scaler.Reading, error) {
	return scaler.Reading{}, f.err
}
