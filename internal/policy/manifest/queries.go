package manifest

import (
	"slices"

	"hpad/internal/tree"
)

// maxCheckedQueries bounds the time that the checks take. It is room for 3,000 queries of 300 bytes.
const maxCheckedQueries = 1 << 20

// query is a metric's query, with the position at which it was written.
type query struct {
	metric Metric
	policy Key
	pos    tree.Pos
	path   string
}

func (s *Set) collectQueries(hpa HPA, d *tree.Decoder) {
	for i, metric := range hpa.Spec.Metrics {
		path := tree.Join(tree.Index("spec.metrics", i), metric.Type.blockTag()) + ".metric.query"
		if custom := metric.Custom(); custom != nil && custom.Metric.Query != "" && !d.Faulted(path) {
			s.queries = append(s.queries, query{metric, hpa.Key(), d.PosOf(path), d.PathOf(path)})
		}
	}
	const path = forecastPath + ".query"
	if f := hpa.Spec.Forecast; f != nil && f.Query != "" && !d.Faulted(path) {
		s.queries = append(s.queries, query{f.QueryMetric(), hpa.Key(), d.PosOf(path), d.PathOf(path)})
	}
}

// CheckQueries warns of the slip that check finds in each query.
// It is a separate step from reading, since only the agent's config says which query language a source speaks.
func (s *Set) CheckQueries(check func(Metric) (tree.Slip, bool)) {
	checked := 0
	for _, q := range s.queries {
		if checked > maxCheckedQueries {
			s.Problems.Warnf(q.pos, q.path, "this query and the later ones were not checked, since they are past the limit of %d MiB of queries", maxCheckedQueries>>20)
			return
		}
		checked += len(q.metric.Custom().Metric.Query)
		if slip, found := check(q.metric); found {
			s.Problems.WarnOfSlip(q.pos, q.path, slip)
			if slip.NeverWorks {
				s.unworkable = append(s.unworkable, q.policy)
			}
		}
	}
}

// Workable returns the policies that have no part which can never work.
func (s *Set) Workable() []HPA {
	unworkable := map[Key]bool{}
	for _, key := range s.unworkable {
		unworkable[key] = true
	}
	return slices.DeleteFunc(slices.Clone(s.HPAs), func(hpa HPA) bool { return unworkable[hpa.Key()] })
}
