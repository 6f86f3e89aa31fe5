package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/backend/docker"
	"hpad/internal/backend/docker/discovery"
	dockersource "hpad/internal/backend/docker/stats"
	"hpad/internal/backend/nomad"
	nomadsource "hpad/internal/backend/nomad/stats"
	"hpad/internal/backend/plugin"
	"hpad/internal/backend/process"
	processsource "hpad/internal/backend/process/stats"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/metric/adapter"
	"hpad/internal/metric/headroom"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/sources"
	redis "hpad/sources/redis/client"
	"hpad/targets"
	composetarget "hpad/targets/compose"
	nomadtarget "hpad/targets/nomad"
	plugintarget "hpad/targets/plugin"
	processtarget "hpad/targets/process"
	swarmtarget "hpad/targets/swarm"
)

// drivers joins each kind of target to its backend and its source of CPU and memory.
// A backend is built when a policy first needs it, so no other is ever contacted.
type drivers struct {
	nomad      func() (*nomad.Backend, error)
	docker     func() (*docker.Backend, error)
	usedDocker atomic.Pointer[docker.Backend]
	processes  *process.Backend
	servers    servers
	redis      map[string]*redis.Server
	guard      headroom.Guard
	settings   config.Config
	// opened has, as keys, the IDs of the workloads that a policy has run on.
	opened sync.Map
}

func newDrivers(life context.Context, settings config.Config, rules []*adapter.Rule, log hclog.Logger) (*drivers, error) {
	d := &drivers{processes: process.New(life, settings.Process, os.Stdout), settings: settings}
	d.guard.Reserve = settings.MemoryReserve
	d.nomad = sync.OnceValues(func() (*nomad.Backend, error) {
		cluster, err := nomad.New(life, settings.Nomad)
		if err == nil {
			go reportAge(life, cluster, log)
		}
		return cluster, err
	})
	d.docker = sync.OnceValues(func() (*docker.Backend, error) {
		engine, err := docker.New(life, settings.Docker)
		if err == nil {
			go reportSearch(life, engine, log)
		}
		d.usedDocker.Store(engine)
		return engine, err
	})
	d.redis = map[string]*redis.Server{}
	for name, block := range settings.Redis {
		d.redis[name] = redis.New(life, block)
	}
	var err error
	d.servers, err = newServers(life, settings.Prometheus, rules)
	return d, err
}

func reportAge(life context.Context, cluster *nomad.Backend, log hclog.Logger) {
	if lacks := cluster.Lacks(life); lacks != "" {
		log.Warn("this Nomad is old", "reason", "OldNomad", "detail", lacks)
	}
}

func reportSearch(life context.Context, engine *docker.Backend, log hclog.Logger) {
	if host := engine.AwaitSearch(life); host != "" {
		log.Info("found an engine", "reason", "FoundEngine", "host", host)
	}
}

// wait returns once every replica that we began to stop has stopped.
func (d *drivers) wait() {
	d.processes.Wait()
	if engine := d.usedDocker.Load(); engine != nil {
		engine.Wait()
	}
}

// feeds returns one for each backend that is searched for policies.
func (d *drivers) feeds() (feeds []driver.Feed, err error) {
	inNomad, inDocker := d.settings.Discovers()
	if inNomad {
		cluster, err := d.nomad()
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, discovery.Nomad(cluster, d.settings.Nomad.Namespaces))
	}
	if inDocker {
		engine, err := d.docker()
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, discovery.Compose(engine, d.settings.Docker.Projects, d.hasOpened), discovery.Swarm(engine, d.settings.Docker.Projects))
	}
	return feeds, nil
}

func (d *drivers) hasOpened(id driver.ID) bool {
	_, opened := d.opened.Load(id)
	return opened
}

func (d *drivers) Open(life context.Context, id driver.ID, hpa manifest.HPA, past state.Progress, listener driver.Listener) (driver.Workload, error) {
	target, usage, err := d.openTarget(life, id, hpa, past, listener)
	if err != nil {
		return driver.Workload{}, err
	}
	d.opened.Store(id, true)
	open := driver.Workload{Target: target, Usage: usage}
	for _, metric := range hpa.Spec.Metrics {
		source := usage
		if metric.Custom() != nil {
			source = d.customSource(metric, id, hpa.Key())
		}
		open.Sources = append(open.Sources, source)
	}
	return open, nil
}

func (d *drivers) openTarget(life context.Context, id driver.ID, hpa manifest.HPA, past state.Progress, listener driver.Listener) (targets.Target, sources.Source, error) {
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
		settings := composetarget.Settings{Guard: &d.guard, RolloutWait: d.settings.Docker.RolloutWait, AllowSharedVolumes: hpa.Spec.SharesVolumes()}
		settings.MaySleep = composetarget.MaySleep(hpa.Spec.Policy())
		target := composetarget.New(engine, settings, service, hpa.Spec.Policy().Metrics, past, listener)
		return withCaveats(target, hpa), dockersource.New(life, engine, service), nil
	case manifest.SwarmService:
		engine, err := d.docker()
		if err != nil {
			return nil, nil, err
		}
		service := engine.SwarmService(id.Name)
		return swarmtarget.New(service, hpa.Spec.Policy().Metrics, swarmtarget.AllowSharedVolumes(hpa.Spec.SharesVolumes())), dockersource.NewSwarm(life, service), nil
	case manifest.Process:
		pool, err := d.processes.Pool(id.Name)
		if err != nil {
			return nil, nil, err
		}
		initial := *cmp.Or(past.Count, new(max(1, *hpa.Spec.MinReplicas)))
		target := processtarget.New(pool, &d.guard, initial, listener)
		if d.settings.DryRun {
			return target, failingSource(errors.New("a dry run starts no copy, so there is nothing to measure")), nil
		}
		return target, processsource.New(life, pool), nil
	default:
		program, err := plugin.Find(d.settings.PluginDir, plugin.TargetPrefix, id.Kind)
		return plugintarget.New(program, id.Namespace, id.Name, past.Count), failingSource(errors.New("a plugin's target has no CPU or memory figures: use a Pods or External metric")), err
	}
}
