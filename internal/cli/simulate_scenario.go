package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"hpad/internal/analysis/demand"
	"hpad/internal/analysis/simulate"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
)

// scenarioSource holds the flags that say what to simulate: the policies, the workload and the demand.
type scenarioSource struct {
	files      *[]string
	configFile *string
	demand     *demandSource
	workload   simulate.Workload
	count      int
	bypass     bool
	// choose, if set, narrows the files' policies before anything is checked against them.
	choose func([]simulate.Policy) ([]simulate.Policy, error)
}

// scenario is what those flags describe.
type scenario struct {
	policies []simulate.Policy
	// workload has a capacity for each metric of the policies.
	workload simulate.Workload
	demand   demand.Demand
	// notes say what had to be assumed to read the demand.
	notes []string
}

func scenarioFlags(command *cobra.Command) *scenarioSource {
	s := &scenarioSource{files: fileFlag(command), configFile: configFlag(command), demand: demandFlags(command)}
	s.workload = simulate.Workload{Requests: amounts{}, Limits: amounts{}, Capacity: amounts{}}
	flags := command.Flags()
	flags.DurationVar(&s.workload.Startup, "startup", 30*time.Second, "the time from a scale-up until the new replicas serve")
	flags.DurationVar(&s.workload.Scrape, "scrape-interval", 0, "how often the metrics are collected, if not at each sync")
	flags.Var(amounts(s.workload.Requests), "request", "what a replica requests, such as cpu=500m, for a Utilization target; may be repeated")
	flags.Var(amounts(s.workload.Limits), "limit", "the level at which a replica saturates, such as cpu=1; may be repeated")
	flags.Var(amounts(s.workload.Capacity), "capacity", "what one replica can serve, such as requests=200; may be repeated (default: its limit, its request, or the highest target)")
	flags.StringArrayVar(&s.workload.Queues, "queue", nil, "a `METRIC` that is a queue's backlog: its demand and its --capacity are then jobs a second; may be repeated")
	flags.DurationVar(&s.workload.MaxWait, "max-wait", time.Minute, "how long a job may wait in a --queue before it counts as shortfall")
	flags.DurationVar(&s.workload.Deployment.Wait, "deployment-wait", 0, "defer each scale until the replicas of the last have served for this long, such as 12s on Nomad")
	flags.BoolVar(&s.bypass, "bypass-deployments", false, "as the agent's setting: true lets scale-ups past that wait, false lets nothing past (default: only once it is stuck)")
	flags.IntVar(&s.count, "replicas", 0, "the count to start at (default: the recorded one, or what the first load needs)")
	var defaults config.Config
	defaults.SetDefaults()
	flags.Duration("sync-period", defaults.SyncPeriod, "the period of a policy that sets none")
	return s
}

// load checks the flags, and reads the policies and the demand.
func (s *scenarioSource) load(command *cobra.Command, drivers *driver.Registry) (scenario, error) {
	workload, err := s.checkedWorkload(command.Flags())
	if err != nil {
		return scenario{}, err
	}
	settings, err := drivers.LoadConfig(*s.configFile, os.Environ(), command.Flags())
	if err != nil {
		return scenario{}, err
	}
	drivers.Start(command.Context(), settings, hclog.NewNullLogger())
	policies, err := policiesToTry(*s.files, settings.SyncPeriod)
	if err == nil && s.choose != nil {
		policies, err = s.choose(policies)
	}
	if err != nil {
		return scenario{}, err
	}
	if err := checkMetricNames(policies, workload); err != nil {
		return scenario{}, err
	}
	if err := checkQueues(policies, workload); err != nil {
		return scenario{}, err
	}
	load, err := s.demand.load(command, drivers, policies, &workload)
	if err != nil {
		return scenario{}, err
	}
	return scenario{policies: policies, workload: workload.Shared(policies...), demand: load, notes: s.demand.notes}, nil
}

