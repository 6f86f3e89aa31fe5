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
}

// scenario is what those flags describe.
type scenario struct {
	policies []simulate.Policy
	// workload has a capacity for each metric of the policies.
	workload simulate.Workload
	demand   demand.Demand
	// guessed names the metrics whose capacity comes from the policies' targets.
	guessed []string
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
	flags.IntVar(&s.count, "replicas", 0, "the count to start at (default: the recorded one, or what the first load needs)")
	var defaults config.Config
	defaults.SetDefaults()
	flags.Duration("sync-period", defaults.SyncPeriod, "the period of a policy that sets none")
	return s
}

// load checks the flags, and reads the policies and the demand.
func (s *scenarioSource) load(command *cobra.Command, drivers *driver.Registry) (scenario, error) {
	workload := s.workload
	if workload.Startup < 0 || s.count < 0 || (workload.Scrape != 0 && workload.Scrape < time.Second) {
		return scenario{}, errors.New("--startup and --replicas must not be negative, and --scrape-interval must be at least 1s")
	}
	if command.Flags().Changed("replicas") {
		workload.Count = &s.count
	}
	settings, err := drivers.LoadConfig(*s.configFile, os.Environ(), command.Flags())
	if err != nil {
		return scenario{}, err
	}
	drivers.Start(command.Context(), settings, hclog.NewNullLogger())
	policies, err := policiesToTry(*s.files, settings.SyncPeriod)
	if err != nil {
		return scenario{}, err
	}
	if err := checkMetricNames(policies, workload); err != nil {
		return scenario{}, err
	}
	load, err := s.demand.load(command, drivers, policies, &workload)
	if err != nil {
		return scenario{}, err
	}
	workload, guessed := workload.Shared(policies...)
	return scenario{policies: policies, workload: workload, demand: load, guessed: guessed, notes: s.demand.notes}, nil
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
			policies = append(policies, simulate.Policy{Name: name, Period: hpa.Spec.SyncPeriod(period), Policy: hpa.Spec.Policy()})
		}
	}
	if policies == nil {
		return nil, errors.New("name a file with a policy with -f")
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
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(workload.Requests)), slices.Sorted(maps.Keys(workload.Limits)), slices.Sorted(maps.Keys(workload.Capacity))) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--request, --limit and --capacity name a metric, and %q is none of %q", name, slices.Compact(slices.Sorted(slices.Values(names))))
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
	// A series that no policy was judged on gets no chart, and its gaps do not count.
	used := demand.Demand{Times: s.demand.Times}
	for i, series := range s.demand.Series {
		judgedOn := func(r simulate.Result) bool {
			return slices.ContainsFunc(r.Meters, func(m simulate.Meter) bool { return m.Series == i })
		}
		if slices.ContainsFunc(results, judgedOn) {
			used.Series = append(used.Series, series)
		}
	}
	assumed := []string{fmt.Sprintf("A replica serves %s after a scale-up, and saturates at: %s.", s.workload.Startup, amounts(s.workload.Limits).or("no level"))}
	if gaps := used.Gaps(); gaps > 0 {
		assumed = append(assumed, fmt.Sprintf("The demand has gaps of %s in all, which count as on target.", gaps.Round(time.Second)))
	}
	return simulate.Report{
		Start: used.Times[0], End: used.Times[len(used.Times)-1], Times: used.Times, Demand: used.Series,
		Results: results, Assumed: strings.Join(append(assumed, s.notes...), " "),
	}
}

// amounts is a flag that takes METRIC=QUANTITY.
type amounts map[string]float64

func (a amounts) Type() string   { return "METRIC=AMOUNT" }
func (a amounts) String() string { return a.or("") }

func (a amounts) or(none string) string {
	if len(a) == 0 {
		return none
	}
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
