package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"hpad/internal/analysis/demand"
	"hpad/internal/analysis/simulate"
	"hpad/internal/driver"
	"hpad/internal/quantity"
	"hpad/internal/status"
	"hpad/internal/trace"
	"hpad/scaler"
)

// demandSource holds the flags that say where a simulation's demand comes from.
type demandSource struct {
	shape             choice
	base, peak        quantity.Quantity
	csv, trace, query string
	length, step      model.Duration
	end               time.Time

	// history is the name of a policy that the agent runs.
	history string
	agent   remote

	// These say how to read a CSV file.
	column, timeColumn, timeZone string
	dateOrder, decimalMark       choice
	// notes say what had to be assumed to read the file.
	notes []string
}

func demandFlags(command *cobra.Command) *demandSource {
	s := &demandSource{shape: choice{allowed: []string{string(demand.Step), string(demand.Ramp), string(demand.Daily), string(demand.Spike)}}, step: model.Duration(15 * time.Second)}
	flags := command.Flags()
	flags.Var(&s.shape, "shape", "a made-up demand, by its `NAME`: step, ramp, daily or spike")
	flags.TextVar(&s.base, "base", s.base, "the `AMOUNT` at the shape's lowest")
	flags.TextVar(&s.peak, "peak", s.peak, "the `AMOUNT` at the shape's highest")
	flags.StringVar(&s.csv, "csv", "", "a `FILE` with a column of times and columns of demand")
	flags.StringVar(&s.column, "column", "", "the `NAME` of the one column of the CSV file to use")
	flags.StringVar(&s.timeColumn, "time-column", "", "the `NAME` of the CSV file's column of times, if several could be")
	flags.StringVar(&s.timeZone, "time-zone", "", "the `ZONE` of the CSV file's times that name none, such as Europe/Berlin (default: the local one)")
	s.dateOrder.allowed = []string{string(demand.DayFirst), string(demand.MonthFirst), string(demand.YearFirst)}
	flags.Var(&s.dateOrder, "date-order", "the `ORDER` of a date such as 01/02/26 in the CSV file: dmy, mdy or ymd")
	s.decimalMark.allowed = []string{string(demand.Point), string(demand.Comma)}
	flags.Var(&s.decimalMark, "decimal-mark", "the `MARK` before a fraction in the CSV file: point or comma")
	flags.StringVar(&s.history, "history-of", "", "the `NAME` of a running agent's policy, whose past load to use")
	clientFlags(command, &s.agent.Client)
	flags.StringVar(&s.trace, "trace", "", "a `FILE` that the agent wrote with --record")
	flags.StringVar(&s.query, "query", "", "`PROMQL` for the demand")
	flags.String("prometheus", "", "the `URL` of the server to query")
	flags.Var(&s.step, "step", "the time between the query's points")
	flags.Var(&s.length, "duration", "how long the shape, the history or the query's range is, such as 30d (default: 1d, and 1h for a step, ramp or spike)")
	flags.TimeVar(&s.end, "end", s.end, []string{time.RFC3339, time.DateOnly}, "when that ends, such as 2026-03-01T14:00:00Z (default: now, and for a shape the last midnight)")
	command.MarkFlagsOneRequired("shape", "csv", "history-of", "trace", "query")
	command.MarkFlagsMutuallyExclusive("shape", "csv", "history-of", "trace", "query")
	command.MarkFlagsRequiredTogether("shape", "peak")
	for _, whole := range []string{"csv", "trace"} {
		command.MarkFlagsMutuallyExclusive(whole, "duration")
		command.MarkFlagsMutuallyExclusive(whole, "end")
	}
	return s
}

