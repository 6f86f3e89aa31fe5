package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
	"hpad/internal/text"
)

// auditTimeout leaves a sync the time to act on a result whose audit hangs.
const auditTimeout = 4 * time.Second

// auditor checks the samples behind one metric's result for faults that make the result too low.
type auditor struct {
	server *backend.Server

	// queries is the text that query and selectors were parsed from, kept to avoid parsing at every read.
	queries   []string
	query     promql.Query
	selectors []promql.Selector
	inputs    inputs
	// stalls is indexed by the selector's position, because the text of a rule's selectors changes with the replicas.
	stalls []stallWatch

	last      findings
	succeeded time.Time
}

// findings are the result of an audit.
type findings struct {
	doubt        string
	age          *time.Duration
	warning      string
	hasBadAddend bool
}

// audit never fails a read. If the server cannot answer, the last findings stay in force for a while, with a warning.
// A partial or damaged answer is itself a doubt, because the result came from the same server.
func (a *auditor) audit(ctx context.Context, queries []string, owners seriesOwners) findings {
	if err := a.parse(queries, owners.perReplica); err != nil {
		return findings{warning: fmt.Sprintf("the age of the samples is not checked, as hpad cannot parse the query: %.200s", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	a.findInputs(ctx)
	found, err := a.runChecks(ctx, owners)
	found.doubt = text.Clip(found.doubt, text.MessageSize)
	if err == nil {
		a.last = found
		a.succeeded = time.Now()
		return found
	}
	if since := time.Since(a.succeeded); since < usage.StaleAfter {
		found.doubt = cmp.Or(found.doubt, a.last.doubt)
		if found.age == nil && a.last.age != nil {
			found.age = new(*a.last.age + since)
		}
	}
	found.warning = fmt.Sprintf("the samples behind the query cannot be checked: %.200s", err)
	if errors.Is(err, backend.ErrPartial) || errors.Is(err, backend.ErrDamaged) {
		found.doubt = cmp.Or(found.doubt, found.warning)
	}
	return found
}

func (a *auditor) parse(queries []string, perReplica bool) error {
	if slices.Equal(queries, a.queries) {
		return nil
	}
	// Several queries differ only in their long lists of replicas, so the first stands for all.
	query, err := promql.Parse(queries[0])
	if err != nil {
		return err
	}
	if perReplica {
		query.DropLongPatterns()
	}
	a.queries = queries
	a.query = query
	a.selectors = query.Selectors()
	return nil
}

// findInputs runs at each audit, since the server's recording rules may have changed.
func (a *auditor) findInputs(ctx context.Context) {
	var rules backend.RecordingRules
	if len(a.selectors) > 0 {
		rules = a.server.RecordingRules(ctx)
	}
	a.inputs = inputs{}
	a.inputs.add(a.query, rules, 0, nil)
	if len(a.stalls) != len(a.inputs.selectors) {
		a.stalls = make([]stallWatch, len(a.inputs.selectors))
	}
}

// runChecks returns the findings so far along with any error.
func (a *auditor) runChecks(ctx context.Context, owners seriesOwners) (findings, error) {
	all, badAddends, err := a.gatherEvidence(ctx, owners.labels)
	if err != nil {
		return findings{}, err
	}
	var found findings
	for _, addend := range badAddends {
		if _, _, isOwned := owners.identify(addend.Metric); isOwned || !owners.perReplica {
			found.doubt = usage.DoubtOfPart(addend) + ": the query adds it to others"
			found.hasBadAddend = true
			break
		}
	}
	for i, e := range all {
		isRelevant := owners.filter(e.oldest)
		for _, series := range filterSeries(e.lost, isRelevant) {
			found.doubt = cmp.Or(found.doubt, fmt.Sprintf("%s is missing, since Prometheus cannot scrape its target", e.withName(series.Metric)))
		}
		if age, doubt := a.stalls[i].check(&e, isRelevant); age != nil {
			found.age = usage.Older(found.age, *age)
			found.doubt = cmp.Or(found.doubt, doubt)
		}
		if found.doubt == "" && err == nil {
			found.doubt, err = e.findGap(ctx, a.server, owners)
		}
		if found.doubt == "" && err == nil {
			found.doubt, err = e.findVanishedJob(ctx, a.server)
		}
	}
	return found, err
}

// gatherEvidence runs the probes of all selectors. It sends no request for a query that selects no series.
func (a *auditor) gatherEvidence(ctx context.Context, labels []model.LabelName) (all []evidence, badAddends model.Vector, err error) {
	var down []string
	if len(a.selectors) > 0 {
		if down, err = downInstances(ctx, a.server); err != nil {
			return nil, nil, err
		}
	}
	by := promql.Grouping(append([]model.LabelName{model.JobLabel}, labels...)...)
	var probes []probe
	all = make([]evidence, len(a.inputs.selectors))
	for i, selector := range a.inputs.selectors {
		all[i].Selector = selector
		probes = slices.Concat(probes, all[i].probes(by, down), a.stalls[i].probes(&all[i]))
	}
	for _, addend := range a.inputs.addends {
		// Unlike < 0, this finds NaN too.
		probes = append(probes, probe{fmt.Sprintf("bottomk %s (1, clamp_max(%s, 0) != 0)", by, addend), &badAddends})
	}
	var clock model.Vector
	if len(probes) > 0 {
		err = runProbes(ctx, a.server, append(probes, probe{"vector(time())", &clock}))
	}
	for i := range all {
		all[i].latency = latencyOf(clock)
	}
	return all, badAddends, err
}

func filterSeries(vector model.Vector, isRelevant func(model.Metric) bool) model.Vector {
	return slices.DeleteFunc(slices.Clone(vector), func(series *model.Sample) bool { return !isRelevant(series.Metric) })
}

// byValue orders equal values by their labels, so that each sync picks the same series.
func byValue(a, b *model.Sample) int {
	if order := cmp.Compare(a.Value, b.Value); order != 0 {
		return order
	}
	return cmp.Compare(a.Metric.Fingerprint(), b.Metric.Fingerprint())
}