// checkedWorkload refuses flags that are out of range, and those that would have no effect.
func (s *scenarioSource) checkedWorkload(flags *pflag.FlagSet) (simulate.Workload, error) {
	workload := s.workload
	switch {
	case workload.Startup < 0 || workload.Deployment.Wait < 0 || s.count < 0:
		return workload, errors.New("--startup, --deployment-wait and --replicas must not be negative")
	case workload.Scrape != 0 && workload.Scrape < time.Second, workload.MaxWait < time.Second:
		return workload, errors.New("--scrape-interval and --max-wait must be at least 1s")
	case flags.Changed("max-wait") && workload.Queues == nil:
		return workload, errors.New("--max-wait needs --queue")
	case flags.Changed("bypass-deployments") && workload.Deployment.Wait == 0:
		return workload, errors.New("--bypass-deployments needs --deployment-wait")
	case workload.Queues != nil && (flags.Changed("trace") || flags.Changed("history-of")):
		return workload, errors.New("--queue needs the rate at which jobs arrive, and a trace or a history has only the backlog: use --query or --csv")
	}
	if flags.Changed("replicas") {
		workload.Count = &s.count
	}
	if s.bypass {
		workload.Deployment.Bypass = simulate.BypassForScaleUps
	} else if flags.Changed("bypass-deployments") {
		workload.Deployment.Bypass = simulate.BypassNever
	}
	return workload, nil
}

func checkQueues(policies []simulate.Policy, workload simulate.Workload) error {
	for _, policy := range policies {
		for _, metric := range policy.Metrics {
			switch name := metric.String(); {
			case !slices.Contains(workload.Queues, name):
			case metric.Type.IsResource():
				return fmt.Errorf("--queue names a backlog of jobs, which %q is not", name)
			case workload.Capacity[name] == 0:
				return fmt.Errorf("--queue needs the jobs that one replica works off in a second: give that, as in --capacity %q", name+"=5")
			case workload.Limits[name] != 0:
				return fmt.Errorf("the backlog of the queue %q does not saturate: leave out its --limit", name)
			}
		}
	}
	return nil
}

// policiesToTry loads each file on its own, since two versions of one policy have one name.
func policiesToTry(files []string, period time.Duration) (policies []simulate.Policy, err error) {
	for _, file := range files {
		set := manifest.Load([]string{file})
		if err := set.Problems.Err(); err != nil {
			return nil, err
		}
		for _, hpa := range set.HPAs {
			name := hpa.Key().String()
			if len(files) > 1 {
				name += " (" + hpa.Origin.File + ")"
			}
			policies = append(policies, simulate.NewPolicy(name, hpa, period))
		}
	}
	if policies == nil {
		return nil, errors.New("name a file with a policy with -f; each file is read by itself, with no Compose override file")
	}
	return policies, nil
}

func metricNames(policies []simulate.Policy) (names []string) {
	for _, policy := range policies {
		for _, metric := range policy.Metrics {
			names = append(names, metric.String())
		}
	}
	return names
}

// checkMetricNames keeps a mistyped limit from being ignored.
func checkMetricNames(policies []simulate.Policy, workload simulate.Workload) error {
	names := metricNames(policies)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(workload.Requests)), slices.Sorted(maps.Keys(workload.Limits)), slices.Sorted(maps.Keys(workload.Capacity)), workload.Queues) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--request, --limit, --capacity and --queue name a metric, and %q is none of %q", name, slices.Compact(slices.Sorted(slices.Values(names))))
		}
	}
	return nil
}

// runAll simulates some policies, on all cores.
func (s scenario) runAll(policies []simulate.Policy) ([]simulate.Result, error) {
	results := make([]simulate.Result, len(policies))
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for i, policy := range policies {
		runs.Go(func() (err error) {
			results[i], err = simulate.Run(policy, s.workload, s.demand)
			return err
		})
	}
	return results, runs.Wait()
}

// report puts some results beside the demand, and says what was assumed.
func (s scenario) report(results []simulate.Result) simulate.Report {
	return simulate.NewReport(results, s.workload, s.demand, s.notes)
}

// amounts is a flag that takes METRIC=QUANTITY.
type amounts map[string]float64

func (a amounts) Type() string { return "METRIC=AMOUNT" }

func (a amounts) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", name, quantity.Round(a[name])))
	}
	return strings.Join(pairs, ", ")
}

func (a amounts) Set(pair string) error {
	name, value, _ := strings.Cut(pair, "=")
	amount, err := quantity.Parse(value)
	if err != nil || amount.Milli() <= 0 {
		return errors.New("expected a metric's name and an amount above 0, such as cpu=500m")
	}
	a[name] = amount.Float()
	return nil
}