// load reads the demand. From a trace or a history it also fills in the parts of the workload that the flags did not set.
func (s *demandSource) load(command *cobra.Command, drivers *driver.Registry, policies []simulate.Policy, workload *simulate.Workload) (demand.Demand, error) {
	switch {
	case s.shape.value != "":
		return s.fromShape()
	case command.Flags().Changed("query"):
		return s.fromPrometheus(command, drivers)
	case command.Flags().Changed("csv"):
		return s.fromCSV(metricNames(policies))
	}
	recorded, err := s.fromRecord(command, policies[0])
	workload.Count = cmp.Or(workload.Count, &recorded.Count)
	for name, request := range recorded.Requests {
		workload.Requests[name] = cmp.Or(workload.Requests[name], request)
	}
	return recorded.Demand, err
}

func (s *demandSource) fromRecord(command *cobra.Command, policy simulate.Policy) (demand.Recorded, error) {
	if command.Flags().Changed("history-of") {
		return s.fromHistory(command.Context())
	}
	recorded, err := s.fromTrace(nil)
	if errors.Is(err, trace.ErrNoPolicy) {
		return s.fromTrace(&policy.Policy)
	}
	return recorded, err
}

func (s *demandSource) fromHistory(ctx context.Context) (demand.Recorded, error) {
	length := cmp.Or(s.length, model.Duration(24*time.Hour))
	request := status.HistoryRequest{Since: length.String()}
	if !s.end.IsZero() {
		request.Since = s.end.Add(-time.Duration(length)).Format(time.RFC3339)
		request.Until = s.end.Format(time.RFC3339)
	}
	history, err := s.agent.history(ctx, s.history, request)
	if err != nil {
		return demand.Recorded{}, err
	}
	return demand.FromHistory(s.history, history)
}

func (s *demandSource) fromCSV(metrics []string) (load demand.Demand, err error) {
	table := demand.CSV{
		Metrics: metrics, Column: s.column, TimeColumn: s.timeColumn,
		DateOrder: demand.DateOrder(s.dateOrder.value), DecimalMark: demand.DecimalMark(s.decimalMark.value),
	}
	if table.Zone, err = time.LoadLocation(cmp.Or(s.timeZone, "Local")); err != nil {
		return load, fmt.Errorf("--time-zone takes a name such as Europe/Berlin or UTC: %w", err)
	}
	file, err := os.Open(s.csv)
	if err != nil {
		return load, err
	}
	defer file.Close()
	load, s.notes, err = table.Read(s.csv, file)
	return load, err
}

func (s *demandSource) fromShape() (demand.Demand, error) {
	if s.base.Milli() < 0 || s.peak.Milli() < 0 {
		return demand.Demand{}, errors.New("--base and --peak must not be negative")
	}
	shape := demand.Shape(s.shape.value)
	length := time.Hour
	if shape == demand.Daily {
		length = 24 * time.Hour
	}
	length = cmp.Or(time.Duration(s.length), length)
	year, month, day := time.Now().Date()
	return shape.Over(cmp.Or(s.end, time.Date(year, month, day, 0, 0, 0, 0, time.Local)).Add(-length), length, s.base.Float(), s.peak.Float())
}

func (s *demandSource) fromPrometheus(command *cobra.Command, drivers *driver.Registry) (demand.Demand, error) {
	server, err := driver.DefaultServer[demand.RangeQuerier](drivers)
	if errors.Is(err, driver.ErrNoServer) {
		return demand.Demand{}, errors.New("--query needs a server: name it with --prometheus URL, or in the config of -c")
	}
	if err != nil {
		return demand.Demand{}, err
	}
	span := demand.Range{Query: s.query, End: cmp.Or(s.end, time.Now()), Length: cmp.Or(time.Duration(s.length), 24*time.Hour), Step: time.Duration(s.step)}
	return span.Fetch(command.Context(), server, func(piece, pieces int) {
		if pieces > 1 {
			fmt.Fprintf(command.ErrOrStderr(), "fetching piece %d of %d\n", piece, pieces)
		}
	})
}

func (s *demandSource) fromTrace(policy *scaler.Policy) (demand.Recorded, error) {
	file, err := os.Open(s.trace)
	if err != nil {
		return demand.Recorded{}, err
	}
	defer file.Close()
	return demand.FromTrace(s.trace, trace.Replay(s.trace, file, policy))
}
