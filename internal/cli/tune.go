package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hpad/internal/analysis/simulate"
	"hpad/internal/analysis/tune"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

func tuneCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "tune [NAME] -f POLICY (--csv FILE | --history-of NAME | --query PROMQL | --trace FILE | --shape NAME)",
		Short: "Find the cheapest policy that serves a load",
		Long: `Tune simulates variants of a policy under a load, and prints the one with the fewest replica-hours whose shortfall
stays within the budget. The shortfall is the share of the demand that found no started replica.
The policy goes to standard output, and the report to standard error. NAME chooses one of several policies.`,
		Example: `  hpad tune -f web.yaml --history-of web --duration 28d --startup 2m > tuned.yaml
  hpad tune -f web.yaml --csv load.csv --capacity requests=200 --max-shortfall 0.1% --html report.html`,
		Args: cobra.MaximumNArgs(1),
	}
	inputs := scenarioFlags(command)
	budget := percentage(0.005)
	command.Flags().Var(&budget, "max-shortfall", "the largest `SHARE` of the demand that may find no started replica")
	maxChanges := command.Flags().Uint16("max-changes", 0, "how many times a day the count may change, on average (default: no limit)")
	page := command.Flags().String("html", "", "also write the report, with the trade-off curve, to this `FILE`")
	format := outputFlag(command, asYAML, asJSON, asHCL)

	command.RunE = func(command *cobra.Command, names []string) error {
		inputs.choose = func(all []simulate.Policy) ([]simulate.Policy, error) { return policyToTune(all, names) }
		scenario, err := inputs.load(command, drivers)
		if err != nil {
			return err
		}
		hpa, report, err := tune.Run(command.Context(), tune.Task{
			Policy: scenario.policies[0], Workload: scenario.workload, Demand: scenario.demand, Assumed: scenario.notes,
			Budget: float64(budget), MaxChanges: int(*maxChanges), Progress: showProgress(command.ErrOrStderr()),
		})
		if err != nil {
			return err
		}
		// The search took a while, so a page that cannot be written must not cost the policy.
		errs := []error{printReport(command.ErrOrStderr(), report), writeHPAs(command.OutOrStdout(), []manifest.HPA{hpa}, *format)}
		if *page != "" {
			errs = append(errs, writePage(*page, report))
		}
		return errors.Join(errs...)
	}
	return command
}

// policyToTune returns a list of one policy: the one that is named, or else the only one.
func policyToTune(all []simulate.Policy, names []string) ([]simulate.Policy, error) {
	var chosen []simulate.Policy
	var known []string
	for _, policy := range all {
		key := policy.HPA.Key()
		known = append(known, key.String())
		if len(names) == 0 || names[0] == key.Name || names[0] == key.Namespace+"/"+key.Name {
			chosen = append(chosen, policy)
		}
	}
	switch {
	case len(chosen) == 0:
		return nil, fmt.Errorf("-f has no policy named %q; %s", names[0], tree.Suggest(names[0], known))
	case len(chosen) == 1:
		return chosen, nil
	case chosen[0].HPA.Key() == chosen[1].HPA.Key():
		return nil, fmt.Errorf("tune takes one policy, and -f names %d: give only one version of %s", len(chosen), chosen[0].HPA.Key())
	}
	first := chosen[0].HPA.Key()
	example := first.String()
	if len(names) > 0 {
		example = first.Namespace + "/" + first.Name
	}
	return nil, fmt.Errorf("tune takes one policy, and -f names %d: choose one by its name, as in `hpad tune %s -f …`", len(chosen), example)
}

// showProgress returns a function that prints a line every few seconds.
func showProgress(out io.Writer) func(tried int) {
	const interval = 3 * time.Second
	began := time.Now()
	next := began.Add(interval)
	return func(tried int) {
		if now := time.Now(); now.After(next) {
			fmt.Fprintf(out, "tried %d policies in %.0f s\n", tried, now.Sub(began).Seconds())
			next = now.Add(interval)
		}
	}
}

// percentage is a flag for a share. It needs its sign, because 0.5 could mean a half or 0.5%.
type percentage float64

func (p *percentage) Type() string   { return "percentage" }
func (p *percentage) String() string { return strconv.FormatFloat(float64(*p)*100, 'g', 6, 64) + "%" }

func (p *percentage) Set(text string) error {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent >= 0 && percent <= 50) || (!hasSign && percent != 0) {
		return errors.New("expected a percentage from 0% to 50%, with its sign, such as 0.5%")
	}
	*p = percentage(percent / 100)
	return nil
}
