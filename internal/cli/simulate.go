package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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

func simulateCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate -f POLICY... (--shape NAME | --csv FILE | --history-of NAME | --trace FILE | --query PROMQL)",
		Short: "Show what policies would have done under a load",
		Long: `Simulate runs the agent's algorithm against a model of the workload. The demand is the load of all
replicas together, in the metric's unit: cores for cpu. It is shared among the replicas that have started.`,
		Example: `  hpad simulate -f web.yaml --request cpu=500m --shape spike --base 1 --peak 6
  hpad simulate -f now.yaml -f calmer.yaml --history-of web --duration 7d --html report.html
  hpad simulate -f web.yaml --query 'sum(rate(http_requests_total[1m]))' --duration 7d --prometheus http://127.0.0.1:9090`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	files := fileFlag(command)
	configFile := configFlag(command)
	from := demandFlags(command)
	workload := simulate.Workload{Requests: amounts{}, Limits: amounts{}}
	flags.DurationVar(&workload.Startup, "startup", 30*time.Second, "the time from a scale-up until the new replicas serve")
	flags.DurationVar(&workload.Scrape, "scrape-interval", 0, "how often the metrics are collected, if not at each sync")
	flags.Var(amounts(workload.Requests), "request", "what a replica requests, such as cpu=500m, for a Utilization target; may be repeated")
	flags.Var(amounts(workload.Limits), "limit", "the level at which a replica saturates, such as cpu=1; may be repeated")
	count := flags.Int("replicas", 0, "the count to start at (default: the recorded one, or what the first load needs)")
	var defaults config.Config
	defaults.SetDefaults()
	flags.Duration("sync-period", defaults.SyncPeriod, "the period of a policy that sets none")
	page := flags.String("html", "", "also write the report, with larger charts, to this `FILE`")
	format := outputFlag(command, asText, asJSON)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if workload.Startup < 0 || *count < 0 || (workload.Scrape != 0 && workload.Scrape < time.Second) {
			return errors.New("--startup and --replicas must not be negative, and --scrape-interval must be at least 1s")
		}
		settings, err := drivers.LoadConfig(*configFile, os.Environ(), flags)
		if err != nil {
			return err
		}
		drivers.Start(command.Context(), settings, hclog.NewNullLogger())
		policies, err := policiesToTry(*files, settings.SyncPeriod)
		if err != nil {
			return err
		}
		if flags.Changed("replicas") {
			workload.Count = count
		}
		if err := checkMetricNames(policies, workload); err != nil {
			return err
		}
		load, err := from.load(command, drivers, policies, &workload)
		if err != nil {
			return err
		}
		report, err := tryAll(policies, workload, load, from.notes)
		if err != nil {
			return err
		}
		if *page != "" {
			if err := writePage(*page, report); err != nil {
				return err
			}
		}
		if *format == asJSON {
			return manifest.WriteJSON(command.OutOrStdout(), report)
		}
		return printReport(command.OutOrStdout(), report)
	}
	return command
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
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(workload.Requests)), slices.Sorted(maps.Keys(workload.Limits))) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--request and --limit name a metric, and %q is none of %q", name, slices.Compact(slices.Sorted(slices.Values(names))))
		}
	}
	return nil
}

func tryAll(policies []simulate.Policy, workload simulate.Workload, load demand.Demand, notes []string) (simulate.Report, error) {
	results := make([]simulate.Result, len(policies))
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for i, policy := range policies {
		runs.Go(func() (err error) {
			results[i], err = simulate.Run(policy, workload, load)
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		return simulate.Report{}, err
	}

	// A series that no policy ran on gets no chart, and its gaps do not count.
	used := demand.Demand{Times: load.Times}
	for i, series := range load.Series {
		if slices.ContainsFunc(results, func(r simulate.Result) bool { return slices.Contains(r.Used, i) }) {
			used.Series = append(used.Series, series)
		}
	}
	assumed := []string{fmt.Sprintf("A replica serves %s after a scale-up, and saturates at: %s.", workload.Startup, amounts(workload.Limits).or("no level"))}
	if gaps := used.Gaps(); gaps > 0 {
		assumed = append(assumed, fmt.Sprintf("The demand has gaps of %s in all, which count as on target.", gaps.Round(time.Second)))
	}
	return simulate.Report{
		Start: used.Times[0], End: used.Times[len(used.Times)-1], Times: used.Times, Demand: used.Series,
		Results: results, Assumed: strings.Join(append(assumed, notes...), " "),
	}, nil
}

func writePage(file string, report simulate.Report) error {
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(file, page.Bytes(), 0o666)
}

func printReport(out io.Writer, report simulate.Report) error {
	rows := append(report.Table(), []string{""}, []string{report.Assumed})
	for _, result := range report.Results {
		if result.LeftOut != nil {
			rows = append(rows, []string{fmt.Sprintf("The demand has no series for %q, so %s ran without.", result.LeftOut, result.Policy)})
		}
	}
	return errors.Join(printColumns(out, rows), report.WriteChart(out))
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
